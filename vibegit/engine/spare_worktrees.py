"""Sets up the coders' worktrees in the background, while the spec and the plan are written."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from vibegit.errors import Stop, VibeError
from vibegit.git.objects import Oid
from vibegit.store import disk
from vibegit.workspace.workspaces import Workspaces

MAX_SPARES = 3  # each holds a copy of the dependencies, and the plan may turn out to need one


class SpareWorktrees:
    def __init__(self) -> None:
        self._enough = threading.Event()
        self._work: Future[None] | None = None

    @contextmanager
    def preparing(self, workspaces: Workspaces, commit: Oid, count: int, log: Path) -> Iterator[None]:
        """Set-up that is still under way at the end is cut short."""
        cancel_token = threading.Event()
        own = workspaces.cancelled_by(cancel_token)
        with ThreadPoolExecutor(1) as thread:
            self._work = thread.submit(self._prepare, own, commit, count, log)
            try:
                yield
            finally:
                self._enough.set()
                cancel_token.set()

    def hand_over(self, cancel_token: threading.Event) -> None:
        """Waits for the one that is being set up, and puts them all back in the pool."""
        self._enough.set()
        while self._work and not self._work.done() and not cancel_token.is_set():
            with suppress(TimeoutError):
                self._work.result(0.1)

    def _prepare(self, workspaces: Workspaces, commit: Oid, count: int, log: Path) -> None:
        # A coder's own set-up meets any fault again, and reports it.
        with suppress(VibeError, Stop, OSError), ExitStack() as held:
            for _ in range(count):
                if self._enough.is_set() or disk.is_low(workspaces.repo):
                    return
                if held.enter_context(workspaces.for_agent(commit, log, set_up=True)).failed_setup:
                    return
