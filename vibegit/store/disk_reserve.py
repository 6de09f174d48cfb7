"""A little disk space set aside, so that work that was paid for can be saved when the disk fills."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from vibegit.errors import DiskFull
from vibegit.git.repository import Repository

_BYTES = 4_000_000

T = TypeVar("T")


class Reserve:
    def __init__(self, repo: Repository) -> None:
        self._path = repo.local_folder("locks") / ".reserve"
        self.spent = False
        with suppress(OSError):
            if not self._path.exists() or self._path.stat().st_size < _BYTES:
                self._path.write_bytes(bytes(_BYTES))

    def cover(self, write: Callable[[], T]) -> T:
        """Frees the reserve and writes again if the disk is full."""
        try:
            return write()
        except DiskFull:
            self.spent = True
            self._path.unlink(missing_ok=True)
            return write()
