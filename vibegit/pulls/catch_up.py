"""Between two pieces of work, a held task hears what happened on the forge, and the forge hears how it stands."""

from vibegit.engine.run import Run
from vibegit.flow import pull_events
from vibegit.flow.state import Status
from vibegit.forges.errors import ForgeError, PullsForbidden
from vibegit.forges.escape import escape_line
from vibegit.pulls import merge, messages, status
from vibegit.pulls.commands import carry_out
from vibegit.pulls.context import ForgeContext
from vibegit.pulls.early_approvals import withdraw_early_approvals
from vibegit.pulls.pull_request import propose
from vibegit.pulls.requests import outstanding
from vibegit.pulls.respin import tell_outcome
from vibegit.pulls.snapshot import ForgeSnapshot, read_snapshot


def catch_up(context: ForgeContext, run: Run) -> ForgeSnapshot:
    snapshot = read_snapshot(context, run.store.view)
    merge.note_ending(run, snapshot.pull)
    if run.state.status is not Status.DONE:
        run.follow_base()
        _note_pushes(run)
    for request in outstanding(context, run.store.view, snapshot):
        carry_out(context, run, snapshot, request)
    return snapshot if run.lock.unpushed else _act_on_forge(context, run, snapshot)


def _act_on_forge(context: ForgeContext, run: Run, snapshot: ForgeSnapshot) -> ForgeSnapshot:
    """What fails is left for the next wake-up, and never fails the run."""
    notes: list[str] = []
    settled = True
    try:
        # First, so that there is no moment at which the pull request is ready and such an approval counts.
        standing = withdraw_early_approvals(context, run.store.view, snapshot)
        notes += map(messages.early_approval, standing)
        if pull := propose(context, run, snapshot, notes):
            snapshot = snapshot.but(pull=pull)
            tell_outcome(context, run, pull)
            if not standing:
                snapshot = snapshot.but(pull=merge.land(context, run, snapshot, pull, notes))
    except PullsForbidden as refusal:
        notes += messages.pulls_forbidden(refusal)
    except ForgeError as error:
        context.project.tell(f"The pull request is not up to date. {error}")
        notes.append(f"The pull request is not up to date. {escape_line(str(error), 500)}")
        settled = False
    status.show(context, run, snapshot, notes, settled=settled)
    return snapshot


def _note_pushes(run: Run) -> None:
    """A person's commits are merged in by now. What waits at a gate, or to merge, may have changed with them."""
    gate = run.closed_gate() if run.state.status is Status.WAITING and run.state.gate else None
    state = pull_events.pushed_to(run.state, run.store.publisher.head, gate.shown if gate else None)
    if state != run.state:
        run.state = state
        run.checkpoint("sync: a person pushed to the branch")
