"""The free space on the disks that a run writes to, and a reserve for saving paid work when one fills."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from vibegit.errors import DiskFull
from vibegit.git.repository import Repository
from vibegit.process import worktree_folder

_FULL_BYTES = 256 * 1024
_LOW_BYTES = 1024**3
_COMPLAINT = re.compile("No space left on device|Disk quota exceeded|ENOSPC|disk is full", re.I)
_RESERVE_BYTES = 4_000_000

T = TypeVar("T")


def is_full(repo: Repository) -> bool:
    return _free_bytes(repo) < _FULL_BYTES


def is_low(repo: Repository) -> bool:
    """So low that a build may fill it, and then free the space again as it fails."""
    return _free_bytes(repo) < _LOW_BYTES


def is_blamed_in(output: str) -> bool:
    return bool(_COMPLAINT.search(output))


def _free_bytes(repo: Repository) -> float:
    """Where the repository is or where its worktrees are, whichever has less."""
    return min(_free_at(repo.common_dir), _free_at(worktree_folder.current()))


def _free_at(path: Path) -> float:
    with suppress(OSError):
        usage = os.statvfs(path)
        if usage.f_files and not usage.f_ffree:  # out of inodes
            return 0
        if usage.f_blocks:  # some network file systems report no size
            blocks = usage.f_bfree if os.geteuid() == 0 else usage.f_bavail
            return blocks * usage.f_frsize
    return float("inf")


class Reserve:
    def __init__(self, repo: Repository) -> None:
        self._path = repo.local_folder("locks") / ".reserve"
        self.spent = False
        with suppress(OSError):
            if not self._path.exists() or self._path.stat().st_size < _RESERVE_BYTES:
                self._path.write_bytes(bytes(_RESERVE_BYTES))

    def cover(self, write: Callable[[], T]) -> T:
        """Frees the reserve and writes again if the disk is full."""
        try:
            return write()
        except DiskFull:
            self.spent = True
            self._path.unlink(missing_ok=True)
            return write()
