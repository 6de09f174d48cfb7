"""Starts a task part of the way through a flow, from another task's earlier documents."""

from vibegit.errors import VibeError
from vibegit.flow import lifecycle, updates
from vibegit.flow.definition import Flow
from vibegit.flow.documents.plan import Plan
from vibegit.flow.outcomes import DOCUMENTS_OF, StepKind
from vibegit.flow.state import RunState
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.store.view import TaskView


def seeded(
    project: Project, other: TaskView, flow: Flow, stage: str, state: RunState
) -> tuple[RunState, dict[str, bytes]]:
    """The first state at `stage`, and the files to start with. Approvals stay with the other task."""
    first = flow.steps_of(stage)[0]
    roles = project.library.roles
    names = {
        name
        for step in flow.steps[: flow.index(first.name)]
        if step.role
        for name in DOCUMENTS_OF.get(roles[step.role].answer, (step.writes or step.name,))
    }
    wanted = (layout.PATTERNS, *(f"{name}.{ending}" for name in names for ending in ("md", "json")))
    files = {name: data for name in wanted if name not in layout.RECORDS and (data := other.data(name))}
    if first.kind is StepKind.BUILD and "plan.json" not in files:
        raise VibeError(f"Task {other.id} has no plan to build.", "Start earlier: --resume-stage plan")
    # The other task's ids, so that an edit that it never adopted is adopted here.
    for name, blob in other.state.documents.items():
        if f"{name}.md" in files:
            state = updates.with_document(state, name, blob)
    if "plan.json" in files:
        state = updates.with_plan(state, other.record("plan.json", Plan))
    return lifecycle.begun_at(state, first, other.state, flow, project.config.pipeline), files
