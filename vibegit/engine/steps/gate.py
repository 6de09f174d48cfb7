"""The gate step: announces what waits for a person, once."""

from vibegit.engine.run import Run
from vibegit.flow.events import EventKind
from vibegit.flow.gates import how_to_read
from vibegit.flow.outcomes import Outcome
from vibegit.flow.routing import StepResult
from vibegit.flow.state import GateContent
from vibegit.store import layout


def announce(run: Run, shown: GateContent) -> StepResult:
    task = run.task.id
    summary = f"{layout.branch(task)} waits for {shown.gate} approval. Read it: {how_to_read(task, shown)}"
    if run.state.gate != shown:
        run.store.update(gate=shown)
        run.store.emit(
            EventKind.APPROVAL_REQUESTED,
            f"The {shown.gate} ({shown.content[:12]}) waits for approval.",
            phase=shown.place,
        )
    return StepResult(outcome=Outcome.WAITING, summary=summary)
