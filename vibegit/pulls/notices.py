"""The comment that asks a person for something. Only what is said after it can answer it."""

from datetime import datetime

from vibegit.flow.events import EventKind
from vibegit.flow.state import Status
from vibegit.pulls.snapshot import ForgeSnapshot
from vibegit.store.view import TaskView


def due_notice(view: TaskView) -> str | None:
    """The mark of the notice that the task's state calls for. Each wait has its own."""
    state = view.state
    if state.status is Status.BLOCKED:
        kinds = {EventKind.RUN_STOPPED}
    elif state.status is Status.WAITING and state.questions:
        kinds = {EventKind.QUESTION_ASKED, EventKind.QUESTION_ANSWERED}
    elif state.status is Status.WAITING and state.gate:
        kinds = {EventKind.APPROVAL_REQUESTED}
    else:
        return None
    return f"notice/{view.id}/{max((one.seq for one in view.events() if one.kind in kinds), default=0)}"


def noticed_at(view: TaskView, snapshot: ForgeSnapshot) -> datetime | None:
    """When the due notice was posted. It is stored too, since another token may have posted it."""
    if (mark := due_notice(view)) is None:
        return None
    stored = view.state.tracked.notice
    found = stored if stored and stored.mark == mark else snapshot.own(mark)
    return found.at if found else None
