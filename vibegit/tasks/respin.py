"""Asks for a respin, and starts one that is due."""

from datetime import datetime

from vibegit.engine import respin
from vibegit.engine.run import Run
from vibegit.errors import VibeError
from vibegit.flow.due import respin_at
from vibegit.flow.pull_state import ChangeRequest
from vibegit.flow.state import RunState, Status
from vibegit.text import count


def ask(run: Run, change: ChangeRequest, by: str) -> str:
    """Stages a person's word to respin now, with `wish` unless that is empty. Returns the checkpoint's message."""
    if not _can_be_asked(run.state):
        raise VibeError(
            f"The task is {run.state.status}, and a respin changes finished code.",
            f"See how it stands: vibe status {run.task.id}",
        )
    if change.detail:
        respin.request_change(run, change, by)
    run.state = run.state.respins_with(asked=True)
    return f"respin: asked for by {by}"


def is_due(state: RunState, now: datetime) -> bool:
    if state.respins.asked:
        return bool(state.respins.waiting) and _can_be_asked(state)
    return (moment := respin_at(state)) is not None and moment <= now


def begin(run: Run) -> str:
    """Stages the run as queued at the respin. Returns the checkpoint's message."""
    step = respin.join(run)
    reason = (
        f"Respin {run.state.respins.count} is to make {count(len(run.state.respins.building), 'change')}."
    )
    run.queue_at(step, reason)
    return f"respin: {reason}"


def _can_be_asked(state: RunState) -> bool:
    stuck = state.status in (Status.BLOCKED, Status.FAILED, Status.CANCELLED)
    return state.has_result or (stuck and bool(state.tracked.shipped or state.respins.building))
