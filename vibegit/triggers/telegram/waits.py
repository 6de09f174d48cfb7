"""What a task asks of a person just now. An order counts only for the very wait that it was given for."""

from typing import NamedTuple

from vibegit.flow.state import Status
from vibegit.pulls.notices import due_notice
from vibegit.store.view import TaskView


class Wait(NamedTuple):
    mark: str
    content: str = ""
    """At a gate: the id of what it shows, as that stands, which a commit by hand may have changed."""

    @property
    def key(self) -> str:
        return f"{self.mark}/{self.content}"


def wait_of(view: TaskView) -> Wait | None:
    state = view.state
    if (mark := due_notice(view)) is None:
        return None
    if state.status is Status.WAITING and state.gate and not state.questions:
        content = view.content_id(state.gate.shows, state.fork)
        return Wait(mark, content) if content else None
    return Wait(mark)
