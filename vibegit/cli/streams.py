"""Standard streams that cannot break a run: closed, read by a program that has left, or on a full disk."""

import errno
import io
import os
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_NOBODY_READS = (errno.EPIPE, errno.EBADF, errno.EIO, errno.ECONNRESET)


class _Sink(io.FileIO):
    """Drops what it cannot write, and keeps the reason unless the reader had simply gone."""

    failure = ""

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in _NOBODY_READS:
                self.failure = error.strerror or str(error)
            return memoryview(data).nbytes


def make_safe() -> None:
    for number in range(3):
        try:
            os.fstat(number)
        except OSError:  # closed, so the next file to be opened would get its number, and its output
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    if sys.stdin is None:
        sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout = _writer(1, sys.stdout)
    sys.stderr = _writer(2, sys.stderr)


def lost_output() -> str:
    """Why a part of stdout could not be written. Empty if all was."""
    sys.stdout.flush()
    sink = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    return sink.failure if isinstance(sink, _Sink) else ""


def _writer(number: int, original: TextIO | None) -> TextIO:
    return io.TextIOWrapper(
        io.BufferedWriter(_Sink(number, "w", closefd=False)),
        encoding=original.encoding if original else "utf-8",
        errors="backslashreplace",
        line_buffering=True,
    )
