"""The Python API: what the command line does, as methods that return reports."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vibegit.agents.call import Agent
from vibegit.clock import Clock
from vibegit.flow import commit_message
from vibegit.flow.commands import Command, Options, Verb
from vibegit.flow.events import Event, Listener
from vibegit.flow.state import Status
from vibegit.git.remote import Remote
from vibegit.git.repository import Repository
from vibegit.project.project import Project
from vibegit.pulls import dispatch
from vibegit.tasks import query, verify
from vibegit.tasks.query import locate
from vibegit.tasks.report import Report, report
from vibegit.tasks.start import NewTask

if TYPE_CHECKING:
    from vibegit.forges.forge import Forge


class Vibe:
    """One repository. Calls block until the run stops; several threads may each drive a task.

    A task is named by its id, or a unique start of it. A problem that the user must fix raises `VibeError`.
    """

    def __init__(
        self,
        path: str | Path = ".",
        *,
        agent: Agent | None = None,
        forge: "Forge | None" = None,
        clock: Clock | None = None,
    ) -> None:
        self._path = Path(path).absolute()
        self._agent = agent
        self._forge = forge
        self._clock = clock or Clock()
        self._listeners: list[Listener] = []
        Repository(self._path)  # fails early outside a repository

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Calls `listener` with each event of this object's runs. Returns a function that unsubscribes."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def run(self, text: str = "", **options: Any) -> Report:
        return dispatch.run(self._project(), NewTask.given(text=text, **options))

    def resume(self, task: str, **options: Any) -> Report:
        return self._execute(task, options, Verb.RESUME)

    def restart(self, task: str, phase: str, **options: Any) -> Report:
        return self._execute(task, options, Verb.RESTART, phase=phase)

    def requeue(self, task: str, **options: Any) -> Report:
        return self._execute(task, options, Verb.REQUEUE)

    def approve(self, task: str, message: str = "", *, content: str | None = None, **options: Any) -> Report:
        return self._execute(task, options, Verb.APPROVE, text=message, content=content)

    def reject(self, task: str, message: str, *, content: str | None = None, **options: Any) -> Report:
        return self._execute(task, options, Verb.REJECT, text=message, content=content)

    def answer(self, task: str, text: str, **options: Any) -> Report:
        return self._execute(task, options, Verb.ANSWER, text=text)

    def accept(self, task: str, why: str, **options: Any) -> Report:
        return self._execute(task, options, Verb.ACCEPT, text=why)

    def merge(self, task: str, message: str | None = None, **options: Any) -> Report:
        text = "" if message is None else commit_message.checked(Options.given(note=message).note)
        return self._execute(task, options, Verb.MERGE, text=text)

    def cancel(self, task: str) -> Report:
        return self._execute(task, {}, Verb.CANCEL)

    def respin(self, task: str, change: str = "", **options: Any) -> Report:
        """A `note` is part of the change."""
        parts = (Options.given(note=change).note, Options.given(**options).note)
        return self._execute(task, options | {"note": ""}, Verb.RESPIN, text="\n\n".join(filter(None, parts)))

    def reflect(self, task: str) -> Report:
        return self._execute(task, {}, Verb.REFLECT)

    def watch_once(self, jobs: int = 2) -> list[Report]:
        """One pass of `vibe watch`. Returns a report for each task that it processed, or raises its first error."""
        from vibegit.triggers.watch.watcher import Watcher, WatchOptions

        reports: list[Report] = []
        watcher = Watcher(self._project(), WatchOptions(once=True, jobs=max(jobs, 1)), reports.append)
        watcher.run()
        if watcher.errors:
            raise watcher.errors[0]
        return reports

    def status(self, task: str) -> Report:
        project = self._project()
        return report(project, locate(project, task))

    def tasks(self) -> list[Report]:
        return query.list_tasks(self._project())

    def active(self) -> list[Report]:
        """The tasks that are running, here or in another clone."""
        return [task for task in self.tasks() if task.status is Status.RUNNING]

    def history(self, task: str) -> list[Event]:
        return locate(self._project(), task).events()

    def show(self, task: str, document: str) -> str:
        return query.document(locate(self._project(), task), document)

    def diff(self, task: str) -> str:
        project = self._project()
        return query.diff(project, locate(project, task))

    def verify(self, task: str) -> verify.Verified:
        """Runs the task's evidence again, with no model. It passed if there are no `faults`."""
        project = self._project()
        return verify.verify(project, locate(project, task))

    def _execute(self, task: str, options: dict[str, Any], verb: Verb, **fields: Any) -> Report:
        command = Command(verb=verb, via="api", **fields)
        return dispatch.execute(self._project(), task, command, Options.given(**options))

    def _project(self) -> Project:
        """Opened for each call, so that each sees the settings as they are then."""
        repo = Repository(self._path)
        return Project(
            repo,
            Remote.of(repo),
            clock=self._clock,
            agent=self._agent,
            forge=self._forge,
            listeners=self._listeners,
        )
