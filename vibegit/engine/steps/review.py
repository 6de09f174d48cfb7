"""Several reviewers at once. Their findings are merged, and the strictest verdict stands."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple

from vibegit.engine import answers, notes, saved_answers
from vibegit.engine.calls import AgentCall, Inconclusive, mishap
from vibegit.engine.run import Run
from vibegit.errors import AgentError, Stop, VibeError
from vibegit.flow.definition import Step
from vibegit.flow.documents.answer import Answer
from vibegit.flow.documents.answers import Asking
from vibegit.flow.documents.review import Review, combined
from vibegit.flow.outcomes import Outcome
from vibegit.flow.routing import Result
from vibegit.flow.tags import Tag
from vibegit.git.objects import Oid
from vibegit.git.pool import Use

_SECOND = "second-opinion"


class Seat(NamedTuple):
    name: str
    role: str
    model: str | None = None


def seats(run: Run, step: Step) -> list[Seat]:
    """Who reviews at this step. A second opinion that a tag drops is a flag."""
    roles = step.roles or (step.role or "",)
    taken = [Seat(role, role) for role in roles]
    if not step.second_opinion:
        return taken
    model = run.pipeline.second_opinion
    dropped = bool(model) and Tag.SMALL in run.traits
    run.state = run.state.flagged(_SECOND, "The tag small dropped the second opinion." if dropped else None)
    return [*taken, Seat(_SECOND, roles[0], model)] if model and not dropped else taken


def perform(run: Run, step: Step, panel: list[Seat]) -> Result:
    due = [seat for seat in panel if not saved_answers.kept(run, step, seat.name, Review)]
    calls = {seat: AgentCall(run, step, seat.role, label=seat.name, model=seat.model) for seat in due}
    troubles = []
    with ThreadPoolExecutor(run.pipeline.max_parallel_subtasks) as threads:
        asked = {threads.submit(_ask, run, calls[seat], run.store.view.tip): seat for seat in due}
        for future in as_completed(asked):
            seat, answer = asked[future], future.result()
            calls[seat].account()
            if isinstance(answer, Answer):
                _take(run, step, seat, answer)
            else:
                troubles.append(answer)
    for trouble in troubles:
        if not isinstance(trouble, AgentError):
            raise trouble
    if troubles:
        return mishap(troubles[0])
    if run.state.questions:
        return Result(outcome=Outcome.WAITING, summary=notes.open_question(run))
    reviews = {
        seat.name: review for seat in panel if (review := saved_answers.kept(run, step, seat.name, Review))
    }
    saved_answers.use_up(run)
    return answers.record(run, step, combined(reviews))


def _take(run: Run, step: Step, seat: Seat, answer: Answer) -> None:
    if isinstance(answer, Asking):
        notes.put_question(run, seat.role, answer)
    else:
        saved_answers.keep(run, step, seat.name, answer)
    run.checkpoint(
        f"{step.phase}: {seat.name} {'has a question' if isinstance(answer, Asking) else 'has reviewed'}"
    )


def _ask(run: Run, call: AgentCall, commit: Oid) -> Answer | VibeError | Stop:
    retries = run.pipeline.max_phase_retries
    while True:
        try:
            run.permit()
            with run.bench.desk(Use.WORK, commit, call.log, set_up=call.runs_commands) as desk:
                return call.answer(desk)
        except (VibeError, Stop) as error:
            if isinstance(error, Inconclusive) or not isinstance(error, AgentError) or not retries:
                return error
        retries -= 1
