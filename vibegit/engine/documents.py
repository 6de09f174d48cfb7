"""Saves the spec and the plan, and takes up a person's edits of them."""

from collections.abc import Callable
from typing import TypeVar

from pydantic import ValidationError

from vibegit import tomlfile
from vibegit.engine.run import Run
from vibegit.errors import VibeError
from vibegit.flow.definition import Step
from vibegit.flow.documents import plan_markdown
from vibegit.flow.documents.plan import Plan
from vibegit.flow.documents.spec import Spec
from vibegit.flow.events import EventKind
from vibegit.flow.outcomes import AnswerKind, StepKind
from vibegit.flow.routing import move
from vibegit.flow.schedule import carried_over
from vibegit.flow.state import RunState, Status, SubtaskState
from vibegit.models import explain

D = TypeVar("D", Spec, Plan)

EDITABLE = ("spec", "plan")


def save_spec(run: Run, spec: Spec) -> None:
    _derive(run, "spec", run.store.write("spec.md", spec.render()), spec)


def save_plan(run: Run, plan: Plan) -> None:
    _derive_plan(run, run.store.write("plan.md", plan_markdown.render(plan)), plan)


def checked_edit(name: str, data: bytes) -> str:
    """The text of an edited document, if it can be used."""
    if name == "spec":
        _parse(name, data, Spec.parse)
    else:
        _parse(name, data, plan_markdown.parse)
    return tomlfile.decode(data, f"{name}.md")


def adopt_edits(run: Run) -> None:
    """Derives the JSON of each edited document again, and goes back as far as the edit reaches."""
    view, before = run.store.view, run.state
    blobs = {name: view.blob_id(f"{name}.md") for name in EDITABLE}
    edited = {name: blob for name, blob in blobs.items() if blob != before.documents.get(name)}
    if not edited:
        return
    try:
        if "spec" in edited:
            _derive(run, "spec", edited["spec"] or "", _parse("spec", view.data("spec.md"), Spec.parse))
        if "plan" in edited:
            _derive_plan(run, edited["plan"] or "", _parse("plan", view.data("plan.md"), plan_markdown.parse))
    except VibeError as error:
        run.state = before
        raise VibeError(error.cause, f"Correct it with vibe edit {run.task.id} spec or plan.") from None
    names = " and the ".join(edited)
    run.store.emit(EventKind.DOCUMENT_EDITED, f"A person edited the {names}.")
    run.state = run.state.noted("A person", f"I edited the {names}. Go by the new text.", from_person=True)
    if target := _step_after_edit(run, before, plan_edited="plan" in edited):
        state = run.state.but(merge_despite=None)  # a person's word to merge was for the code as it was
        if state.status is Status.READY:
            state = state.with_status(Status.WAITING, f"The {names} was edited, so there is more to build.")
        run.state = move(run.flow, state, target, run.pipeline)
    run.checkpoint(f"edit: take up the edited {names}")


def _step_after_edit(run: Run, before: RunState, *, plan_edited: bool) -> str | None:
    flow, planners = run.flow, _planners(run)
    position = flow.index(before.step)
    passed = [step for step in planners if flow.index(step.name) < position]
    if not plan_edited:
        return passed[0].name if passed else None
    if any(step.name == before.step for step in planners):
        return flow.after(flow.step(before.step))
    if _work(run.state.subtasks) == _work(before.subtasks):
        return None
    if passed:
        return flow.after(passed[-1])  # no planner may write over the edit
    build = flow.first(StepKind.BUILD)
    return build.name if build and flow.index(build.name) < position else None


def _work(subtasks: tuple[SubtaskState, ...]) -> list[str]:
    return [subtask.fingerprint for subtask in subtasks]


def _planners(run: Run) -> list[Step]:
    """The steps of this run's main line that write a plan."""
    roles = run.project.library.roles
    return [
        step
        for step in run.flow.steps
        if step.role
        and roles[step.role].answer in (AnswerKind.PLAN, AnswerKind.SPEC_AND_PLAN)
        and not step.detour
        and step.applies(run.traits)
    ]


def _parse(name: str, data: bytes | None, parse: Callable[[str], D]) -> D:
    try:
        return parse(tomlfile.decode(data or b"", f"{name}.md"))
    except ValidationError as error:
        raise VibeError(f"The edited {name}.md cannot be used: {explain(error)}.") from None


def _derive(run: Run, name: str, blob: str, record: Spec | Plan) -> None:
    run.store.write_record(f"{name}.json", record)
    run.store.update(documents=run.state.documents | {name: blob})


def _derive_plan(run: Run, blob: str, plan: Plan) -> None:
    _derive(run, "plan", blob, plan)
    run.store.update(subtasks=carried_over(plan, run.state.subtasks))
