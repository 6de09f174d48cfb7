"""Several reviewers at once. Their findings are merged, and the strictest verdict stands."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple

from vibegit.engine import answers, notes, saved_answers
from vibegit.engine.calls import AgentCall, Inconclusive, error_result
from vibegit.engine.run import Run
from vibegit.errors import AgentError, Stop, VibeError
from vibegit.flow.definition import Step
from vibegit.flow.documents.answer import Answer
from vibegit.flow.documents.answers import AgentQuestion
from vibegit.flow.documents.review import Review, combined
from vibegit.flow.outcomes import Outcome
from vibegit.flow.routing import StepResult
from vibegit.flow.state import Flag
from vibegit.flow.tags import Tag
from vibegit.git.objects import Oid
from vibegit.git.pool import Use

_SECOND = "second-opinion"


class Reviewer(NamedTuple):
    name: str
    role: str
    model: str | None = None


def reviewers(run: Run, step: Step) -> list[Reviewer]:
    """Who reviews at this step. A second opinion that a tag drops is a flag."""
    roles = step.roles or (step.role or "",)
    taken = [Reviewer(role, role) for role in roles]
    if not step.second_opinion:
        return taken
    model = run.pipeline.second_opinion
    dropped = bool(model) and Tag.SMALL in run.traits
    run.state = run.state.flagged(
        Flag.SECOND_OPINION, "The tag small dropped the second opinion." if dropped else None
    )
    return [*taken, Reviewer(_SECOND, roles[0], model)] if model and not dropped else taken


def perform(run: Run, step: Step, panel: list[Reviewer]) -> StepResult:
    due = [reviewer for reviewer in panel if not saved_answers.kept(run, step, reviewer.name, Review)]
    calls = {
        reviewer: AgentCall(run, step, reviewer.role, label=reviewer.name, model=reviewer.model)
        for reviewer in due
    }
    troubles = []
    with ThreadPoolExecutor(run.pipeline.max_parallel_subtasks) as threads:
        asked = {threads.submit(_ask, run, calls[reviewer], run.store.view.tip): reviewer for reviewer in due}
        for future in as_completed(asked):
            reviewer, answer = asked[future], future.result()
            calls[reviewer].account()
            if isinstance(answer, Answer):
                _take(run, step, reviewer, answer)
            else:
                troubles.append(answer)
    for trouble in troubles:
        if not isinstance(trouble, AgentError):
            raise trouble
    if troubles:
        return error_result(troubles[0])
    if run.state.questions:
        return StepResult(outcome=Outcome.WAITING, summary=notes.open_question(run))
    reviews = {
        reviewer.name: review
        for reviewer in panel
        if (review := saved_answers.kept(run, step, reviewer.name, Review))
    }
    saved_answers.use_up(run)
    return answers.record(run, step, combined(reviews))


def _take(run: Run, step: Step, reviewer: Reviewer, answer: Answer) -> None:
    if isinstance(answer, AgentQuestion):
        notes.put_question(run, reviewer.role, answer)
    else:
        saved_answers.keep(run, step, reviewer.name, answer)
    run.checkpoint(
        f"{step.phase}: {reviewer.name} {'has a question' if isinstance(answer, AgentQuestion) else 'has reviewed'}"
    )


def _ask(run: Run, call: AgentCall, commit: Oid) -> Answer | VibeError | Stop:
    retries = run.pipeline.max_phase_retries
    while True:
        try:
            run.permit()
            with run.workspaces.open(Use.WORK, commit, call.log, set_up=call.runs_commands) as workspace:
                return call.answer(workspace)
        except (VibeError, Stop) as error:
            if isinstance(error, Inconclusive) or not isinstance(error, AgentError) or not retries:
                return error
        retries -= 1
