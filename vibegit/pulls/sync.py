"""The one function that brings a task and its forge in line, whatever woke it."""

from vibegit.errors import RemoteError, TaskHeld
from vibegit.flow.commands import Verb
from vibegit.flow.state import Status
from vibegit.forges.records import CheckState
from vibegit.pulls import merge, status
from vibegit.pulls.context import ForgeContext
from vibegit.pulls.requests import outstanding
from vibegit.pulls.snapshot import ForgeSnapshot, read_snapshot
from vibegit.pulls.sync_pass import SyncPass
from vibegit.store.view import TaskView
from vibegit.tasks.cancel import signal_holder
from vibegit.tasks.lock import locked_run
from vibegit.tasks.report import Report, report


def sync(context: ForgeContext, task_id: str, *, resume: bool = False) -> Report:
    """Does all that is outstanding, and can be called any number of times. `resume` asks it to go on too.

    With nothing to do it takes no lease and writes nothing. Raises `TaskHeld` if the work is another's.
    """
    turn = SyncPass(context, resume)
    view, snapshot = _look(context, task_id)
    due = (
        resume
        or not status.is_shown(context, view, snapshot)
        or merge.is_permitted(view)
        or _differs_from_remote(context, view)
    )
    while (requests := outstanding(context, view, snapshot)) or due or turn.has_work(view, snapshot):
        try:
            with locked_run(context.project, view, context.options) as run:
                turn.take(run)
        except TaskHeld:
            cancellers = [request.by for request in requests if request.command.verb is Verb.CANCEL]
            if cancellers or merge.ending(view, snapshot.pull):
                signal_holder(
                    context.project, task_id, cancellers[0] if cancellers else "the end of its pull request"
                )
            raise
        if run.lock.unpushed:
            raise RemoteError(
                str(run.lock.unpushed), f"Task {task_id} is {run.state.status} in this clone only."
            )
        # A job that came while this one held the task has left, and counts on this second look.
        view, snapshot = _look(context, task_id)
        due = merge.is_permitted(view) and snapshot.checks != turn.checks
    found, pull = report(context.project, view, turn.phases), snapshot.pull
    found = found.but(pull=pull.number, pull_url=pull.url) if pull else found
    # A forge that refuses a merge whose checks have passed may say yes later, with no event.
    refused = merge.is_permitted(view) and snapshot.checks.state is CheckState.PASSED
    return found.but(settled=status.is_shown(context, view, snapshot) and not refused)


def _differs_from_remote(context: ForgeContext, view: TaskView) -> bool:
    tips, shipped = context.project.catalog.tips_of(view.id), view.state.tracked.shipped
    pushed_to = bool(shipped) and tips.remote_branch not in (None, shipped)
    return tips.lack(view) or (pushed_to and view.state.status is not Status.DONE)


def _look(context: ForgeContext, task_id: str) -> tuple[TaskView, ForgeSnapshot]:
    catalog = context.project.catalog
    catalog.fetch(task_id.partition("-")[0])  # with the other tasks of its issue
    view = catalog.newest(task_id, catalog.tips_of(task_id))
    return view, read_snapshot(context, view)
