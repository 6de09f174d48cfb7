"""What is due for a task when nobody has asked for anything, and how often it is retried."""

import hashlib
from collections.abc import Callable, Iterable
from datetime import datetime

from vibegit.config import Pipeline
from vibegit.flow import budget, lifecycle
from vibegit.flow.definition import Flow
from vibegit.flow.events import Event, EventKind
from vibegit.flow.lifecycle import Transition
from vibegit.flow.outcomes import Outcome
from vibegit.flow.state import ReflectionStatus, RunState, Status
from vibegit.models import CaselessEnum

MAX_REQUEUES = 2
MAX_STALLS = 3

_SETBACK_KINDS = (EventKind.RETRY, EventKind.APPROVAL_REFUSED)
_SETBACK_OUTCOMES = (Outcome.RED, Outcome.CHANGES_REQUESTED, Outcome.FAILED, Outcome.BLOCKED)


class Need(CaselessEnum):
    RUN = "run"
    """It is queued, has what it waited for, or its pause is over."""
    REVIVE = "revive"
    """It was interrupted. If it is recorded as running, that is so only once its lease is free."""
    REQUEUE = "requeue"


def need(state: RunState, now: datetime) -> Need | None:
    if state.status is Status.DONE:
        return None
    if state.wants_runner or state.tracked.asked_to_resume or (state.resume_at and state.resume_at <= now):
        return Need.RUN
    if state.status in (Status.RUNNING, Status.INTERRUPTED):
        return Need.REVIVE
    return Need.REQUEUE if state.status is Status.FAILED and not state.tracked.shipped else None


def is_settled(state: RunState) -> bool:
    """Whether only a person could give it more to do."""
    is_over = state.status in (Status.DONE, Status.CANCELLED)
    return is_over and state.reflection not in (ReflectionStatus.DUE, ReflectionStatus.WRITTEN)


def respin_is_due(state: RunState, now: datetime) -> bool:
    if state.respins.asked:
        return bool(state.respins.waiting) and state.can_respin
    return state.respin_at is not None and state.respin_at <= now


def reflection_is_due(
    state: RunState, pipeline: Pipeline, now: datetime, events: Callable[[], Iterable[Event]]
) -> bool:
    if not pipeline.reflect:
        return False
    if state.reflection is ReflectionStatus.WRITTEN:
        return True  # its lessons are yet to be offered
    is_wanted = state.reflection is ReflectionStatus.DUE
    if state.reflection is ReflectionStatus.IF_USEFUL and state.status is Status.DONE:
        is_wanted = any(
            event.kind in _SETBACK_KINDS or event.outcome in _SETBACK_OUTCOMES for event in events()
        )
    return is_wanted and not why_side_flows_wait(state, pipeline, now)


def why_side_flows_wait(state: RunState, pipeline: Pipeline, now: datetime) -> str | None:
    if over := budget.exceeded(state, pipeline):
        return str(over)
    record = state.side_flow
    if record and record.not_before and now < record.not_before:
        return record.reason
    return None


def moments(state: RunState) -> list[datetime]:
    """When time alone makes something due."""
    side_flow = state.side_flow.not_before if state.side_flow else None
    return [moment for moment in (state.resume_at, state.respin_at, side_flow) if moment]


def retry(state: RunState, need: Need, flow: Flow, pipeline: Pipeline) -> Transition:
    """Counts an automatic retry of an interrupted or failed run. After too many, the run is blocked."""
    retries = state.retries
    if need is Need.REVIVE:
        mark = progress_mark(state)
        stalls = retries.stalls if mark == retries.mark else 0
        if stalls >= MAX_STALLS:
            return _give_up(
                state, f"It was resumed {MAX_STALLS} times, and broke off each time with nothing saved."
            )
        state = state.but(retries=retries.but(stalls=stalls + 1, mark=mark))
        return Transition(state, "sweep: resume the run that broke off")
    if retries.requeues >= MAX_REQUEUES:
        return _give_up(state, f"It was requeued {MAX_REQUEUES} times, and still fails. {state.reason}")
    state, queued = lifecycle.requeue(
        state.but(retries=retries.but(requeues=retries.requeues + 1)), flow, pipeline
    )
    return Transition(state, f"sweep: requeue, {retries.requeues + 1} of {MAX_REQUEUES}", (queued,))


def progress_mark(state: RunState) -> str:
    """Changes with each piece of work that is saved, and not with a mere start or stop."""
    work = {"run_id", "step", "repeats", "loops", "subtasks", "reviews", "saved_answers", "notes"}
    return hashlib.sha256(state.model_dump_json(include=work).encode()).hexdigest()[:16]


def _give_up(state: RunState, reason: str) -> Transition:
    return lifecycle.stop(state.but(retries=state.retries.but(stalls=0)), Status.BLOCKED, reason, "sweep")
