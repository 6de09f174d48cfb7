"""What the steps and the store record in a run's state as the work goes on."""

from datetime import datetime

from vibegit.flow.documents.plan import Plan
from vibegit.flow.documents.review import Review, report_name
from vibegit.flow.profiles import NEEDS, Profile, ProfileSource
from vibegit.flow.schedule import carried_over
from vibegit.flow.state import Question, ReviewRecord, RunState, SubtaskState, Validation
from vibegit.text import one_line
from vibegit.usage import Usage


def with_next_event(state: RunState) -> RunState:
    return state.but(seq=state.seq + 1)


def at_checkpoint(state: RunState, now: datetime, code: str) -> RunState:
    return state.but(updated_at=now, code=code)


def with_spend(state: RunState, usage: Usage, seconds: float) -> RunState:
    return state.but(usage=usage, seconds=seconds)


def with_fork(state: RunState, commit: str) -> RunState:
    return state.but(fork=commit)


def with_baseline(state: RunState, baseline: Validation) -> RunState:
    return state.but(baseline=baseline)


def with_profile(
    state: RunState, profile: Profile, source: ProfileSource, needs: tuple[str, ...]
) -> RunState:
    others = tuple(trait for trait in state.traits if trait not in NEEDS)
    return state.but(profile=profile, profile_source=source, traits=others + needs)


def with_document(state: RunState, name: str, blob: str) -> RunState:
    return state.but(documents=state.documents | {name: blob})


def with_plan(state: RunState, plan: Plan) -> RunState:
    return state.but(subtasks=carried_over(plan, state.subtasks))


def with_subtasks(state: RunState, subtasks: tuple[SubtaskState, ...]) -> RunState:
    return state.but(subtasks=subtasks)


def with_question(state: RunState, question: Question) -> RunState:
    return state.but(questions=(*state.questions, question))


def with_saved_answer(state: RunState, file: str, context: str) -> RunState:
    return state.but(saved_answers=state.saved_answers | {file: context})


def without_saved_answers(state: RunState) -> RunState:
    return state.but(saved_answers={})


def with_validation(state: RunState, validation: Validation, digest: str) -> RunState:
    passed = state.passed if validation.failures else (*state.passed, digest)
    return state.but(validation=validation, passed=passed)


def with_review(state: RunState, review: Review, code: str, step: str = "") -> RunState:
    titles = tuple(one_line(issue.title) for issue in review.issues)
    record = ReviewRecord(
        step=step, round=len(state.reviews) + 1, verdict=review.verdict, titles=titles, tree=code
    )
    findings = None if review.verdict == "approved" else f"{report_name(record.round)}.md"
    return state.but(reviews=(*state.reviews, record), findings=findings)


def with_findings(state: RunState, file: str | None) -> RunState:
    return state.but(findings=file)


def without_merge_permission(state: RunState) -> RunState:
    return state.tracking_with(merge_permission=None)
