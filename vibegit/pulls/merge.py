"""Merges a pull request that has leave to merge, and notices one that was merged or closed."""

from vibegit.config import MergeMethod
from vibegit.engine.meter import budget_exceeded, limits_of
from vibegit.engine.run import Run
from vibegit.engine.steps import merge
from vibegit.flow.events import EventKind
from vibegit.flow.pull_state import MergePermission
from vibegit.flow.state import ReflectionStatus, Status
from vibegit.forges.escape import escape_line
from vibegit.forges.records import CheckState, MergeOutcome, PullRequest, PullState, Verdict
from vibegit.pulls.comments import unanswered
from vibegit.pulls.context import ForgeContext
from vibegit.pulls.snapshot import ForgeSnapshot
from vibegit.store import layout
from vibegit.store.view import TaskView


def ending(view: TaskView, pull: PullRequest | None) -> str | None:
    """The key of the pull request's end, if the task has not heard of it."""
    if pull is None or pull.state is PullState.OPEN or view.state.status is Status.DONE:
        return None
    key = f"{pull.state}-{pull.number}"
    return None if key in view.state.tracked.handled else key


def note_ending(run: Run, pull: PullRequest | None) -> None:
    if pull is None or (key := ending(run.store.view, pull)) is None:
        return
    merged = pull.state is PullState.MERGED
    reason = f"Merged into {pull.base} by {pull.short}." if merged else f"{pull.short} was closed."
    state = run.state.with_status(Status.DONE if merged else Status.CANCELLED, reason).handling(key)
    spent = budget_exceeded(limits_of(state, run.pipeline), state.usage, state.seconds)
    reflection = state.reflection or (
        ReflectionStatus.DUE if run.pipeline.reflect and not spent else ReflectionStatus.OVER
    )
    run.state = state.called_off().but(gate=None, merged=pull.merge_commit, reflection=reflection)
    run.store.emit(EventKind.RUN_STOPPED, reason, outcome=run.state.status)
    run.checkpoint(f"{'merge' if merged else 'cancel'}: {reason}")


def is_cleared(view: TaskView) -> bool:
    merge_permission = view.state.tracked.merge_permission
    return (
        view.state.status is Status.READY
        and merge_permission is not None
        and merge_permission.code == view.code
    )


def land(
    context: ForgeContext, run: Run, snapshot: ForgeSnapshot, pull: PullRequest, notes: list[str]
) -> PullRequest:
    """Merges it if it is cleared to. Why it is not merged all the same is added to `asides`."""
    if not is_cleared(run.store.view) or run.state.tracked.asked_to_resume:
        return pull
    if why := _objection(context, run, snapshot) or _merge(context, run, pull):
        context.project.tell(f"{pull.short} is not merged yet. {why}")
        notes.append(f"Not merged yet. {escape_line(why, 500)}")
        return pull
    return context.forge.pull(pull.number)


def _objection(context: ForgeContext, run: Run, snapshot: ForgeSnapshot) -> str | None:
    """Why it should not merge by itself just now. A person's word to merge stands above all of these."""
    state = run.state
    if state.tracked.merge_permission and state.tracked.merge_permission.by_person:
        return None
    if state.respins.waiting or state.respins.asked:
        return "Changes wait for a respin."
    if unanswered(context, run.store.view, snapshot):
        return "A comment has not been read yet."
    ruled = (Verdict.APPROVED, Verdict.CHANGES_REQUESTED, Verdict.DISMISSED)
    used = {decision.via for decision in run.store.view.decisions}
    last = {
        one.author: one for one in snapshot.remarks if one.verdict in ruled and context.is_writer(one.author)
    }
    against = [
        who for who, one in last.items() if one.verdict is Verdict.CHANGES_REQUESTED and one.id not in used
    ]
    return "A reviewer has requested changes, and not approved since." if against else None


def _lapsed(run: Run, merge_permission: MergePermission) -> str | None:
    if run.find_base().tip != merge_permission.base:
        return f"{run.task.base} has moved since the change was validated on it."
    return None if merge_permission.by_person else merge.held_back(run)


def _merge(context: ForgeContext, run: Run, pull: PullRequest) -> str | None:
    """Returns why it is not merged, or None once it is."""
    state = run.state.tracked
    if pull.head != state.shipped or pull.base != run.task.base:
        return "The pull request is no longer what was cleared to merge."
    checks = context.forge.checks(pull.head, context.own_jobs).state
    if checks is CheckState.NONE and not (state.merge_permission and state.merge_permission.by_person):
        return "No check has run, and it merges by itself only when checks have passed."
    if checks in (CheckState.PENDING, CheckState.FAILED):
        return "It merges when its checks have passed."
    if state.merge_permission and (why := _lapsed(run, state.merge_permission)):
        # The merge step validates on the newest base, and gives leave again if it still can.
        despite = tuple(run.state.flags.values()) if state.merge_permission.by_person else None
        run.state = run.state.tracking_with(merge_permission=None, asked_to_resume=True).but(
            merge_despite=despite
        )
        run.checkpoint(f"merge: {why}")
        return why
    title, _, message = merge.message(run).partition("\n\n")
    result = context.forge.merge(pull, pull.head, _method(run), f"{title} ({pull.short})", message)
    if result.outcome is MergeOutcome.MERGED:
        note_ending(run, pull.but(state=PullState.MERGED, merge_commit=result.commit))
        return None
    if result.outcome is MergeOutcome.CONFLICT and (key := f"conflict-{pull.head}") not in state.handled:
        # The merge step names the files, or has them resolved.
        run.state = run.state.handling(key).tracking_with(merge_permission=None, asked_to_resume=True)
        run.checkpoint(f"merge: {layout.branch(run.task.id)} conflicts with {pull.base}")
    return result.reason


def _method(run: Run) -> MergeMethod:
    """A merge commit would bring back the commits that a rewritten base has dropped."""
    method = run.pipeline.merge_method
    if method is MergeMethod.MERGE and not run.repo.is_ancestor(run.task.base_commit, run.find_base().tip):
        return MergeMethod.SQUASH
    return method
