"""Keeps the status comment, and posts the notice of what a task waits for."""

from collections.abc import Iterator
from contextlib import contextmanager

from vibegit.engine.run import Run
from vibegit.errors import VibeError
from vibegit.flow.events import Event, Kind
from vibegit.flow.tracking import Notice
from vibegit.forges.escape import inert, inert_line
from vibegit.forges.records import CheckState
from vibegit.pulls import messages
from vibegit.pulls.comments import unanswered
from vibegit.pulls.context import Desk
from vibegit.pulls.notices import due_notice, noticed_at
from vibegit.pulls.posting import post
from vibegit.pulls.pull_request import wants_pull
from vibegit.pulls.snapshot import Scene
from vibegit.store import layout
from vibegit.store.view import TaskView
from vibegit.tasks.side_flow import hindrance
from vibegit.text import count


def show(desk: Desk, run: Run, scene: Scene, asides: list[str], *, settled: bool) -> None:
    """Unless it is `settled`, the next wake-up takes the task as not shown."""
    announced = _announce(desk, run, scene, asides)
    if not run.hold.unpushed:
        _show_status(desk, run, scene, asides, settled=settled and announced)


def is_shown(desk: Desk, view: TaskView, scene: Scene) -> bool:
    """The status comment is written last, with a stamp of all that it stands for."""
    if not (scene.issue or scene.pull):
        return not wants_pull(view.state)  # there is nowhere to show it yet
    status = scene.own(_status_mark(view.id))
    return status is not None and _stamp(view, scene, _holdups(desk, view, scene)) in status.body


def show_trouble(desk: Desk, run: Run, scene: Scene, error: VibeError) -> None:
    """How the task stands is told only once the remote has it."""
    if run.hold.unpushed:
        body = f"**`{layout.branch(run.task.id)}` stopped, and its last checkpoint is not pushed.**"
        post(desk, scene.issue or scene.pull, _status_mark(run.task.id), f"{body}\n\n{inert(str(error))}")
    else:
        asides = ["**It cannot go on.** Put this right, then comment `/vibe resume`.", inert(str(error))]
        _show_status(desk, run, scene, asides, settled=False)


@contextmanager
def following(desk: Desk, run: Run, scene: Scene) -> Iterator[None]:
    """Keeps the status comment on the phase that is under way."""

    def hear(event: Event) -> None:
        if event.kind is Kind.PHASE_STARTED and event.task_id == run.task.id:
            _show_status(desk, run, scene, [], settled=False)

    desk.project.listeners.append(hear)
    try:
        yield
    finally:
        desk.project.listeners.remove(hear)


def _show_status(desk: Desk, run: Run, scene: Scene, asides: list[str], *, settled: bool) -> None:
    view = run.store.view
    holdups = _holdups(desk, view, scene)
    stamp = _stamp(view, scene, holdups) if settled else ""
    body = messages.status(view, run.state, scene.pull, [*asides, *holdups])
    post(desk, scene.issue or scene.pull, _status_mark(run.task.id), f"{stamp}\n{body}")


def _status_mark(task_id: str) -> str:
    return f"status/{task_id}"


def _holdups(desk: Desk, view: TaskView, scene: Scene) -> list[str]:
    """What a person is waiting for in vain, though the task's state does not say so."""
    found, most = [], desk.project.config.pipeline.max_ci_respins
    if (why := hindrance(desk.project, view.state)) and unanswered(desk, view, scene):
        found.append(f"**Comments are not being answered.** {inert_line(why, 500)}")
    state, respins = view.state, view.state.respins
    red = scene.checks.state is CheckState.FAILED and scene.pull and scene.pull.head == state.tracked.shipped
    if red and state.has_result and 0 < most <= respins.for_checks and not respins.waiting:
        found.append(
            f"**Checks are red after {count(most, 'respin')} for them.** To try again: `/vibe respin HINT`"
        )
    return found


def _stamp(view: TaskView, scene: Scene, holdups: list[str]) -> str:
    pull = f"{scene.pull.number} {scene.pull.state}" if scene.pull else "none"
    return f"<!-- shows {view.tip[:12]} {pull} {len(holdups)} -->"


def _announce(desk: Desk, run: Run, scene: Scene, asides: list[str]) -> bool:
    """False if a notice is due and could not be posted."""
    view = run.store.view
    if (mark := due_notice(view)) is None or run.state.tracked.asked_to_resume:
        return True
    if (at := noticed_at(view, scene)) is None:
        folder_url = desk.folder_url(view)
        body = messages.notice(view, asides, folder_url, with_document=scene.open_pull is None)
        posted = post(desk, scene.open_pull or scene.issue, mark, body, folder_url)
        if posted is None:
            return False
        at = posted.at
    if run.state.tracked.notice != (notice := Notice(mark=mark, at=at)):
        run.state = run.state.tracking_with(notice=notice)
        run.checkpoint("note: a person was asked")
    return True
