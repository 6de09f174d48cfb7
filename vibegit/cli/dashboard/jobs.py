"""The calls into `tasks` that the dashboard has under way, each on a thread of its own."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from vibegit.errors import Interrupted
from vibegit.flow.events import Event
from vibegit.git.remote import Remote
from vibegit.git.repository import Repository
from vibegit.project.project import Project
from vibegit.tasks.report import Report

Call = Callable[[Project], Report]

_MAX_THREADS = 256


class _Job(NamedTuple):
    task: str
    future: Future[Report]


class Jobs:
    def __init__(self, path: Path, tell: Callable[[str], None]) -> None:
        self.heard: dict[str, tuple[Event, ...]] = {}
        """Each task's events as they happen. The branch has them only from the next checkpoint on."""
        self.stopped: list[str] = []
        self.closing = False
        self._path = path
        self._tell = tell
        # Not the event loop's pool: that is small, and runs would crowd out the screen's own reading.
        self._threads = ThreadPoolExecutor(_MAX_THREADS)
        self._jobs: list[_Job] = []
        self._projects: list[Project] = []

    @property
    def busy(self) -> set[str]:
        """The tasks that are being worked on here. One that has no id yet is the empty string."""
        return {job.task for job in self._jobs if not job.future.done()}

    def begin(self, task: str, call: Call) -> Future[Report]:
        job = _Job(task, self._threads.submit(self._perform, task, call))
        self._jobs = [*(one for one in self._jobs if not one.future.done()), job]
        return job.future

    def cancel_all(self) -> None:
        """Asks every run to stop. One that is only just starting needs asking again."""
        if not self.closing:
            self.closing, self.stopped = True, sorted(filter(None, self.busy))
        for project in list(self._projects):
            for cancel_token in list(project.cancel_tokens):
                cancel_token.cancel(Interrupted("The dashboard was closed."))

    def stop(self) -> None:
        """Returns once every run has saved its checkpoint."""
        while self.busy:
            self.cancel_all()
            time.sleep(0.02)
        self._threads.shutdown()

    def _perform(self, task: str, call: Call) -> Report:
        repo = Repository(self._path)  # afresh, so that each call sees the settings as they are then
        project = Project(repo, Remote.of(repo), tell=self._tell, listeners=[self._hear] if task else [])
        self._projects.append(project)
        try:
            return call(project)
        finally:
            self._projects.remove(project)
            self.heard.pop(task, None)

    def _hear(self, event: Event) -> None:
        self.heard[event.task_id] = (*self.heard.get(event.task_id, ()), event)
