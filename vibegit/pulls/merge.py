"""Merges a pull request that has leave to merge, and notices one that was merged or closed."""

from vibegit.config import MergeMethod
from vibegit.engine.run import Run
from vibegit.engine.steps import merge
from vibegit.flow import merge_rules, pull_events
from vibegit.flow.gates import DIFF
from vibegit.flow.pull_state import MergePermission
from vibegit.flow.state import Status
from vibegit.forges.escape import escape_line
from vibegit.forges.records import CheckState, MergeOutcome, PullRequest, PullState, Remark, Verdict
from vibegit.pulls.comments import unanswered
from vibegit.pulls.context import ForgeContext, ForgeSnapshot
from vibegit.store import layout
from vibegit.store.view import TaskView


def ending(view: TaskView, pull: PullRequest | None) -> str | None:
    """The key of the pull request's end, if the task has not heard of it."""
    if pull is None or pull.state is PullState.OPEN or view.state.status is Status.DONE:
        return None
    key = f"{pull.state}-{pull.number}"
    return None if key in view.state.tracked.handled else key


def record_ending(run: Run, pull: PullRequest | None) -> None:
    if pull is None or (key := ending(run.store.view, pull)) is None:
        return
    merged = pull.state is PullState.MERGED
    reason = f"Merged into {pull.base} by {pull.short}." if merged else f"{pull.short} was closed."
    status = Status.DONE if merged else Status.CANCELLED
    run.save(pull_events.ended(run.state.handling(key), status, reason, pull.merge_commit, run.pipeline))


def is_permitted(view: TaskView) -> bool:
    return merge_rules.is_permitted(view.state, view.code)


def merge_if_permitted(
    context: ForgeContext, run: Run, snapshot: ForgeSnapshot, pull: PullRequest, notes: list[str]
) -> PullRequest:
    """Merges it if it is cleared to. Why it is not merged all the same is added to `asides`."""
    if not is_permitted(run.store.view) or run.state.tracked.asked_to_resume:
        return pull
    if why := _objection(context, run, snapshot) or _merge(context, run, pull):
        context.project.tell(f"{pull.short} is not merged yet. {why}")
        notes.append(f"Not merged yet. {escape_line(why, 500)}")
        return pull
    return context.forge.pull(pull.number)


def _objection(context: ForgeContext, run: Run, snapshot: ForgeSnapshot) -> str | None:
    view = run.store.view
    counted = (Verdict.APPROVED, Verdict.CHANGES_REQUESTED, Verdict.DISMISSED)
    reviews = (
        remark
        for remark in snapshot.remarks
        if remark.verdict in counted and context.is_writer(remark.author)
    )
    latest = {review.author: review for review in reviews}
    used = {decision.via for decision in view.decisions}
    has_objection = any(
        review.verdict is Verdict.CHANGES_REQUESTED and review.id not in used for review in latest.values()
    )
    has_unread = bool(unanswered(context, view, snapshot))
    return merge_rules.why_not_yet(run.state, has_unread_comment=has_unread, has_objection=has_objection)


def _why_expired(run: Run, permission: MergePermission) -> str | None:
    if run.find_base().tip != permission.base:
        return f"{run.task.base} has moved since the change was validated on it."
    return None if permission.by_person else merge.why_not_merge(run)


def _merge(context: ForgeContext, run: Run, pull: PullRequest) -> str | None:
    """Returns why it is not merged, or None once it is."""
    tracked = run.state.tracked
    if pull.head != tracked.shipped or pull.base != run.task.base:
        return "The pull request is no longer what was cleared to merge."
    checks = context.forge.checks(pull.head, context.own_jobs).state
    if why := merge_rules.why_not_with_checks(
        run.state, any_ran=checks is not CheckState.NONE, all_passed=checks is CheckState.PASSED
    ):
        return why
    if tracked.merge_permission and (why := _why_expired(run, tracked.merge_permission)):
        run.save(merge_rules.permission_expired(run.state, why))
        return why
    title, _, message = merge.message(run).partition("\n\n")
    result = context.forge.merge(pull, pull.head, _method(run), f"{title} ({pull.short})", message)
    if result.outcome is MergeOutcome.MERGED:
        record_ending(run, pull.but(state=PullState.MERGED, merge_commit=result.commit))
        return None
    if result.outcome is MergeOutcome.CONFLICT and (key := f"conflict-{pull.head}") not in tracked.handled:
        run.save(
            merge_rules.conflict_on_forge(
                run.state, key, f"{layout.branch(run.task.id)} conflicts with {pull.base}"
            )
        )
    return result.reason


def _method(run: Run) -> MergeMethod:
    """A merge commit would bring back the commits that a rewritten base has dropped."""
    method = run.pipeline.merge_method
    if method is MergeMethod.MERGE and not run.repo.is_ancestor(run.task.base_commit, run.find_base().tip):
        return MergeMethod.SQUASH
    return method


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
