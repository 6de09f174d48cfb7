"""What a task needs when nobody is watching it, going by its state alone."""

import hashlib
from datetime import datetime

from vibegit.flow.state import ReflectionStatus, RunState, Status
from vibegit.models import CaselessEnum

MOST_REQUEUES = 2
MOST_STALLS = 3
MOST_RESPINS = 10
"""So that a program that comments on every push cannot spend without end."""


class Need(CaselessEnum):
    RUN = "run"
    """It is queued, has what it waited for, or its pause is over."""
    REVIVE = "revive"
    """It broke off. If it is recorded as running, that holds only once its lease is free."""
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
    """Whether only a person's word could give it more to do."""
    over = state.status in (Status.DONE, Status.CANCELLED)
    return over and state.reflection not in (ReflectionStatus.DUE, ReflectionStatus.WRITTEN)


def respin_at(state: RunState) -> datetime | None:
    """None while no change waits, the run is in the way, or only a person's word can start another."""
    respins = state.respins
    return respins.due_at if respins.waiting and state.has_result and respins.count < MOST_RESPINS else None


def moments(state: RunState) -> list[datetime]:
    """When time alone makes something due."""
    side_flow = state.side_flow.not_before if state.side_flow else None
    return list(filter(None, (state.resume_at, respin_at(state), side_flow)))


def progress_mark(state: RunState) -> str:
    """Changes with each piece of work that is saved, and not with a mere start or stop."""
    work = {"run_id", "step", "repeats", "loops", "subtasks", "reviews", "saved_answers", "notes"}
    return hashlib.sha256(state.model_dump_json(include=work).encode()).hexdigest()[:16]
