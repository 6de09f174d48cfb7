"""Gets a run going again with nobody's word, a bounded number of times."""

from vibegit.engine.run import Run
from vibegit.flow.due import MOST_REQUEUES, MOST_STALLS, Need, progress_mark
from vibegit.flow.events import EventKind
from vibegit.flow.state import Status
from vibegit.tasks.execute import apply_requeue


def recover(run: Run, need: Need) -> bool:
    """True if the run is to go on. The try is saved first, since it may end without a trace."""
    retries = run.state.retries
    if need is Need.REVIVE:
        mark = progress_mark(run.state)
        stalls = retries.stalls if mark == retries.mark else 0
        if stalls >= MOST_STALLS:
            return _give_up(
                run, f"It was resumed {MOST_STALLS} times, and broke off each time with nothing saved."
            )
        run.store.update(retries=retries.but(stalls=stalls + 1, mark=mark))
        run.checkpoint("sweep: take up the run that broke off")
    if need is Need.REQUEUE:
        if retries.requeues >= MOST_REQUEUES:
            return _give_up(
                run, f"It was requeued {MOST_REQUEUES} times, and still fails. {run.state.reason}"
            )
        run.store.update(retries=retries.but(requeues=retries.requeues + 1))
        apply_requeue(run)
        run.checkpoint(f"sweep: requeue, {retries.requeues + 1} of {MOST_REQUEUES}")
    return True


def _give_up(run: Run, reason: str) -> bool:
    run.state = run.state.with_status(Status.BLOCKED, reason).but(retries=run.state.retries.but(stalls=0))
    run.store.emit(EventKind.RUN_STOPPED, reason, outcome=Status.BLOCKED)
    run.checkpoint(f"sweep: blocked. {reason}")
    return False
