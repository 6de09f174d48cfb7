"""Looks back on a task that has ended, and offers its lessons for the project's memory."""

from vibegit.engine.run import Run
from vibegit.engine.runner import PhaseReport
from vibegit.errors import RemoteError
from vibegit.flow.documents import markdown
from vibegit.flow.documents.follow_ups import REFLECTION, Reflection
from vibegit.flow.events import EventKind
from vibegit.flow.outcomes import Outcome
from vibegit.flow.state import ReflectionStatus, Status
from vibegit.git.objects import Oid
from vibegit.project.base_branch import find_base
from vibegit.project.project import Project
from vibegit.store.view import TaskView
from vibegit.tasks.side_flow import run_side_flow, why_blocked
from vibegit.text import one_line

MOST_LESSONS = 5

_CHATTER = (EventKind.AGENT_USAGE, EventKind.PHASE_STARTED, EventKind.SUBTASK_STARTED)
_SETBACKS = (Outcome.RED, Outcome.CHANGES_REQUESTED, Outcome.FAILED, Outcome.BLOCKED)


def is_due(project: Project, view: TaskView) -> bool:
    state = view.state
    if not project.config.pipeline.reflect:
        return False
    if state.reflection is ReflectionStatus.WRITTEN:
        return True
    watched = (
        state.reflection is ReflectionStatus.IF_USEFUL and state.status is Status.DONE and _had_setbacks(view)
    )
    return (watched or state.reflection is ReflectionStatus.DUE) and not why_blocked(project, state)


def reflect(run: Run, given: dict[str, str], phases: list[PhaseReport]) -> bool:
    """Writes `reflection.json`, unless that is done. False if it has to wait."""
    if run.state.reflection is ReflectionStatus.WRITTEN:
        return True
    events = (one for one in run.store.view.events() if one.kind not in _CHATTER)
    story = "\n".join(f"{one.phase}, {one.outcome or one.kind}: {one.message}" for one in events)
    side_flow = run_side_flow(run, "reflect", run.state.status, {"events": story, **given}, phases)
    if not side_flow.is_over:
        return False
    run.store.update(side_flow=None, reflection=ReflectionStatus.WRITTEN)
    if side_flow.status is not Status.READY:
        run.store.warn(f"There is no reflection. {side_flow.reason}")
    run.checkpoint("reflect: the reflection is over")
    return True


def lessons_of(view: TaskView) -> list[str]:
    found = view.record(REFLECTION, Reflection).lessons if view.blob_id(REFLECTION) else ()
    return [one_line(lesson, 500) for lesson in found[:MOST_LESSONS]]


def branch_for(task_id: str) -> str:
    return f"vibe-brain/{task_id}"


def title_for(view: TaskView) -> str:
    return f"[brain] Lessons from: {view.task.title}"


def offer(run: Run, base: str) -> None:
    """Puts the lessons on a branch off `base`, which only a person merges. One that is there is left alone."""
    repo, remote, name = run.repo, run.lock.remote, branch_for(run.task.id)
    if remote.fetch_branch(name) if remote else repo.ref(f"refs/heads/{name}"):
        return
    found = find_base(repo, remote, base, fetch=remote is not None)
    commit = _commit(run, found.remote or found.tip)
    if remote is None:
        repo.swap(f"refs/heads/{name}", None, commit)
    elif not run.lock.send({f"refs/heads/{name}": commit}):
        raise RemoteError(f"The remote refused {name}.")


def close(run: Run, where: str) -> None:
    said = f"Its lessons wait for a person on {where}." if where else "It has no lessons to offer."
    run.store.update(reflection=ReflectionStatus.OVER)
    run.store.emit(EventKind.LESSONS_OFFERED, said, phase="reflect")
    run.project.tell(said)
    run.checkpoint(f"reflect: {said}")


def without_forge(run: Run, phases: list[PhaseReport]) -> None:
    if not reflect(run, {}, phases):
        return
    if lessons := lessons_of(run.store.view):
        remote = run.lock.remote
        offer(run, (remote.default_branch() if remote else None) or run.task.base)
    close(run, f"the branch {branch_for(run.task.id)}, to read and merge with git" if lessons else "")


def _commit(run: Run, parent: Oid) -> Oid:
    """A file for each task, so that no two of these branches conflict."""
    view, objects = run.store.view, run.repo.objects
    text = f"# {markdown.inline(view.task.title)}\n\n{markdown.bullets(lessons_of(view)).rstrip()}\n"
    tree = objects.edit(parent, {f".vibe/memory/task-{view.id}.md": objects.write(text.encode())})
    return run.repo.commit(tree, [parent], f"{title_for(view)}\n")


def _had_setbacks(view: TaskView) -> bool:
    kinds = (EventKind.RETRY, EventKind.APPROVAL_REFUSED)
    return any(one.kind in kinds or one.outcome in _SETBACKS for one in view.events())
