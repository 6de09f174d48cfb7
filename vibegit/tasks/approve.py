"""`vibe approve` and `vibe reject`: a decision counts only for what the person has read."""

from vibegit.engine.documents import adopt_edits
from vibegit.engine.run import Run
from vibegit.errors import VibeError
from vibegit.flow import lifecycle
from vibegit.flow.commands import Command, Options, Verb
from vibegit.flow.gates import GateVerdict, how_to_read
from vibegit.flow.next_command import refuse_finished
from vibegit.flow.state import GateContent, Status
from vibegit.project.project import Project
from vibegit.store.view import TaskView
from vibegit.tasks.apply import apply, gate_for
from vibegit.tasks.lock import locked_run
from vibegit.tasks.report import Report, report
from vibegit.tasks.resume import continue_run, final_report, save_and_continue

_SHORTEST_ID = 4


class Outdated(VibeError):
    """The decision is about content that has changed since."""


def approve_or_reject(project: Project, view: TaskView, command: Command, options: Options) -> Report:
    if view.state.status is Status.DONE:
        if _repeats_last_decision(view, command):
            return report(project, view)
        refuse_finished(view.id, view.state)
    with locked_run(project, view, options) as run:
        run.follow_base()
        adopt_edits(run)
        if gate := gate_for(run, command):
            _refuse_unread(run, gate.shown, command)
        elif _is_harmless_repeat(run, command):
            return _repeat(run, command, options)
        return save_and_continue(run, apply(run, command), options)


def _repeats_last_decision(view: TaskView, command: Command) -> bool:
    if not view.decisions:
        return False
    last, content = view.decisions[-1], command.content or ""
    return last.verdict is GateVerdict.of(command.verb) and last.shown.content.startswith(content)


def _is_harmless_repeat(run: Run, command: Command) -> bool:
    """Once a rejection has been acted on, a second one must be about something else."""
    if command.verb is Verb.REJECT and not run.state.wants_runner:
        return False
    return _repeats_last_decision(run.store.view, command)


def _repeat(run: Run, command: Command, options: Options) -> Report:
    if not run.state.wants_runner:
        return final_report(run)
    last = run.store.view.decisions[-1]
    if command.text.strip() and command.text != last.message:
        run.state = run.state.with_persons_note(f"A person, who {last.verdict} it, added", command.text)
        run.checkpoint(f"note: {command.text}")
    if not options.resume:
        return final_report(run)
    run.state = lifecycle.with_options(run.state, options)
    return continue_run(run, options.until)


def _refuse_unread(run: Run, gate: GateContent, command: Command) -> None:
    cause = f"The {gate.subject} changed after you read it, and is now {gate.content[:12]}."
    if command.content is not None:
        if len(command.content) >= _SHORTEST_ID and gate.content.startswith(command.content.casefold()):
            return
    else:
        views = [TaskView(run.repo, run.task.id, commit) for commit in command.seen]
        seen_gates = [view.state.gate.gate for view in views if view.state.gate]
        seen_ids = (view.content_id(gate.shows, run.state.fork) for view in views)
        if not seen_gates or gate.content in seen_ids:
            return
        if gate.gate not in seen_gates:
            cause = f"The task has passed the {seen_gates[0]} gate, and now waits at the {gate.gate} gate."
    nothing = f"Nothing was {GateVerdict.of(command.verb)}."
    raise Outdated(f"{cause} {nothing}", f"Read it first: {how_to_read(run.task.id, gate)}")
