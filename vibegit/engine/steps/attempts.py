"""Coders at work side by side, each in a worktree of its own or all in one."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from vibegit.engine.calls import AgentCall
from vibegit.engine.changes.protected_paths import Change
from vibegit.engine.run import Run
from vibegit.engine.workspace import Workspace
from vibegit.errors import Cancelled, Stop, VibeError
from vibegit.flow.documents.answer import Answer
from vibegit.flow.documents.answers import Work
from vibegit.git.objects import Oid
from vibegit.git.pool import Use


@dataclass
class Attempt:
    index: int
    number: int
    call: AgentCall
    commit: Oid
    start: Oid
    """The code tree that it began from."""
    answer: Answer | None = None
    error: VibeError | Stop | None = None
    change: Change | None = None

    @property
    def status(self) -> str | None:
        return self.answer.status if isinstance(self.answer, Work) else None

    @property
    def claims_success(self) -> bool:
        return self.status in ("done", "unchanged")


@contextmanager
def _errors_kept_on(*attempts: Attempt) -> Iterator[None]:
    try:
        yield
    except (VibeError, Stop) as error:
        for attempt in attempts:
            attempt.error = error


class AttemptPool(ExitStack):
    """Each attempt has a worktree to itself."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run
        self._running: dict[Future[None], Attempt] = {}
        self._ended: list[Attempt] = []
        self._threads = self.enter_context(ThreadPoolExecutor(run.pipeline.max_parallel_subtasks))
        self.callback(self._call_off)

    @property
    def busy(self) -> list[int]:
        """The subtasks that were started and have not been handed back."""
        return sorted(attempt.index for attempt in (*self._running.values(), *self._ended))

    @property
    def free_slots(self) -> int:
        return self._run.pipeline.max_parallel_subtasks - len(self._running)

    def start(self, attempt: Attempt) -> None:
        self._running[self._threads.submit(self._work, attempt)] = attempt

    def finished(self) -> list[Attempt]:
        """Waits for an attempt to end. Returns those that can be committed now, in plan order."""
        for future in wait(self._running, return_when=FIRST_COMPLETED).done:
            future.result()
            self._ended.append(self._running.pop(future))
        if not self._can_commit():
            return []
        ended, self._ended = sorted(self._ended, key=lambda attempt: attempt.index), []
        return ended

    def _can_commit(self) -> bool:
        return True

    def _work(self, attempt: Attempt) -> None:
        log = attempt.call.log
        with _errors_kept_on(attempt), self._run.workspaces.open(Use.WORK, attempt.commit, log) as workspace:
            attempt.answer = attempt.call.answer(workspace)
            if attempt.claims_success:
                attempt.change = self._run.collect(workspace.worktree, attempt.start, log)

    def _call_off(self) -> None:
        if self._running:
            self._run.lock.cancel_token.cancel(Cancelled("The build was broken off."))
            wait(self._running)


class SharedAttemptPool(AttemptPool):
    """All attempts share one worktree, which is read back only while nobody is writing to it."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._worktree = self.enter_context(
            run.project.pool.borrow(Use.WORK, run.task.base_commit, run.lock.cancel_token)
        )
        self.callback(self._call_off)  # before the worktree goes back
        self._workspace = Workspace(self._worktree, None)

    def start(self, attempt: Attempt) -> None:
        if not self.busy:
            self._workspace = self._run.workspaces.prepare(self._worktree, attempt.commit, attempt.call.log)
        super().start(attempt)

    def _work(self, attempt: Attempt) -> None:
        with _errors_kept_on(attempt):
            attempt.answer = attempt.call.answer(self._workspace)

    def _can_commit(self) -> bool:
        if self._running:
            return False
        if successes := [attempt for attempt in self._ended if attempt.claims_success]:
            with _errors_kept_on(*successes):
                change = self._run.collect(self._worktree, successes[0].start, successes[0].call.log)
                for attempt in successes:
                    attempt.change = Change(attempt.start, attempt.start)
                authors = [one for one in successes if one.status == "done"] or successes
                for position, attempt in enumerate(authors):
                    attempt.change = change._replace(left_out=(), unkept=()) if position else change
        return True
