"""What a task waits for from a person. A reply counts only for the very wait that it was given for."""

from typing import NamedTuple

from vibegit.flow.events import EventKind
from vibegit.flow.state import Status
from vibegit.store.view import TaskView


class Wait(NamedTuple):
    mark: str
    content: str = ""
    """At a gate: the id of what it shows now, which a commit by hand may have changed."""

    @property
    def key(self) -> str:
        return f"{self.mark}/{self.content}"


def wait_mark(view: TaskView) -> str | None:
    """Names the task's present wait, and the notice that announces it."""
    state = view.state
    if state.status is Status.BLOCKED:
        kinds = {EventKind.RUN_STOPPED}
    elif state.status is Status.WAITING and state.questions:
        kinds = {EventKind.QUESTION_ASKED, EventKind.QUESTION_ANSWERED}
    elif state.waiting_gate:
        kinds = {EventKind.APPROVAL_REQUESTED}
    else:
        return None
    return f"notice/{view.id}/{max((event.seq for event in view.events() if event.kind in kinds), default=0)}"


def current_wait(view: TaskView) -> Wait | None:
    state = view.state
    if (mark := wait_mark(view)) is None:
        return None
    if state.waiting_gate and not state.questions:
        content = view.content_id(state.waiting_gate.shows, state.fork)
        return Wait(mark, content) if content else None
    return Wait(mark)
