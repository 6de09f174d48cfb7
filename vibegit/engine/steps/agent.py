"""The agent step: one role does one job, and is tried again if its call fails."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from vibegit.agents.call import Image
from vibegit.engine import answers, notes, saved_answers, screenshots
from vibegit.engine.calls import AgentCall, Inconclusive, error_result
from vibegit.engine.changes.protected_paths import Change
from vibegit.engine.evidence import Untrustworthy
from vibegit.engine.run import Run
from vibegit.engine.steps import review, verify
from vibegit.engine.steps.merge import on_newest_base
from vibegit.errors import AgentError
from vibegit.flow import respins
from vibegit.flow.definition import Step
from vibegit.flow.documents.answers import AgentQuestion, Verification, Work
from vibegit.flow.events import EventKind
from vibegit.flow.outcomes import AnswerKind, Outcome
from vibegit.flow.routing import StepResult
from vibegit.git.merge import with_markers
from vibegit.git.objects import Oid
from vibegit.git.pool import Use
from vibegit.store import layout
from vibegit.text import one_line, printable


class _Start(NamedTuple):
    """What the agent finds in its worktree."""

    commit: Oid
    code: Oid
    base: Oid | None = None
    conflicts: tuple[str, ...] = ()


def perform(run: Run, step: Step) -> StepResult:
    first, *others = review.reviewers(run, step)
    if others:
        return review.perform(run, step, [first, *others])
    kind = run.project.library.roles[first.role].answer
    if kind is AnswerKind.ASSESSMENT and (known := answers.assess_for_free(run)):
        return known
    if kind is AnswerKind.VERIFICATION and (
        answer := saved_answers.kept(run, step, first.role, Verification)
    ):
        return verify.conclude(run, step, answer)
    try:
        shots = screenshots.take(run) if kind is AnswerKind.VERIFICATION else {}
    except Untrustworthy as error:
        return StepResult(outcome=Outcome.NEEDS_HUMAN, summary=one_line(str(error), 600))
    return _with_retries(run, step, first.role, shots)


def _with_retries(run: Run, step: Step, role: str, shots: Mapping[Path, Image]) -> StepResult:
    resolves = run.project.library.roles[role].answer is AnswerKind.RESOLUTION
    extra = {"screenshots": "\n".join(map(str, shots))}
    retries = run.pipeline.max_phase_retries
    while True:
        start = _mid_merge(run) if resolves else _Start(run.store.view.tip, run.store.code)
        extra["conflicts"] = printable("\n".join(start.conflicts))
        try:
            return _call(
                run, step, AgentCall(run, step, role, extra=extra, images=tuple(shots.values())), start
            )
        except AgentError as error:
            if isinstance(error, Inconclusive) or not retries:
                return error_result(error)
            extra["earlier_attempt"] = failure = str(error)
        retries -= 1
        run.emit(EventKind.RETRY, failure, role=role)
        run.checkpoint(f"{step.phase}: try the {role} again. {failure}")


def _mid_merge(run: Run) -> _Start:
    base, merged = on_newest_base(run)
    tip = run.store.view.tip
    tree = layout.with_tasks_of(run.repo.objects, merged.tree, tip)
    return _Start(run.repo.commit(tree, [tip, base.tip], "Resolve"), merged.tree, base.tip, merged.conflicts)


def _call(run: Run, step: Step, call: AgentCall, start: _Start) -> StepResult:
    run.permit()
    with run.workspaces.open(Use.WORK, start.commit, call.log, set_up=call.runs_commands) as workspace:
        try:
            answer = call.answer(workspace)
        finally:
            call.account()
        if isinstance(answer, AgentQuestion):
            notes.put_question(run, call.name, answer)
            return StepResult(outcome=Outcome.WAITING, summary=notes.open_question(run))
        if not isinstance(answer, Work):
            return answers.record(run, step, answer)
        change = None
        if answer.status in ("done", "unchanged"):
            change = run.collect(workspace.worktree, start.code, call.log)
        run.state = respins.with_declined(run.state, answer.declined)
        return _take(run, call.name, answer, start, change)


def _drops_the_tasks_side(run: Run, start: _Start, change: Change) -> bool:
    """A file that can hold no markers is simply the base's. Leaving it so throws the task's edit of it away."""
    entry = run.repo.objects.entry
    for path in start.conflicts:
        on_base, in_task = entry(start.base or start.code, path), entry(run.store.code, path)
        if in_task in (on_base, entry(run.base_code, path)):
            continue  # the task has no edit of its own under this name
        if any(side and side.is_tree for side in (on_base, in_task)):
            continue  # the file of a clash with a folder was moved aside
        if on_base == entry(start.code, path) == entry(change.code, path):
            return True
    return False


def _take(run: Run, role: str, work: Work, start: _Start, change: Change | None) -> StepResult:
    if change and start.base and _drops_the_tasks_side(run, start, change):
        change = None
    outcome = Outcome.FAILED if start.base and not change else Outcome(work.status)
    if change:
        if marked := with_markers(run.repo, change.code, start.conflicts):
            raise AgentError(f"Conflict markers are left in {one_line(', '.join(marked), 1_000)}.")
        outcome = Outcome.DONE if start.base or change.code != start.code else Outcome.UNCHANGED
        run.store.stage_code(change.code, start.base)
        notes.report_left_out(run, change)
    notes.work_done(run, f"The {role}: {outcome}", work)
    said = one_line(work.summary, 400)
    if outcome is Outcome.DONE:
        return StepResult(outcome=outcome, summary=said or f"The {role} is done.")
    files = f" Conflicts remain in {one_line(', '.join(start.conflicts), 1_000)}." if start.conflicts else ""
    return StepResult(
        outcome=outcome, summary=f"The {role} changed nothing ({outcome}). {said}{files}".strip()
    )
