"""The Python API: what the command line does, as methods that return reports."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

from vibegit.agents.call import Agent
from vibegit.clock import Clock
from vibegit.flow.events import Event, Listener
from vibegit.flow.gates import GateVerdict
from vibegit.flow.state import Status
from vibegit.git.remote import Remote
from vibegit.git.repository import Repository
from vibegit.project.project import Project
from vibegit.pulls import dispatch
from vibegit.tasks import approve, execute, query, verify
from vibegit.tasks.hold import Options, locate
from vibegit.tasks.report import Report, report
from vibegit.tasks.start import NewTask

if TYPE_CHECKING:
    from vibegit.forges.forge import Forge

P = ParamSpec("P")


class Vibe:
    """One repository. Calls block until the run stops; several threads may each drive a task.

    A task is named by its id, or a unique start of it. Whatever a person must put right raises `VibeError`.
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
        Repository(self._path)

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Calls `listener` with each event of every run that this object drives. Returns what stops that."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def run(self, text: str = "", **options: Any) -> Report:
        return self._do(dispatch.run, NewTask.given(text=text, **options))

    def resume(self, task: str, **options: Any) -> Report:
        return self._do(dispatch.resume, task, Options.given(**options))

    def restart(self, task: str, phase: str, **options: Any) -> Report:
        return self._do(execute.restart, task, phase, Options.given(**options))

    def requeue(self, task: str, **options: Any) -> Report:
        return self._do(execute.requeue, task, Options.given(**options))

    def approve(self, task: str, message: str = "", *, content: str | None = None, **options: Any) -> Report:
        ruling = approve.Ruling(verdict=GateVerdict.APPROVED, message=message, content=content, via="api")
        return self._do(approve.rule, task, ruling, Options.given(**options))

    def reject(self, task: str, message: str, *, content: str | None = None, **options: Any) -> Report:
        ruling = approve.Ruling(verdict=GateVerdict.REJECTED, message=message, content=content, via="api")
        return self._do(approve.rule, task, ruling, Options.given(**options))

    def answer(self, task: str, text: str, **options: Any) -> Report:
        return self._do(approve.answer, task, text, Options.given(**options))

    def accept(self, task: str, why: str, **options: Any) -> Report:
        return self._do(execute.accept, task, why, Options.given(**options))

    def merge(self, task: str, **options: Any) -> Report:
        return self._do(execute.merge, task, Options.given(**options))

    def cancel(self, task: str) -> Report:
        return self._do(execute.cancel, task)

    def respin(self, task: str, change: str = "", **options: Any) -> Report:
        """A `note` is part of the change."""
        given = Options.given(**options)
        parts = (Options.given(note=change).note, given.note)
        return self._do(dispatch.respin, task, given.but(note="\n\n".join(filter(None, parts))))

    def reflect(self, task: str) -> Report:
        return self._do(dispatch.reflect, task)

    def watch_once(self, jobs: int = 2) -> list[Report]:
        """One pass of `vibe watch`. Reports on the tasks that it visited, or raises the first error that it met."""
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
        """The tasks that a live process holds, here or in another clone."""
        return [one for one in self.tasks() if one.status is Status.RUNNING]

    def history(self, task: str) -> list[Event]:
        return locate(self._project(), task).events()

    def show(self, task: str, document: str) -> str:
        return query.document(locate(self._project(), task), document)

    def diff(self, task: str) -> str:
        project = self._project()
        return query.diff(project, locate(project, task))

    def verify(self, task: str) -> verify.Verified:
        """Runs the task's evidence again, with no model. It holds if there are no `faults`."""
        project = self._project()
        return verify.verify(project, locate(project, task))

    def _do(
        self, action: Callable[Concatenate[Project, P], Report], *args: P.args, **kwargs: P.kwargs
    ) -> Report:
        project = self._project()
        return dispatch.follow(project, action(project, *args, **kwargs))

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
