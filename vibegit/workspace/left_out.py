"""Finds the work in a worktree that no commit of the task can hold: ignored files, and edits in submodules."""

import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from vibegit.flow import ignored
from vibegit.git import git_crypt
from vibegit.git.objects import Difference, Entry, Objects, Oid
from vibegit.git.worktree import Uncommittable, Worktree
from vibegit.process.secrets import Secrets

_MAX_BYTES = 5_000_000


class LostFile(NamedTuple):
    path: str
    is_ignored: bool
    """Or else it is in a submodule."""
    difference: Difference | None
    """None if no patch may hold it, because it has a secret or is too large."""


def find(objects: Objects, worktree: Worktree, start: Oid, code: Oid, secrets: Secrets) -> Iterator[LostFile]:
    """Call it after a snapshot, which made the tree `code` of the tree `start`."""
    for edit in worktree.submodule_edits():
        if edit.old is not None or not _is_by_product(edit):
            yield LostFile(edit.path, False, _difference(objects, edit, secrets))
    files = {file.path: file for file in worktree.ignored_files()}
    if not files:
        return
    needed = ignored.needed(
        files,
        _added_lines(objects, start, code),
        worktree.tracked_though_ignored(),
        lambda path: objects.entry(code, path) is not None,
    )
    for path in needed:
        if objects.entry(start, path) is None:  # or else the agent took it out of git
            yield LostFile(path, True, _difference(objects, files[path], secrets))


def _is_by_product(new: Uncommittable) -> bool:
    if ignored.is_output(new.path) or ignored.is_local_secret(new.path):
        return True
    if new.file.is_symlink() or not os.access(new.file, os.X_OK | os.R_OK):
        return False
    with new.file.open("rb") as program:
        return b"\0" in program.read(100)


def _added_lines(objects: Objects, start: Oid, code: Oid) -> dict[str, list[str]]:
    added = {}
    for path, change in objects.compare(start, code).items():
        old, new = (_lines(objects.content(side)) for side in change)
        known = set(old)
        added[path] = [line for line in new if line not in known]
    return added


def _lines(data: bytes) -> list[str]:
    return [] if b"\0" in data else os.fsdecode(data).splitlines()


def _difference(objects: Objects, edit: Uncommittable, secrets: Secrets) -> Difference | None:
    """Nothing is stored before it is known to hold no secret."""
    if git_crypt.is_encrypted(edit.old or b""):
        return None
    try:
        new, mode = _on_disk(edit)
    except OSError:
        return None
    for data in (edit.old or b"", new or b""):
        text = data.decode(errors="replace")
        if len(data) > _MAX_BYTES or secrets.find("\n".join((edit.path, text, text.replace("\0", "")))):
            return None
    return Difference(_stored(objects, edit.old, edit.old_mode), _stored(objects, new, mode))


def _on_disk(edit: Uncommittable) -> tuple[bytes | None, int]:
    """The content and git's mode. A link is not followed, since it could lead to a file that the sandbox hid."""
    if edit.file.is_symlink():
        return os.fsencode(edit.file.readlink()), stat.S_IFLNK
    if not edit.file.is_file():
        return None, 0
    permissions = 0o755 if edit.file.stat().st_mode & stat.S_IXUSR else 0o644
    with edit.file.open("rb") as file:
        return file.read(_MAX_BYTES + 1), stat.S_IFREG | permissions


def _stored(objects: Objects, data: bytes | None, mode: int) -> Entry | None:
    return None if data is None else objects.write(data)._replace(mode=mode)
