"""Tells the reports that a command wrote in the worktree from those that were there before."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from vibegit.verdict.reports.report_files import MAX_BYTES, find_reports, read_report, read_reports

_BEFORE = "files-before"


def has_build_file(worktree: Path, *names: str) -> bool:
    """In the root, or in a folder directly below it."""
    with os.scandir(worktree) as entries:
        folders = [str(worktree), *(entry.path for entry in entries if entry.is_dir(follow_symlinks=False))]
    return any(os.access(f"{folder}/{name}", os.F_OK) for folder in folders for name in names)


def note_files(folder: Path, worktree: Path, patterns: Iterable[str]) -> None:
    (folder / _BEFORE).write_bytes(b"\n".join(_stamps(worktree, patterns).values()))


def written_files(folder: Path, worktree: Path, patterns: Iterable[str]) -> Iterator[tuple[Path, bytes]]:
    """The files that are new or changed since `note_files`, up to MAX_BYTES in all."""
    before = set(b"".join(read_reports(folder, _BEFORE)).split(b"\n"))
    room = MAX_BYTES
    for path, stamp in _stamps(worktree, patterns).items():
        if stamp not in before and (content := read_report(worktree, path, room)):
            room -= len(content)
            yield path, content


def _stamps(worktree: Path, patterns: Iterable[str]) -> dict[Path, bytes]:
    stamps = {}
    for pattern in patterns:
        for path in find_reports(worktree, pattern):
            with suppress(OSError):
                status = path.lstat()
                stamps[path] = f"{status.st_ino} {status.st_mtime_ns} {status.st_size}".encode()
    return stamps
