"""An errand is a short flow that changes no code. It spends from the task's budget, and leaves its status."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from vibegit.engine.meter import budget_exceeded, limits_of
from vibegit.engine.models import check_models
from vibegit.engine.run import Run
from vibegit.engine.runner import PhaseReport, Runner
from vibegit.flow.definition import Flow, FlowKind
from vibegit.flow.due import MOST_STALLS
from vibegit.flow.routing import move
from vibegit.flow.state import RunState, SideFlow, Status
from vibegit.project.project import Project

_POSITION = (
    "status", "step", "phase", "reason", "pause", "resume_at", "gate", "questions", "repeats", "loops",
    "merge_despite",
)  # fmt: skip
_BACK_OFF = timedelta(hours=1)
"""After a pause that names no time, such as for an empty account."""


class _Aside(Run):
    """While the runner drives the errand, each checkpoint still has the task's run where it stood."""

    def __init__(self, run: Run, flow: Flow, given: Mapping[str, str]) -> None:
        super().__init__(run.project, run.task, run.store, run.lock, run.meter)
        self.flow, self.given = flow, given
        self.standing = _position(run.state)

    def checkpoint(self, message: str) -> None:
        own, side_flow = self.state, self.state.side_flow
        assert side_flow is not None
        side_flow = side_flow.but(status=own.status, step=own.step, reason=own.reason, not_before=None)
        if own.status is Status.PAUSED:
            side_flow = side_flow.but(
                tries=0, not_before=own.resume_at or self.project.clock.now() + _BACK_OFF
            )
        self.store.update(**self.standing, side_flow=side_flow)
        super().checkpoint(message)
        self.store.update(**_position(own))


def why_blocked(project: Project, state: RunState) -> str | None:
    """Why no errand can start now."""
    if over := budget_exceeded(limits_of(state, project.config.pipeline), state.usage, state.seconds):
        return str(over)
    paused = (
        state.side_flow and state.side_flow.not_before and project.clock.now() < state.side_flow.not_before
    )
    return state.side_flow.reason if state.side_flow and paused else None


def run_side_flow(
    run: Run, name: str, subject: str, given: Mapping[str, str], phases: list[PhaseReport]
) -> SideFlow:
    """Goes on with this errand if it was begun. It stays in the state until the caller has used its result.

    `given` holds prompt sections. What was run is added to `phases`.
    """
    library, begun = run.project.library, run.state.side_flow
    flow = library.load(library.flow_source(name), FlowKind.SIDE)
    fresh = SideFlow(flow=name, subject=subject, step=flow.steps[0].name)
    side_flow = begun if begun and (begun.flow, begun.subject) == (name, subject) else fresh
    if side_flow.is_over:
        return side_flow
    if side_flow.tries >= MOST_STALLS:
        return side_flow.but(status=Status.FAILED, reason=f"It broke off {MOST_STALLS} times.")
    check_models(run.project, flow, run.state)
    run.workspaces.shell.preflight()
    aside = _Aside(run, flow, given)
    step = side_flow.step if any(one.name == side_flow.step for one in flow.steps) else fresh.step
    state = run.state.with_status(Status.RUNNING).but(gate=None, questions=(), loops={})
    run.state = move(flow, state.but(side_flow=side_flow.but(tries=side_flow.tries + 1)), step, run.pipeline)
    try:
        aside.checkpoint(f"{name}: start")
        phases += Runner(aside).drive()
    finally:
        run.store.update(**aside.standing)
    return run.state.side_flow or side_flow


def _position(state: RunState) -> dict[str, Any]:
    return {name: getattr(state, name) for name in _POSITION}
