"""Sets a held run going. Starting and resuming end in the same call."""

from collections.abc import Sequence

from vibegit.engine.documents import adopt_edits
from vibegit.engine.preflight import preflight
from vibegit.engine.run import Run
from vibegit.engine.runner import PhaseReport, Runner
from vibegit.errors import AccessDenied, PushRefused, RemoteError, VibeError
from vibegit.flow.events import EventKind
from vibegit.flow.outcomes import StepKind
from vibegit.flow.routing import move
from vibegit.flow.schedule import reopened
from vibegit.flow.state import Limits, Pause, RunState, Status
from vibegit.tasks.hold import Options
from vibegit.tasks.report import Report, next_command, report


def with_options(state: RunState, options: Options) -> RunState:
    limits = Limits.model_validate(options, from_attributes=True).model_dump(exclude_none=True)
    state = state.noted("A person's note", options.note, from_person=True) if options.note.strip() else state
    return state.but(
        limits=state.limits.but(**limits),
        model=options.model or state.model,
        auto_merge=state.auto_merge or options.merge,
    )


def refuse_finished(task_id: str, state: RunState) -> None:
    if state.status is Status.DONE:
        raise VibeError(f"Task {task_id} is done.", "Start another with vibe run.")
    if state.status is Status.READY:
        raise VibeError(
            f"Task {task_id} is ready, with nothing left to run.",
            f"Land it: vibe merge {task_id}. To check it again: vibe restart {task_id} PHASE",
        )


def record(run: Run, message: str, options: Options) -> Report:
    """Saves what a person did before anything can go wrong with going on, and then goes on if asked to."""
    run.state = with_options(run.state, options)
    run.checkpoint(message)
    return continue_run(run, options.until) if options.resume else final_report(run)


def continue_run(run: Run, until: str | None = None) -> Report:
    if run.state.step not in (step.name for step in run.flow.steps):
        raise run.store.view.damaged(f"run.json names the step {run.state.step}, which its flow lacks")
    runner = Runner(run, until or run.state.until)
    run.store.update(until=until or run.state.until)
    run.follow_base()
    adopt_edits(run)
    if _still_waits(run):
        if run.state != run.store.view.state:
            run.checkpoint("note: nothing can go on yet")
        return final_report(run)
    begun = run.state.baseline is not None
    _reopen(run)
    checked = preflight(run.project, run.task, run.flow, run.state, run.lock.cancel_token)
    launch(
        run,
        checked,
        EventKind.RUN_RESUMED if begun else EventKind.RUN_STARTED,
        f"resume: at {run.state.phase}" if begun else f"start: {run.task.title}",
    )
    return final_report(run, runner.drive())


def launch(run: Run, checked: RunState, kind: EventKind, message: str) -> None:
    run.state = checked.with_status(Status.RUNNING)
    run.store.emit(kind, message.partition(": ")[2])
    run.checkpoint(message)


def final_report(run: Run, phases: Sequence[PhaseReport] = ()) -> Report:
    """Nothing is reported as it stands until the remote has it too."""
    task_id = run.task.id
    if (error := run.lock.unpushed) and run.state.pause is not Pause.OUTSIDE:
        where = f"Task {task_id} is {run.state.status} in this clone only."
        if isinstance(error, PushRefused | AccessDenied):
            raise type(error)(f"{error.cause} {where}", error.remedy)
        raise RemoteError(f"{error} {where}", f"When the remote is back, push it: vibe push {task_id}")
    return report(run.project, run.store.view, phases)


def needs(run: Run, status: Status, what: str) -> None:
    if run.state.status is not status:
        command = next_command(run.task, run.state)
        raise VibeError(
            f"Task {run.task.id} is {run.state.status}, so {what}.", f"Next: {command}" if command else ""
        )


def _still_waits(run: Run) -> bool:
    if run.state.status is not Status.WAITING:
        return False
    closed = run.closed_gate()
    return bool(run.state.questions) or (closed is not None and closed.shown == run.state.gate)


def _reopen(run: Run) -> None:
    """A run that merely broke off keeps its budgets, so that it ends as it would have."""
    state, flow = run.state, run.flow
    step = flow.step(state.step)
    if state.status is Status.BLOCKED:
        state = move(flow, state, step.recheck or step.name, run.pipeline)
        state = state.but(loops={}, streak_from=len(state.reviews))
    elif state.status is not Status.INTERRUPTED and state.pause is not Pause.OUTSIDE:
        state = state.but(
            loops={name: turns for name, turns in state.loops.items() if flow.loops[name].lasting}
        )
    if run.state.status in (Status.FAILED, Status.BLOCKED) and step.kind is StepKind.BUILD:
        state = state.but(subtasks=reopened(state.subtasks))
    run.state = state
