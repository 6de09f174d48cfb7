"""Opens a task's pull request, keeps its wording current, and marks it ready."""

from vibegit.engine import shipping
from vibegit.engine.run import Run
from vibegit.flow.state import RunState, Status
from vibegit.forges.errors import NothingToPropose
from vibegit.forges.escape import escape_line
from vibegit.forges.records import CheckState, Proposal, PullRequest
from vibegit.pulls import messages
from vibegit.pulls.context import ForgeContext, ForgeSnapshot
from vibegit.store import layout
from vibegit.store.view import TaskView

_NO_CHECKS = (
    "No check had run on this commit when it was pushed. What a job's own token pushes starts no CI: if there "
    "is CI, it needs starting. Approve its waiting runs, push a commit, or give vibe another token."
)


def wants_pull(state: RunState) -> bool:
    return state.status is Status.READY or (state.status is Status.WAITING and state.gate is not None)


def propose(context: ForgeContext, run: Run, snapshot: ForgeSnapshot, notes: list[str]) -> PullRequest | None:
    """Returns the open pull request, if there is one now."""
    view, pull, head = run.store.view, snapshot.open_pull, run.state.tracked.shipped
    if pull is None and not wants_pull(run.state):
        return None
    finished = head is not None and shipping.is_due(run.state)
    if head and finished and context.forge.checks(head, context.own_jobs).state is CheckState.NONE:
        notes = [*notes, _NO_CHECKS]
    proposal = _proposal(context, view, notes)
    if pull is None:
        branch = layout.branch(view.id)
        try:
            pull = context.forge.open_pull(branch, view.task.base, proposal, draft=not finished)
        except NothingToPropose:
            return None
    pull = context.forge.update_pull(pull, proposal)
    if finished and pull.draft and (key := f"ready-{pull.number}") not in run.state.tracked.handled:
        pull = context.forge.set_draft(pull, False)
        run.state = run.state.handling(key)  # so that a person can make it a draft again
        run.checkpoint(f"ship: {pull.short} is ready for review")
    return pull


def _proposal(context: ForgeContext, view: TaskView, notes: list[str]) -> Proposal:
    origin, folder_url = view.task.origin, context.folder_url(view)
    return Proposal(
        title=escape_line(view.task.title),
        body=context.project.secrets.redact(messages.pull_request(view, notes, folder_url)),
        closes=origin.number if origin else None,
        rest_url=folder_url,
    )
