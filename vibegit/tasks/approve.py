"""A person's decisions: approve, reject, answer and edit."""

from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator

from vibegit.engine import documents, notes
from vibegit.engine.answers import file_review
from vibegit.engine.run import Run
from vibegit.engine.steps import gate
from vibegit.errors import VibeError
from vibegit.flow.documents.review import Review, ReviewIssue
from vibegit.flow.events import EventKind
from vibegit.flow.gates import DIFF, ClosedGate, Decision, GateVerdict, how_to_read
from vibegit.flow.outcomes import Outcome, StepKind
from vibegit.flow.routing import StepResult, decide
from vibegit.flow.state import Status
from vibegit.models import Frozen
from vibegit.project.project import Project
from vibegit.store.view import TaskView
from vibegit.tasks.hold import Options, held_run, locate
from vibegit.tasks.report import Report, next_command, report
from vibegit.tasks.resume import continue_run, final_report, record, refuse_finished, with_options
from vibegit.text import encodable, one_line


class Ruling(Frozen):
    """A decision at a gate."""

    verdict: GateVerdict
    message: Annotated[str, AfterValidator(encodable)] = ""
    content: str | None = None
    """The id, or the start of the id, of what the person read. The ruling is refused for anything else."""
    by: str | None = None
    via: str = "cli"


class Outdated(VibeError):
    """The ruling is about content that no longer stands."""


def rule(project: Project, task: str, ruling: Ruling, options: Options) -> Report:
    if ruling.verdict is GateVerdict.REJECTED and not ruling.message.strip():
        raise VibeError("A rejection needs a reason, which goes to the agent.", 'Give it: -m "WHY"')
    known = project.catalog.tips()  # before the fetch: all that the person can have read here
    view = locate(project, task)
    if view.state.status is Status.DONE and _repeats(view, ruling):
        return report(project, view)
    if view.state.status is Status.DONE:
        refuse_finished(view.id, view.state)
    with held_run(project, view, options) as run:
        run.follow_base()
        documents.adopt_edits(run)
        taken_back = unused_approval(run) if ruling.verdict is GateVerdict.REJECTED else None
        if (closed := run.closed_gate() or taken_back) is None:
            return _nothing_waits(run, ruling, options)
        seen = [TaskView(project.repo, view.id, tip) for tip in known.get(view.id, ()) if tip]
        _refuse_unseen(run, closed, ruling, seen)
        return record(run, apply_ruling(run, closed, ruling), options)


def unused_approval(run: Run) -> ClosedGate | None:
    """The gate whose approval can still be taken back, since nothing has been built or merged on it."""
    view, state = run.store.view, run.state
    last = view.decisions[-1] if view.decisions else None
    if last is None or last.verdict is not GateVerdict.APPROVED:
        return None
    kinds = [
        one.kind for one in view.events() if one.kind in (EventKind.APPROVAL_GIVEN, EventKind.RUN_RESUMED)
    ]
    pending = state.wants_runner and kinds[-1:] == [EventKind.APPROVAL_GIVEN]
    unused = pending or (last.shown.shows == DIFF and state.tracked.merge_permission)
    if not unused or view.content_id(last.shown.shows, state.fork) != last.shown.content:
        return None
    gates = (one for one in run.flow.steps if one.kind is StepKind.GATE and one.gate == last.shown.gate)
    return next((ClosedGate(step, last.shown) for step in gates), None)


def apply_ruling(run: Run, closed: ClosedGate, ruling: Ruling) -> str:
    """Stages the decision and what follows from it. Returns the checkpoint's message."""
    name, by = closed.shown.gate, ruling.by or str(run.repo.identity)
    now = run.project.clock.now()
    run.store.add_decision(
        Decision(
            shown=closed.shown, verdict=ruling.verdict, by=by, at=now, via=ruling.via, message=ruling.message
        )
    )
    said = f"{by} {ruling.verdict} the {name} ({closed.shown.content[:12]}). {ruling.message}".strip()
    run.state = run.state.with_status(Status.WAITING, f"The {name} is {ruling.verdict}.").but(gate=None)
    run.state = run.state.tracking_with(merge_permission=None)
    if ruling.message.strip():
        run.state = run.state.noted(f"A person {ruling.verdict} the {name}", ruling.message, from_person=True)
    if ruling.verdict is GateVerdict.APPROVED:
        run.store.emit(EventKind.APPROVAL_GIVEN, said, phase=closed.shown.place)
        return f"approve: {said}"
    run.store.emit(EventKind.APPROVAL_REFUSED, said, phase=closed.shown.place)
    if closed.step.shows == DIFF:
        issue = ReviewIssue(title=one_line(ruling.message, 100), severity="high", detail=ruling.message)
        file_review(
            run, Review(verdict="changes_requested", summary=f"{by} rejected the merge.", issues=(issue,))
        )
        run.store.update(streak_from=len(run.state.reviews))
    run.state = decide(
        run.flow, run.state, closed.step, StepResult(outcome=Outcome.REJECTED, summary=said), run.pipeline
    )
    return f"reject: {said}"


