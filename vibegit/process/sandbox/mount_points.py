"""Making room for mounts inside a private folder that is kept on disk, and clearing up afterwards.

An earlier command may have left a link on the way to a mount, and the back end would follow it out.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from vibegit.errors import ConfigError
from vibegit.process.sandbox import folders
from vibegit.process.sandbox.mounts import Mount, MountKind, in_effect


@contextmanager
def cleared(mounts: Iterable[Mount]) -> Iterator[list[Mount]]:
    """The mounts to apply. A settings file that an earlier command changed stays, in place of a new copy."""
    on_disk: dict[Path, tuple[Path, Path] | None] = {Path("/"): None}
    kept = []
    with ExitStack() as undo:
        for mount, _ in in_effect(mounts):
            holder = next(on_disk[parent] for parent in mount.path.parents if parent in on_disk)
            if holder is None or _make_room(mount, holder[1], mount.path.relative_to(holder[0]), undo):
                kept.append(mount)
            if mount.source:
                on_disk[mount.path] = mount.path, mount.source
            else:
                on_disk[mount.path] = holder if mount.kind is MountKind.EMPTY else None
        yield kept


def _make_room(mount: Mount, root: Path, place: Path, undo: ExitStack) -> bool:
    """False if the mount is not needed."""
    is_folder = mount.kind is MountKind.EMPTY or (
        mount.kind not in (MountKind.COPY, MountKind.LINK) and os.path.isdir(mount.path)  # noqa: PTH112
    )
    steps = place.parts if is_folder else place.parts[:-1]
    try:
        with ExitStack() as stack:
            folder = stack.enter_context(folders.opened(root))
            for depth, name in enumerate(steps, 1):
                if folders.ensure_folder(name, folder):
                    undo.callback(_take_away, root, Path(*steps[:depth]), b"")
                folder = stack.enter_context(folders.opened(name, folder))
            if is_folder:
                return True
            found = folders.status(place.name, folder)
            if mount.kind is MountKind.COPY and found and stat.S_ISREG(found.st_mode):
                return False
            folders.delete(place.name, folder)
    except OSError as error:
        cause = f"The sandbox cannot prepare {root / place}: {error.strerror}."
        raise ConfigError(cause, "Make room on that disk, or run `vibe clean`.") from error
    undo.callback(_take_away, root, place, mount.data)
    return True


def _take_away(root: Path, place: Path, data: bytes) -> None:
    """Removes a link, an empty folder, or a file that still holds `data`."""
    with suppress(OSError), ExitStack() as stack:  # a command has put something of its own there
        folder = stack.enter_context(folders.opened(root))
        for name in place.parts[:-1]:
            folder = stack.enter_context(folders.opened(name, folder))
        mode = os.lstat(place.name, dir_fd=folder).st_mode
        if stat.S_ISDIR(mode):
            os.rmdir(place.name, dir_fd=folder)
            return
        if stat.S_ISREG(mode):
            with os.fdopen(folders.open_file(place.name, folder), "rb") as file:
                if file.read(len(data) + 1) != data:
                    return
        os.unlink(place.name, dir_fd=folder)
