"""What happens around the runner's steps, for a task's own flow and for a side flow."""

from vibegit.engine import phase_hooks, shipping
from vibegit.engine.documents import adopt_edits
from vibegit.engine.run import Run
from vibegit.engine.runner import Callbacks
from vibegit.flow import lifecycle, respins


def _finish_respin(run: Run) -> None:
    run.state = respins.finished(run.state, run.store.code, run.task_flow)


def _wind_up(run: Run) -> None:
    if shipping.is_due(run.state):
        shipping.ship(run)
    run.store.announce_caveats()
    run.stage(lifecycle.stop(run.state, run.state.status, run.state.reason, run.state.phase))


SIDE_FLOW = Callbacks(phase_hooks.before_phase, phase_hooks.after_phase)
TASK_FLOW = SIDE_FLOW._replace(before_step=adopt_edits, at_result=_finish_respin, at_stop=_wind_up)
