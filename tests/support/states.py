"""States of a run with a pull request, for testing rules with no repository."""

from datetime import UTC, datetime

from vibegit.config import Pipeline
from vibegit.flow import lifecycle, respins
from vibegit.flow.pull_state import ChangeRequest, CommentLink, Tracking
from vibegit.flow.state import Status, Task
from vibegit.project.library import Library

NOW = datetime(2026, 1, 1, tzinfo=UTC)
PIPELINE = Pipeline()
_LIBRARY = Library(None, {})
FLOW = _LIBRARY.load(_LIBRARY.flow_source(PIPELINE.flow))
TASK = Task(id="t", title="Greet", text="Greet", base="trunk", base_commit="0", author="", created_at=NOW)


def state_with(status, **tracking):
    state = lifecycle.first_state(TASK, FLOW, PIPELINE, flow_name="f", flow_blob="1", run_id="r", now=NOW)
    return state.but(tracking=Tracking(**tracking)).with_status(status)


def shipped(*changes):
    """A ready task, with each change asked for in a thread of that name."""
    state = state_with(Status.READY, shipped="head")
    for change in changes:
        request = ChangeRequest.of(change, CommentLink(url="url", thread=change))
        state = respins.with_change(state, request, "Maintainer")
    return state