def answer(project: Project, task: str, text: str, options: Options) -> Report:
    if not text.strip():
        raise VibeError("The answer is empty.", f'Give it: vibe answer {task} "TEXT"')
    view = locate(project, task)
    refuse_finished(view.id, view.state)
    with held_run(project, view, options) as run:
        if not run.state.questions:
            raise VibeError(
                f"Task {view.id} has no open question.", f"Next: {next_command(view.task, run.state)}"
            )
        return record(run, apply_answer(run, text), options)


def apply_answer(run: Run, text: str) -> str:
    """Stages the answer to the first open question. Returns the checkpoint's message."""
    question, *rest = run.state.questions
    source = f'A person answered the {question.role}, who asked "{one_line(question.text, 1_000)}"'
    run.state = run.state.but(questions=tuple(rest)).noted(source, text, from_person=True)
    run.state = run.state.with_status(
        Status.WAITING, notes.open_question(run) if rest else "It has its answer."
    )
    run.store.emit(EventKind.QUESTION_ANSWERED, text, role=question.role)
    return f"answer: {text}"


def edit(project: Project, task: str, name: str, change: Callable[[str], bytes]) -> Report:
    """`change` gets the document and returns the edited file. The task is not held while a person types."""
    if name not in documents.EDITABLE:
        raise VibeError(f"{name!r} cannot be edited.", f"Choose {' or '.join(documents.EDITABLE)}.")
    view, file = locate(project, task), f"{name}.md"
    if view.state.merged:
        refuse_finished(view.id, view.state)
    if not view.blob_id(file) and name not in view.state.documents:
        raise VibeError(f"Task {view.id} has no {name}.", f"See how it stands: vibe status {view.id}")
    text = documents.checked_edit(name, change(view.read(file)))
    if text == view.read(file):
        return report(project, view)
    with held_run(project, view, Options()) as run:
        if run.store.view.blob_id(file) != view.blob_id(file):
            raise VibeError(
                f"The {name} changed while you were editing it.", f"Again: vibe edit {view.id} {name}"
            )
        run.store.write(file, text)
        run.state = run.state.with_status(Status.WAITING, f"The {name} was edited.").but(gate=None)
        run.checkpoint(f"edit: {project.repo.identity.name} edited the {name}")
        documents.adopt_edits(run)
        if closed := run.closed_gate():
            waiting = gate.announce(run, closed.shown)
            run.state = run.state.with_status(Status.WAITING, waiting.summary)
            run.checkpoint(f"gate: {run.state.reason}")
        return final_report(run)


def _repeats(view: TaskView, ruling: Ruling) -> bool:
    last = view.decisions[-1] if view.decisions else None
    return bool(
        last and last.verdict is ruling.verdict and last.shown.content.startswith(ruling.content or "")
    )


def _nothing_waits(run: Run, ruling: Ruling, options: Options) -> Report:
    """Saying the same twice is harmless."""
    if not _repeats(run.store.view, ruling) or (
        ruling.verdict is GateVerdict.REJECTED and not run.state.wants_runner
    ):
        command = next_command(run.task, run.state)
        raise VibeError(
            f"Task {run.task.id} is {run.state.status}, and no gate is closed.", f"Next: {command}"
        )
    if (
        ruling.message.strip()
        and ruling.message != run.store.view.decisions[-1].message
        and run.state.wants_runner
    ):
        run.state = run.state.noted(
            f"A person, who {ruling.verdict} it, added", ruling.message, from_person=True
        )
        run.checkpoint(f"note: {ruling.message}")
    if options.resume and run.state.wants_runner:
        run.state = with_options(run.state, options)
        return continue_run(run, options.until)
    return final_report(run)


def _refuse_unseen(run: Run, closed: ClosedGate, ruling: Ruling, seen: list[TaskView]) -> None:
    """A ruling that names no content is taken to be about what this clone had before it fetched."""
    shown = closed.shown
    if ruling.content is not None:
        current = len(ruling.content) >= 4 and shown.content.startswith(ruling.content.casefold())
    else:
        waited = [view for view in seen if view.state.gate]
        current = not waited or any(
            view.content_id(shown.shows, run.state.fork) == shown.content for view in seen
        )
    if not current:
        raise Outdated(
            f"What waits has changed, and is now the {shown.gate} {shown.content[:12]}. Nothing was {ruling.verdict}.",
            f"Read it first: {how_to_read(run.task.id, shown)}",
        )
