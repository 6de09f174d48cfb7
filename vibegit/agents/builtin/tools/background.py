"""Runs a tool's network code on a thread, so that a cancel or a deadline never waits for it."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent import futures
from typing import Any, TypeVar

from vibegit.clock import awake_seconds

T = TypeVar("T")

_POLL_SECS = 0.05


class Background:
    """An event loop. Closing it cancels what still runs there, and does not wait."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._closed = asyncio.Event()
        threading.Thread(target=self._run, name="tools", daemon=True).start()

    def start(self, work: Coroutine[Any, Any, T]) -> futures.Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closed.set)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closed.wait())


def result_of(work: futures.Future[T], seconds: float, check: Callable[[], None]) -> T:
    """Raises TimeoutError after `seconds`, or what `check` raises. Either cancels the work."""
    end = awake_seconds() + seconds
    try:
        while not futures.wait([work], _POLL_SECS).done:
            check()
            if awake_seconds() >= end:
                raise TimeoutError
        return work.result()
    finally:
        work.cancel()
