"""The one function that brings a task and its forge in line, whatever woke it."""

from vibegit.errors import RemoteError, TaskHeld
from vibegit.flow.state import Status
from vibegit.forges.commands import Verb
from vibegit.forges.records import CheckState
from vibegit.pulls import merge, status
from vibegit.pulls.context import Desk
from vibegit.pulls.requests import outstanding
from vibegit.pulls.snapshot import Scene, read_scene
from vibegit.pulls.sync_pass import Turn
from vibegit.store.lease import Lease
from vibegit.store.local_lock import TaskLock
from vibegit.store.view import TaskView
from vibegit.tasks.hold import held_run
from vibegit.tasks.report import Report, report


def reconcile(desk: Desk, task_id: str, *, resume: bool = False) -> Report:
    """Does all that is outstanding, and can be called any number of times. `resume` asks it to go on too.

    With nothing to do it takes no lease and writes nothing. Raises `TaskHeld` if the work is another's.
    """
    turn = Turn(desk, resume)
    view, scene = _look(desk, task_id)
    due = (
        resume
        or not status.is_shown(desk, view, scene)
        or merge.is_cleared(view)
        or _differs_from_remote(desk, view)
    )
    while (orders := outstanding(desk, view, scene)) or due or turn.has_work(view, scene):
        try:
            with held_run(desk.project, view, desk.options) as run:
                turn.take(run)
        except TaskHeld:
            cancellers = [order.by for order in orders if order.command.verb is Verb.CANCEL]
            if cancellers or merge.ending(view, scene.pull):
                _pass_on_cancel(desk, task_id, cancellers[0] if cancellers else "the end of its pull request")
            raise
        if run.hold.unpushed:
            raise RemoteError(
                str(run.hold.unpushed), f"Task {task_id} is {run.state.status} in this clone only."
            )
        # A job that came while this one held the task has left, and counts on this second look.
        view, scene = _look(desk, task_id)
        due = merge.is_cleared(view) and scene.checks != turn.checks
    found, pull = report(desk.project, view, turn.phases), scene.pull
    found = found.but(pull=pull.number, pull_url=pull.url) if pull else found
    # A forge that refuses a merge whose checks have passed may say yes later, with no event.
    refused = merge.is_cleared(view) and scene.checks.state is CheckState.PASSED
    return found.but(settled=status.is_shown(desk, view, scene) and not refused)


def _differs_from_remote(desk: Desk, view: TaskView) -> bool:
    tips, shipped = desk.project.catalog.tips_of(view.id), view.state.tracked.shipped
    pushed_to = bool(shipped) and tips.remote_branch not in (None, shipped)
    return tips.lack(view) or (pushed_to and view.state.status is not Status.DONE)


def _look(desk: Desk, task_id: str) -> tuple[TaskView, Scene]:
    catalog = desk.project.catalog
    catalog.fetch(task_id.partition("-")[0])  # with the other tasks of its issue
    view = catalog.newest(task_id, catalog.tips_of(task_id))
    return view, read_scene(desk, view)


def _pass_on_cancel(desk: Desk, task_id: str, by: str) -> None:
    """The holder reads the forge only between runs, but its lock and its lease all the time."""
    project = desk.project
    if (lock := TaskLock(project.repo, task_id)).is_held:
        lock.request_cancel(by)
    else:
        Lease(project.repo, project.needed_remote(), task_id, project.clock).request_cancel(by)
