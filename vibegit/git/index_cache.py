"""Spares git from reading a large new worktree all over again.

Git compares time stamps in whole seconds, so it reads every file that is as young as the index, which after a
first checkout can be all of them. The file system keeps nanoseconds, and those show that none has changed.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vibegit.git.command import Git

_SECOND = 10**9
_LARGE_INDEX_BYTES = 100_000
_MARK = "vibe-filled"


def note_filled(index: Path) -> None:
    """Call it after the first checkout. Reading a small worktree again costs less than avoiding it."""
    if index.stat().st_size > _LARGE_INDEX_BYTES:
        index.with_name(_MARK).touch()


@contextmanager
def trusting_stamps(git: Git, index: Path) -> Iterator[None]:
    """Dates a new index one second later while git runs, if no tracked file has changed since it was written."""
    written = _time_if_unchanged(git, index)
    if written is None:
        yield
        return
    later = written + _SECOND
    os.utime(index, ns=(later, later))
    try:
        yield
    finally:
        if index.stat().st_mtime_ns == later:  # git has not replaced it
            os.utime(index, ns=(written, written))


def _time_if_unchanged(git: Git, index: Path) -> int | None:
    """When the index was written, if that was in the checkout's second and after each file's last change."""
    try:
        written, filled = (path.stat().st_mtime_ns for path in (index, index.with_name(_MARK)))
        if written // _SECOND > filled // _SECOND:
            return None
        return written if _last_change(git) < written else None
    except OSError:
        return None


def _last_change(git: Git) -> int:
    """The latest ctime of a tracked file. No program can set a ctime back."""
    folder = os.open(git.cwd, os.O_DIRECTORY)
    try:
        paths = git.names("ls-files", "-z")
        return max((os.lstat(path, dir_fd=folder).st_ctime_ns for path in paths), default=0)
    finally:
        os.close(folder)
