"""What happens around the runner's steps, for a task's own flow and for a side flow."""

from vibegit.engine import phase_hooks, shipping
from vibegit.engine.documents import adopt_edits
from vibegit.engine.run import Run
from vibegit.engine.runner import Callbacks
from vibegit.flow import lifecycle, respins
from vibegit.flow.definition import Step
from vibegit.flow.outcomes import StepKind
from vibegit.flow.state import DIFF


def _before_step(run: Run, step: Step) -> None:
    if step.kind is StepKind.MERGE:  # finished code may be merged, whatever it cost
        run.state = respins.finished(run.state, run.store.code, run.task_flow)
    else:
        run.permit()


def _at_gate(run: Run, gate: Step) -> None:
    if gate.shows == DIFF:
        run.state = respins.finished(run.state, run.store.code, run.task_flow)


def _at_stop(run: Run) -> None:
    if shipping.is_due(run.state):
        shipping.ship(run)
    run.store.announce_caveats()
    run.stage(lifecycle.stop(run.state, run.state.status, run.state.reason, run.state.phase))


SIDE_FLOW = Callbacks(phase_hooks.before_phase, phase_hooks.after_phase, _before_step)
TASK_FLOW = SIDE_FLOW._replace(before_turn=adopt_edits, at_gate=_at_gate, at_stop=_at_stop)
