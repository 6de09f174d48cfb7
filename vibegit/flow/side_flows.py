"""Short flows that run beside a task's own and change no code: answering a comment, and the reflection."""

from datetime import datetime, timedelta

from vibegit.config import Pipeline
from vibegit.flow.definition import Flow
from vibegit.flow.due import MAX_STALLS
from vibegit.flow.events import EventKind, NewEvent
from vibegit.flow.lifecycle import Transition
from vibegit.flow.routing import move
from vibegit.flow.state import Cursor, ReflectionStatus, RunState, SideFlow, Status

_BACK_OFF = timedelta(hours=1)
"""After a pause that names no time, such as for an empty account."""


def record_of(state: RunState, name: str, flow: Flow, subject: str) -> SideFlow:
    record = state.side_flow
    if record is None or (record.flow, record.subject) != (name, subject):
        return SideFlow(flow=name, subject=subject, step=flow.steps[0].name)
    if not record.is_over and record.tries >= MAX_STALLS:
        return record.but(status=Status.FAILED, reason=f"It was interrupted {MAX_STALLS} times.")
    return record


def begin(state: RunState, record: SideFlow, flow: Flow, pipeline: Pipeline) -> RunState:
    """The state with the side flow's cursor in place of the task's."""
    step = next((step for step in flow.steps if step.name == record.step), flow.steps[0])
    state = state.at(Cursor(status=Status.RUNNING, step=step.name, phase=step.phase))
    return move(flow, state.but(side_flow=record.but(tries=record.tries + 1)), step.name, pipeline)


def stored(state: RunState, task_cursor: Cursor, now: datetime) -> RunState:
    """The reverse of `begin`: the task's cursor is back, and the side flow's is in its record."""
    assert state.side_flow is not None
    record = state.side_flow.but(status=state.status, step=state.step, reason=state.reason, not_before=None)
    if state.status is Status.PAUSED:
        record = record.but(tries=0, not_before=state.resume_at or now + _BACK_OFF)
    return state.at(task_cursor).but(side_flow=record)


def cleared(state: RunState) -> RunState:
    return state.but(side_flow=None)


def watched(state: RunState) -> RunState:
    """A watcher runs the task, and will reflect on it if that turns out to be useful."""
    return state.but(reflection=state.reflection or ReflectionStatus.IF_USEFUL)


def reflection_written(state: RunState, record: SideFlow) -> Transition:
    state = cleared(state).but(reflection=ReflectionStatus.WRITTEN)
    if record.status is not Status.READY:
        state = state.warned(f"There is no reflection. {record.reason}")
    return Transition(state, "reflect: the reflection is over")


def lessons_offered(state: RunState, text: str) -> Transition:
    event = NewEvent(EventKind.LESSONS_OFFERED, text, phase="reflect")
    return Transition(state.but(reflection=ReflectionStatus.OVER), f"reflect: {text}", (event,))
