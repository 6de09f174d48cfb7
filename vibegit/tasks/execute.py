"""An operator's commands: resume, restart, requeue, respin, reflect, accept, merge, cancel and push."""

import time

from vibegit.config import MergeStrategy
from vibegit.engine.documents import adopt_edits
from vibegit.engine.run import Run
from vibegit.engine.runner import PhaseReport
from vibegit.engine.validation import digest
from vibegit.errors import TaskHeld, VibeError
from vibegit.flow.definition import FlowKind
from vibegit.flow.events import EventKind
from vibegit.flow.outcomes import StepKind
from vibegit.flow.pull_state import ChangeRequest
from vibegit.flow.routing import traits
from vibegit.flow.schedule import reopened
from vibegit.flow.state import ReflectionStatus, RunState, Status, SubtaskState
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.store.lease import Lease
from vibegit.store.local_lock import LocalLock
from vibegit.store.view import TaskView
from vibegit.tasks.hold import Options, held_run, locate
from vibegit.tasks.reflect import without_forge
from vibegit.tasks.report import Report, report
from vibegit.tasks.respin import ask, begin
from vibegit.tasks.resume import continue_run, final_report, needs, record, refuse_finished, with_options
from vibegit.tasks.side_flow import why_blocked
from vibegit.tasks.start import new_run_id
from vibegit.text import encodable

_CANCEL_WAIT_SECS = 10


def resume(project: Project, task: str, options: Options) -> Report:
    return resume_view(project, locate(project, task), options)


def resume_view(project: Project, view: TaskView, options: Options) -> Report:
    refuse_finished(view.id, view.state)
    with held_run(project, view, options) as run:
        refuse_finished(view.id, run.state)
        run.state = with_options(run.state, options)
        return continue_run(run, options.until)


def restart(project: Project, task: str, phase: str, options: Options) -> Report:
    """A new run from `phase`, on the branch as it stands, with the flow as it is today."""
    with held_run(project, _unmerged(project, task), options) as run:
        return record(run, apply_restart(run, phase), options)


def apply_restart(run: Run, phase: str) -> str:
    """Like each `apply_`, it stages the change on a held run, and returns the checkpoint's message."""
    project = run.project
    before = run.state
    source = project.library.flow_source(before.flow)
    project.library.remember(source)
    run.flow = flow = project.library.load(source, FlowKind.TASK)
    step = flow.steps_of(phase)[0]
    position = flow.index(step.name)
    build = flow.first(StepKind.BUILD)
    if build and position <= flow.index(build.name):
        fresh = (SubtaskState(title=one.title, fingerprint=one.fingerprint) for one in before.subtasks)
        run.store.update(subtasks=tuple(fresh))
    if build and step.phase == build.phase and not before.subtasks:
        raise VibeError(f"Task {run.task.id} has no plan to build.", f"Next: vibe restart {run.task.id} plan")
    _flag_jump(run, position)
    unmade = (
        *before.respins.building,
        *before.respins.waiting,
    )  # a respin that was under way is wanted still
    due_at = before.respins.due_at or (project.clock.now() if unmade else None)
    run.state = run.state.respins_with(building=(), flow_blob=None, waiting=unmade, due_at=due_at)
    run.store.update(
        run_id=new_run_id(project), flow_blob=source.blob, step=step.name, questions=(), until=None
    )
    run.queue_at(step.name, f"A new run starts at {step.phase}.")
    return f"restart: at {step.phase}"


def requeue(project: Project, task: str, options: Options) -> Report:
    """Like resume, with every retry budget fresh, and failed subtasks back even if the run went on."""
    with held_run(project, _unmerged(project, task), options) as run:
        return record(run, apply_requeue(run), options)


def apply_requeue(run: Run) -> str:
    step, build = run.flow.step(run.state.step), run.flow.first(StepKind.BUILD)
    target = step.recheck if step.recheck and run.state.status is Status.BLOCKED else step.name
    if build and any(one.status.lost for one in run.state.subtasks):
        target = min(target, build.name, key=run.flow.index)
    else:
        refuse_finished(run.task.id, run.state)
    subtasks = (one if one.status.succeeded else one.but(attempts=0) for one in reopened(run.state.subtasks))
    run.store.update(subtasks=tuple(subtasks))
    run.queue_at(target, "Queued again, with fresh retry budgets.")
    return "requeue: with fresh retry budgets"


def respin(project: Project, task: str, options: Options, by: str = "") -> Report:
    """`options.note` is a change to make. Where a forge has comments to be read first, this only asks."""
    with held_run(project, _unmerged(project, task), options) as run:
        message = ask(run, ChangeRequest.of(options.note), by or project.repo.identity.name)
        if run.state.tracking:
            return record(run, message, options.but(note="", resume=False))
        if not run.state.respins.waiting:
            raise VibeError(
                "No change waits for a respin.", f'Name one: vibe respin {run.task.id} -m "CHANGE"'
            )
        return record(run, begin(run), options.but(note=""))


def reflect(project: Project, task: str) -> Report:
    """For a task that has no pull request."""
    with held_run(project, locate(project, task), Options()) as run:
        needs(run, Status.DONE, "it is too early to look back")
        if run.state.reflection is ReflectionStatus.OVER:
            return final_report(run)
        phases: list[PhaseReport] = []
        if not why_blocked(project, run.state):
            without_forge(run, phases)
        if run.store.view.state.reflection is not ReflectionStatus.OVER:
            why = why_blocked(project, run.state) or "It was stopped."
            raise VibeError(f"There is no reflection yet. {why}", f"Later: vibe reflect {run.task.id}")
        return final_report(run, phases)


