"""What the engine does with each kind of answer that changes no code."""

from collections.abc import Callable
from typing import Any

from vibegit.engine import notes
from vibegit.engine.documents import save_plan, save_spec
from vibegit.engine.run import Run
from vibegit.engine.steps import verify
from vibegit.flow import updates
from vibegit.flow.definition import Step
from vibegit.flow.documents.answer import Answer
from vibegit.flow.documents.answers import Assessment, Critique, NoteAnswer, SpecAndPlan, Verification
from vibegit.flow.documents.follow_ups import REFLECTION, Reflection, Response
from vibegit.flow.documents.plan import Plan
from vibegit.flow.documents.review import Review, recurring, stalled
from vibegit.flow.documents.spec import Spec
from vibegit.flow.gates import GateVerdict
from vibegit.flow.outcomes import Outcome
from vibegit.flow.profiles import NEEDS, Profile, ProfileSource, by_rule
from vibegit.flow.routing import StepResult
from vibegit.store import layout
from vibegit.text import count, one_line


def record(run: Run, step: Step, answer: Answer) -> StepResult:
    return _RECORDERS[type(answer)](run, step, answer)


def assess_for_free(run: Run) -> StepResult | None:
    if run.task.complexity:
        given = run.state.profile_source is ProfileSource.OPTION
        return _set_profile(run, run.task.complexity, ProfileSource.OPTION if given else ProfileSource.TASK)
    profile = by_rule(run.task.text)
    return _set_profile(run, profile, ProfileSource.RULE) if profile else None


def _set_profile(
    run: Run, profile: Profile, source: ProfileSource, needs: tuple[str, ...] = ()
) -> StepResult:
    run.state = updates.with_profile(run.state, profile, source, needs)
    return StepResult(outcome=Outcome.DONE, summary=f"The profile is {profile} (source: {source}).")


def _assessment(run: Run, _step: Step, answer: Assessment) -> StepResult:
    standard = answer.complexity is Profile.STANDARD
    needs = tuple(need for need in NEEDS if standard and getattr(answer, need))
    return _set_profile(run, answer.complexity, ProfileSource.ASSESSOR, needs)


def _spec(run: Run, step: Step, spec: Spec) -> StepResult:
    save_spec(run, spec)
    notes.remember(run, layout.PATTERNS, spec.findings)
    sizes = f"{count(len(spec.requirements), 'requirement')}, {len(spec.acceptance)} to check"
    return StepResult(outcome=Outcome.DONE, summary=f"The {step.role} wrote a spec: {sizes}.")


def _critique(run: Run, step: Step, answer: Critique) -> StepResult:
    if answer.verdict == "approved" or answer.spec is None:
        return StepResult(outcome=Outcome.APPROVED, summary=f"The {step.role} left the spec as it is.")
    _spec(run, step, answer.spec)
    return StepResult(
        outcome=Outcome.REVISED, summary=f"The {step.role} revised the spec. {answer.summary}".strip()
    )


def _memo(run: Run, step: Step, memo: NoteAnswer) -> StepResult:
    name = step.writes or step.name
    run.store.write(f"{name}.md", memo.summary + "\n")
    notes.remember(run, layout.PATTERNS, memo.findings)
    return StepResult(outcome=Outcome.DONE, summary=f"The {step.role} wrote {name}.md.")


def _plan(run: Run, _step: Step, plan: Plan) -> StepResult:
    save_plan(run, plan)
    titles = "; ".join(subtask.title for subtask in plan.subtasks)
    return StepResult(
        outcome=Outcome.DONE, summary=f"{count(len(plan.subtasks), 'subtask')}: {one_line(titles, 400)}"
    )


def _spec_and_plan(run: Run, step: Step, answer: SpecAndPlan) -> StepResult:
    """A spec that stands, perhaps approved or edited, is replaced only if a person rejected it."""
    view = run.store.view
    verdicts = [one.verdict for one in view.decisions if one.shown.content == view.blob_id("spec.md")]
    if not view.blob_id("spec.md") or verdicts[-1:] == [GateVerdict.REJECTED]:
        _spec(run, step, answer.spec)
    return _plan(run, step, answer)


def _review(run: Run, step: Step, review: Review) -> StepResult:
    run.state = updates.with_review(run.state, review, run.store.code, step.name)
    run.write_review(review)
    mark = run.state.reviews[-1]
    if step.writes:
        run.store.write(f"{step.writes}.md", review.render(mark.round))
    said = one_line("; ".join(mark.titles) or review.summary, 400).rstrip(".") or "no reason was given"
    if review.verdict == "approved":
        return StepResult(outcome=Outcome.APPROVED, summary=f"Review {mark.round} approved the change.")
    if review.verdict == "blocked":
        why = one_line(review.summary, 400) or f"{said[0].upper()}{said[1:]}."
        return StepResult(outcome=Outcome.BLOCKED, summary=f"Review {mark.round} blocked the change. {why}")
    streak = [one for one in run.state.reviews[run.state.streak_from :] if one.step == step.name]
    if title := recurring(streak):
        notes.remember(run, layout.GOTCHAS, [f'Three reviews in a row raised "{title}".'])
        return StepResult(outcome=Outcome.BLOCKED, summary=f'Three reviews in a row raised "{title}".')
    if stalled(streak):
        return StepResult(
            outcome=Outcome.BLOCKED, summary=f"The same findings came back on unchanged code: {said}."
        )
    return StepResult(
        outcome=Outcome.CHANGES_REQUESTED, summary=f"Review {mark.round} requests changes: {said}."
    )


def _response(run: Run, _step: Step, answer: Response) -> StepResult:
    run.store.write_record(
        layout.response(run.state.side_flow.subject if run.state.side_flow else ""), answer
    )
    stance = {True: ", and is agreed to", False: ", and is declined", None: ""}
    kind = answer.kind.replace("_", " ") + stance[answer.agree if answer.kind == "change_request" else None]
    return StepResult(
        outcome=Outcome.DONE, summary=f"A comment is a {kind}. {one_line(answer.reply, 300)}".strip()
    )


def _reflection(run: Run, _step: Step, answer: Reflection) -> StepResult:
    run.store.write_record(REFLECTION, answer)
    return StepResult(
        outcome=Outcome.DONE,
        summary=f"{count(len(answer.lessons), 'lesson')}. {one_line(answer.summary, 400)}",
    )


_RECORDERS: dict[type[Answer], Callable[[Run, Step, Any], StepResult]] = {
    Assessment: _assessment,
    Spec: _spec,
    Critique: _critique,
    NoteAnswer: _memo,
    Plan: _plan,
    SpecAndPlan: _spec_and_plan,
    Review: _review,
    Verification: verify.conclude,
    Response: _response,
    Reflection: _reflection,
}
