"""Takes hold of a task, wherever it is."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any, Self

from pydantic import AfterValidator, PositiveFloat, PositiveInt, ValidationError

from vibegit.engine.run import Run
from vibegit.errors import RemoteError, TaskHeld, VibeError
from vibegit.flow.state import RunState, Status
from vibegit.git.branches import advance
from vibegit.models import Strict, explain
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.store.cancel import CancelToken
from vibegit.store.catalog import Tips
from vibegit.store.diverged import gather
from vibegit.store.refs import Publisher
from vibegit.store.task_lock import TaskLock
from vibegit.store.view import TaskView
from vibegit.store.writer import TaskWriter
from vibegit.tasks.query import locate as locate
from vibegit.text import encodable


class Options(Strict):
    """How to go on with a task, after whatever the command itself records."""

    resume: bool = True
    """False only records."""
    until: str | None = None
    note: Annotated[str, AfterValidator(encodable)] = ""
    """For the agents."""
    push: bool = False
    merge: bool = False
    resolve: bool = False
    """For a merge: have the resolver mend a conflict with the base."""
    take_over: bool = False
    model: str | None = None
    max_tokens: PositiveInt | None = None
    max_cost_usd: PositiveFloat | None = None
    max_duration_secs: PositiveFloat | None = None

    @classmethod
    def given(cls, **options: Any) -> Self:
        """From a caller, who gets a plain message for a wrong one."""
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            raise VibeError(f"Wrong option {explain(error)}.") from None


@contextmanager
def holding(
    project: Project, task_id: str, cancel_token: CancelToken, *, push: bool, take_over: bool = False
) -> Iterator[TaskLock]:
    with TaskLock(project.repo, task_id, project.clock, cancel_token) as hold:
        if push:
            hold.take_lease(project.needed_remote(), project.config.pipeline.lease_secs, take_over=take_over)
            project.catalog.fetch(task_id)  # only now can the branch not move on under another holder
        try:
            yield hold
        except TaskHeld:
            _follow_the_winner(project, task_id)
            raise


def writer(project: Project, view: TaskView, state: RunState, hold: TaskLock, tips: Tips) -> TaskWriter:
    return TaskWriter(
        view,
        state,
        Publisher(project.repo, view.id, hold, tips),
        redact=project.secrets.redact,
        clock=project.clock,
        listeners=project.listeners,
    )


@contextmanager
def held_run(project: Project, view: TaskView, options: Options) -> Iterator[Run]:
    """The run at its newest, with the branch brought up to date here and on the remote."""
    push = options.push or view.state.push or project.config.pipeline.push
    with (
        project.cancellable() as cancel_token,
        holding(project, view.id, cancel_token, push=push, take_over=options.take_over) as hold,
    ):
        tips = project.catalog.tips_of(view.id)
        joined = gather(project.repo, view.id, tips)
        view = TaskView(project.repo, view.id, joined.tip)
        state = view.state.but(push=push)
        if state.status is Status.RUNNING:  # and yet it was free to take
            state = state.with_status(Status.INTERRUPTED)
        store = writer(project, view, state, hold, tips)
        store.publisher.overruled += joined.overruled
        store.publish()
        run = Run(project, view.task, store, hold)
        if store.state.flags != state.flags:
            run.checkpoint("sync: a commit made by hand overruled the run")
        yield run


def _follow_the_winner(project: Project, task_id: str) -> None:
    """So that this clone does not go on showing a checkpoint that lost."""
    with suppress(RemoteError):
        project.catalog.fetch(task_id)
        if (tips := project.catalog.tips_of(task_id)).branch:
            advance(
                project.repo, layout.BRANCHES + task_id, tips.branch, gather(project.repo, task_id, tips).tip
            )
