"""A program that is written to while it runs."""

import threading
from collections.abc import Callable
from concurrent import futures

from vibegit.process.child import Feed, Finished


class Running:
    """Calls `run` on a thread of its own, as in `Running(lambda feed: shell.program(..., stdin=feed))`.

    The program's callbacks are called on that thread too.
    """

    def __init__(self, run: Callable[[Feed], Finished]) -> None:
        self.ended: futures.Future[Finished] = futures.Future()
        """What `run` returned or raised, once nothing of the program is left."""
        self.ended.set_running_or_notify_cancel()
        self._feed = Feed()
        threading.Thread(target=self._work, args=(run,), name="program", daemon=True).start()

    def write(self, data: bytes) -> None:
        """Never waits. What an ended program can no longer read is dropped."""
        if not self.ended.done():
            self._feed.write(data)

    def close(self) -> None:
        """Closes the program's input, gives it a moment to exit, and then ends it."""
        self._feed.close()
        futures.wait([self.ended])

    def _work(self, run: Callable[[Feed], Finished]) -> None:
        try:
            self.ended.set_result(run(self._feed))
        except BaseException as error:  # noqa: BLE001 (whoever waits for the result gets it)
            self.ended.set_exception(error)
