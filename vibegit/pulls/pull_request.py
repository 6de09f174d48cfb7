"""Opens a task's pull request, keeps its wording current, and marks it ready."""

from vibegit.engine import shipping
from vibegit.engine.run import Run
from vibegit.flow.state import RunState, Status
from vibegit.forges.errors import NothingToPropose
from vibegit.forges.escape import inert_line
from vibegit.forges.records import CheckState, Proposal, PullRequest
from vibegit.pulls import messages
from vibegit.pulls.context import Desk
from vibegit.pulls.snapshot import Scene
from vibegit.store import layout
from vibegit.store.view import TaskView

_NO_CHECKS = (
    "No check had run on this commit when it was pushed. What a job's own token pushes starts no CI: if there "
    "is CI, it needs starting. Approve its waiting runs, push a commit, or give vibe another token."
)


def wants_pull(state: RunState) -> bool:
    return state.status is Status.READY or (state.status is Status.WAITING and state.gate is not None)


def propose(desk: Desk, run: Run, scene: Scene, asides: list[str]) -> PullRequest | None:
    """Returns the open pull request, if there is one now."""
    view, pull, head = run.store.view, scene.open_pull, run.state.tracked.shipped
    if pull is None and not wants_pull(run.state):
        return None
    finished = head is not None and shipping.is_due(run.state)
    unchecked = finished and head and desk.forge.checks(head, desk.own_jobs).state is CheckState.NONE
    proposal = _proposal(desk, view, [*asides, _NO_CHECKS] if unchecked else asides)
    if pull is None:
        try:
            pull = desk.forge.open_pull(layout.branch(view.id), view.task.base, proposal, draft=not finished)
        except NothingToPropose:
            return None
    pull = desk.forge.update_pull(pull, proposal)
    if finished and pull.draft and (key := f"ready-{pull.number}") not in run.state.tracked.heard:
        pull = desk.forge.set_draft(pull, False)
        run.state = run.state.hearing(key)  # so that a person can make it a draft again
        run.checkpoint(f"ship: {pull.short} is ready for review")
    return pull


def _proposal(desk: Desk, view: TaskView, asides: list[str]) -> Proposal:
    origin, folder_url = view.task.origin, desk.folder_url(view)
    return Proposal(
        title=inert_line(view.task.title),
        body=desk.project.secrets.redact(messages.pull_request(view, asides, folder_url)),
        closes=origin.number if origin else None,
        rest_url=folder_url,
    )
