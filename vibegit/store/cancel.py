"""The signal that ends every child process of a run, and why it was given."""

import threading

from vibegit.errors import Cancelled, Stop, VibeError


class CancelToken(threading.Event):
    def __init__(self) -> None:
        super().__init__()
        self.cause: Stop | VibeError = Cancelled("Cancelled.")

    def cancel(self, cause: Stop | VibeError) -> None:
        """Keeps the first cause."""
        if not self.is_set():
            self.cause = cause
            self.set()

    def check(self) -> None:
        if self.is_set():
            raise self.cause
