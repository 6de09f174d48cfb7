"""Reading JSON lines in bounded memory, from a pipe or from a file that is still growing."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from vibegit.agents.call import MAX_ANSWER_BYTES
from vibegit.models import Frozen

LONGEST = 3 * MAX_ANSWER_BYTES
"""Enough for the longest answer after JSON has escaped it."""

_READ_SIZE = 64 * 1024

Record = TypeVar("Record", bound=Frozen)


def parse(shape: type[Record], line: str) -> Record | None:
    """None for a line of any other shape: these programs print warnings, and gain new events often."""
    try:
        # Not model_validate_json, which refuses the half characters that JavaScript leaves in cut text.
        return shape.model_validate(json.loads(line))
    except (ValueError, RecursionError):
        return None


class Lines:
    """Cuts bytes into lines. One that is longer than LONGEST is dropped, and `on_dropped` is called."""

    def __init__(self, on_line: Callable[[str], None], on_dropped: Callable[[], None] = lambda: None) -> None:
        self._on_line = on_line
        self._on_dropped = on_dropped
        self._partial = bytearray()
        self._too_long = False

    def feed(self, data: bytes) -> None:
        *ended, rest = data.split(b"\n")
        for piece in ended:
            self._add(piece)
            self.end_line()
        self._add(rest)

    def end_line(self) -> None:
        line, dropped = self._partial.decode(errors="replace").rstrip(), self._too_long
        self._partial, self._too_long = bytearray(), False
        if dropped:
            self._on_dropped()
        elif line:
            self._on_line(line)

    def _add(self, piece: bytes) -> None:
        self._too_long |= len(self._partial) + len(piece) > LONGEST
        if self._too_long:
            self._partial.clear()
        else:
            self._partial += piece


class Tail:
    """Follows a file that may not exist yet, and whose name is known only in part."""

    def __init__(self, folder: Path, pattern: str, on_line: Callable[[str], None]) -> None:
        self._folder = folder
        self._pattern = pattern
        self._lines = Lines(on_line)
        self._path: Path | None = None
        self._offset = 0

    def catch_up(self) -> None:
        for data in self._new_bytes():
            self._lines.feed(data)

    def skip_to_end(self) -> None:
        for _ in self._new_bytes():
            pass

    def _new_bytes(self) -> Iterator[bytes]:
        with suppress(OSError):
            self._path = self._path or next(self._folder.glob(self._pattern), None)
            if self._path is None:
                return
            # The agent can write there: it must not get vibe to follow a link or to wait on a pipe.
            descriptor = os.open(self._path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                while data := os.pread(descriptor, _READ_SIZE, self._offset):
                    self._offset += len(data)
                    yield data
            finally:
                os.close(descriptor)
