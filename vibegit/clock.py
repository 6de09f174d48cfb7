"""A clock that callers can replace, and the monotonic time for deadlines."""

import os
import threading
import time
from datetime import UTC, datetime

_TICK_SECS = 0.25
_LONGEST_GAP_SECS = 1.0


class _Stopwatch:
    """Runs only while this process does. A thread reads it often, so a long gap can only be a suspension."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self.reset()

    def reset(self) -> None:
        self._mutex = threading.Lock()
        self._last_read: float | None = None

    def read(self) -> float:
        with self._mutex:
            now = time.monotonic()
            if self._last_read is None:
                threading.Thread(target=self._tick, name="stopwatch", daemon=True).start()
            else:
                self._seconds += min(now - self._last_read, _LONGEST_GAP_SECS)
            self._last_read = now
            return self._seconds

    def _tick(self) -> None:
        pause = threading.Event()
        while not pause.wait(_TICK_SECS):
            self.read()


_stopwatch = _Stopwatch()
os.register_at_fork(after_in_child=_stopwatch.reset)  # a fork has no threads


def awake_seconds() -> float:
    """Like `time.monotonic`, but Ctrl-Z or a sleeping machine adds a second at most."""
    return _stopwatch.read()


class Clock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def monotonic(self) -> float:
        """Seconds since some fixed moment, for measuring active time."""
        return awake_seconds()

    def sleep(self, seconds: float, unless: threading.Event) -> None:
        """Returns early once `unless` is set."""
        unless.wait(seconds)