def accept(project: Project, task: str, why: str, options: Options) -> Report:
    if not why.strip():
        raise VibeError("Overruling a block needs a reason.", 'Give it: -m "WHY"')
    with held_run(project, _unmerged(project, task), options) as run:
        message = apply_accept(run, why, project.repo.identity.name)
        return record(run, message, options.but(resume=options.resume and not run.state.status.finished))


def apply_accept(run: Run, why: str, by: str) -> str:
    needs(run, Status.BLOCKED, "there is no block to accept")
    state, step = run.state, run.flow.step(run.state.step)
    text = f"{by} accepted a block at {step.phase} ({state.reason}) because: {encodable(why)}"
    if state.validation and state.validation.failures:
        state = state.but(accepted=(*state.accepted, digest(run.workspaces, state.validation.tree)))
    state = state.flagged(f"accepted {step.name}", text).noted("A person", text, from_person=True)
    run.state = state.but(findings=None)
    run.store.emit(EventKind.BLOCK_ACCEPTED, text)
    onward = step.recheck if step.detour and step.recheck else run.flow.after(step)
    if step.kind is StepKind.BUILD:
        run.state = run.state.flagged("subtasks", "The build was cut short, so subtasks are missing.")
    run.queue_at(onward, "The block was accepted.")
    return f"accept: {why}"


def merge(project: Project, task: str, options: Options) -> Report:
    view = locate(project, task)
    if view.state.merge_despite is not None and view.state.status in (Status.PAUSED, Status.INTERRUPTED):
        return resume_view(project, view, options)  # an earlier `vibe merge` broke off
    if view.state.status is not Status.READY:
        return report(project, view)
    with held_run(project, view, options) as run:
        if run.state.status is not Status.READY:
            return final_report(run)
        if (step := run.flow.first(StepKind.MERGE)) is None:
            raise VibeError(
                f"The flow {run.state.flow} has no merge step.", "Its result is on the task's branch."
            )
        others = tuple(trait for trait in run.state.traits if trait != MergeStrategy.ASSISTED)
        run.store.update(step=step.name, phase=step.phase, traits=others)
        if options.resolve:
            if not run.flow.can_resolve_conflicts:
                raise VibeError(
                    f"The flow {run.state.flow} has no step that resolves a conflict.",
                    f"Merge {run.task.base} into {layout.branch(run.task.id)} yourself.",
                )
            run.store.update(traits=(*others, MergeStrategy.ASSISTED))
        adopt_edits(run)
        if run.state.status is not Status.READY:
            return final_report(run)
        run.store.update(merge_despite=tuple(view.state.flags.values()))  # not those that taking hold raised
        return continue_run(run)


def cancel(project: Project, task: str, by: str = "") -> Report:
    by = by or project.repo.identity.name
    if layout.is_id(task) and (lock := LocalLock(project.repo, task)).is_held:
        lock.request_cancel(by)  # before the fetch below, which can stall as the run's own push has
    view = locate(project, task)
    _refuse_to_cancel(view.id, view.state)
    lock = LocalLock(project.repo, view.id)
    if lock.is_held:
        lock.request_cancel(by)
        deadline = time.monotonic() + _CANCEL_WAIT_SECS
        while lock.is_held and time.monotonic() < deadline:
            time.sleep(0.05)
    try:
        with held_run(project, project.catalog.find(view.id), Options()) as run:
            _refuse_to_cancel(view.id, run.state)
            if run.state.status is not Status.CANCELLED:
                run.checkpoint(apply_cancel(run, by))
            return final_report(run)
    except TaskHeld:
        lease = Lease(project.repo, project.remote, view.id, project.clock) if project.remote else None
        if not lock.is_held and not (lease and lease.request_cancel(by)):
            raise
        return report(project, view).but(reason="Its holder was asked to stop, and will when it next looks.")


def apply_cancel(run: Run, by: str) -> str:
    _refuse_to_cancel(run.task.id, run.state)
    run.state = run.state.with_status(Status.CANCELLED, f"Cancelled by {by}.").called_off()
    run.store.emit(EventKind.RUN_STOPPED, run.state.reason, outcome=Status.CANCELLED)
    return f"cancel: {run.state.reason}"


def push(project: Project, task: str) -> Report:
    """Puts the task on the remote as it stands, and keeps it there from now on."""
    with held_run(project, locate(project, task), Options(push=True)) as run:
        if not run.store.view.state.push:
            run.checkpoint("push: share the task")
        if run.lock.unpushed:
            raise run.lock.unpushed
        return final_report(run)


def _unmerged(project: Project, task: str) -> TaskView:
    view = locate(project, task)
    if view.state.merged:
        refuse_finished(view.id, view.state)
    return view


def _refuse_to_cancel(task_id: str, state: RunState) -> None:
    """A ready task with a pull request still answers, respins and may merge."""
    if state.status is Status.DONE or (state.status is Status.READY and not state.tracking):
        raise VibeError(f"Task {task_id} is {state.status}, so there is nothing to cancel.")


def _flag_jump(run: Run, position: int) -> None:
    """A build or a check that a restart jumps over was never passed. Each flag falls if its step passes later."""
    steps, state = run.flow.steps, run.state
    reached = next((index for index, step in enumerate(steps) if step.name == state.step), 0)
    if steps[reached].detour:
        reached = run.flow.index(steps[reached].recheck or state.step)
    for step in steps[reached:position] if not steps[position].detour else ():
        checks = step.kind in (StepKind.BUILD, StepKind.COMMANDS) or step.recheck
        if checks and not step.detour and step.applies(traits(state, run.pipeline)):
            run.state = run.state.step_flagged(step.name, f"A restart skipped {step.phase}.")
