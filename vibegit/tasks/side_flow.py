"""Runs a side flow. It spends from the task's budget, and has a cursor of its own, so the task's stays where it is."""

from collections.abc import Mapping

from vibegit.engine import callbacks
from vibegit.engine.models import check_models
from vibegit.engine.run import Run
from vibegit.engine.runner import Runner
from vibegit.flow import side_flows
from vibegit.flow.definition import Flow, FlowKind
from vibegit.flow.events import PhaseReport
from vibegit.flow.state import RunState, SideFlow


class _SideRun(Run):
    def __init__(self, run: Run, flow: Flow, record: SideFlow, given: Mapping[str, str]) -> None:
        super().__init__(run.project, run.task, run.store, run.lock, run.meter)
        self.given = given
        self._flow = flow
        self.state = side_flows.begin(run.state, record, flow, run.pipeline)

    @property
    def flow(self) -> Flow:
        return self._flow

    @property
    def state(self) -> RunState:
        return self.store.state.at(self._cursor)

    @state.setter
    def state(self, state: RunState) -> None:
        self._cursor = state.cursor
        self.store.state = side_flows.stored(state, self.store.state.cursor, self.project.clock.now())


def run_side_flow(
    run: Run, name: str, subject: str, given: Mapping[str, str], phases: list[PhaseReport]
) -> SideFlow:
    """Continues it if it was begun. Its record stays in the state until the caller has used the result.

    `given` holds prompt sections. The phases that ran are added to `phases`.
    """
    library = run.project.library
    flow = library.load(library.flow_source(name), FlowKind.SIDE)
    record = side_flows.record_of(run.state, name, flow, subject)
    if record.is_over:
        return record
    check_models(run.project, flow, run.state)
    run.workspaces.shell.preflight()
    side_run = _SideRun(run, flow, record, given)
    side_run.checkpoint(f"{name}: start")
    phases += Runner(side_run, callbacks.SIDE_FLOW).drive()
    return run.state.side_flow or record
