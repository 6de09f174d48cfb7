"""Withdraws approving reviews that were not about the finished code, so that none can let it merge."""

from vibegit.flow.gates import DIFF
from vibegit.forges.records import Remark, Verdict
from vibegit.pulls.context import ForgeContext
from vibegit.pulls.snapshot import ForgeSnapshot
from vibegit.store import layout
from vibegit.store.view import TaskView

_WHY = "This approval came before the code was finished, so it must not count as a review of the code."


def withdraw_early_approvals(context: ForgeContext, view: TaskView, snapshot: ForgeSnapshot) -> list[Remark]:
    """Returns those that the forge would not dismiss, and that still stand."""
    if (pull := snapshot.open_pull) is None:
        return []
    approvals = [
        one for one in snapshot.remarks if one.verdict is Verdict.APPROVED and context.is_writer(one.author)
    ]
    early = [review for review in approvals if _is_early(view, review)]
    reviewed_code = {review.author for review in approvals if review not in early}
    kept = [review for review in early if not context.forge.dismiss(pull, review, _WHY)]
    return [review for review in kept if review.author not in reviewed_code]


def _is_early(view: TaskView, review: Remark) -> bool:
    if any(one.via == review.id and one.shown.shows != DIFF for one in view.decisions):
        return True
    if not view.state.tracked.shipped or review.commit is None:
        return True
    # Until it ships, every commit of the branch holds the run's state.
    state = f"{layout.folder(view.id)}/{layout.RUN}"
    known = view.repo.is_ancestor(review.commit, view.tip)
    return known and view.repo.objects.entry(review.commit, state) is not None
