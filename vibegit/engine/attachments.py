"""Files that come with a task: images and text."""

import re
from collections.abc import Callable, Mapping

from vibegit import tomlfile
from vibegit.agents.call import Image, as_image
from vibegit.errors import VibeError
from vibegit.store.view import TaskView

FOLDER = "attachments"
MAX_BYTES = 5_000_000
MAX_FILES = 20


def checked(given: Mapping[str, bytes], redact: Callable[[str], str]) -> dict[str, bytes]:
    """The files as they are stored, by their path in the task's folder."""
    if len(given) > MAX_FILES:
        raise VibeError(f"A task can have {MAX_FILES} attachments, not {len(given)}.", "Leave some out.")
    files = {}
    for number, (name, data) in enumerate(given.items(), 1):
        if len(data) > MAX_BYTES:
            raise VibeError(f"The attachment {name} is over the limit of 5 MB.", "Make it smaller.")
        if not as_image(data):
            text = tomlfile.decode(data, f"The attachment {name} is no PNG, JPEG, GIF or WebP, and")
            data = redact(text).encode()
        plain = re.sub(r"[^A-Za-z0-9._-]+", "-", name.rpartition("/")[2])[-80:]
        files[f"{FOLDER}/{number:02}-{plain}"] = data
    return files


def stored(view: TaskView) -> dict[str, bytes]:
    folder = view.repo.objects.folder(view.folder, FOLDER)
    files = view.repo.objects.walk(folder, f"{FOLDER}/") if folder else ()
    return {path: view.repo.objects.blob(entry.oid) for path, entry in files if entry.is_file}


def images(view: TaskView) -> tuple[Image, ...]:
    return tuple(filter(None, map(as_image, stored(view).values())))
