"""Records one order, with the same operators as the command line. No agent runs here."""

import time
from collections.abc import Callable
from typing import NamedTuple

from vibegit.errors import TaskHeld, VibeError
from vibegit.flow.gates import GateVerdict
from vibegit.flow.state import Status
from vibegit.forges.commands import Verb
from vibegit.project.project import Project
from vibegit.store.view import TaskView
from vibegit.tasks import approve, execute
from vibegit.tasks.hold import Options, held_run, locate
from vibegit.tasks.report import Report
from vibegit.tasks.resume import needs, record, refuse_finished
from vibegit.telegram.records import Press, Text
from vibegit.text import suggest
from vibegit.triggers.telegram import messages
from vibegit.triggers.telegram.requests import ChatRequest
from vibegit.triggers.telegram.waits import Wait, wait_of

_RECORD = Options(resume=False)
_PAUSES_SECS = (0.5, 1, 3)


class ChatReply(NamedTuple):
    reply: Text
    changed: bool = False


def carry_out(project: Project, request: ChatRequest) -> ChatReply:
    try:
        return _patiently(project, request)
    except VibeError as error:
        return ChatReply(messages.refusal(project, request.task_id, error))


def _patiently(project: Project, request: ChatRequest) -> ChatReply:
    """A task that has stopped is held only for moments, as when its holder has just announced a gate."""
    for pause in _PAUSES_SECS:
        view = locate(project, request.task_id)
        try:
            return _obey(project, view, request)
        except TaskHeld:
            if view.state.status is Status.RUNNING:
                raise
        time.sleep(pause)
    return _obey(project, locate(project, request.task_id), request)


def _obey(project: Project, view: TaskView, request: ChatRequest) -> ChatReply:
    verb = request.command.verb
    if isinstance(request.said, Press) and verb is not Verb.APPROVE:
        _gate(view, request)
        return ChatReply(messages.why(project, view.id))
    if verb is Verb.HISTORY:
        return ChatReply(messages.history(project, view))
    if verb not in _OPERATORS:
        raise VibeError("There is no such command.", suggest(request.command.word, Verb))
    found = _OPERATORS[verb](project, view, request)
    return ChatReply(messages.about(project, view.id, f"recorded: {verb}.", found.reason), changed=True)


def _awaited(view: TaskView, request: ChatRequest) -> Wait:
    wait = wait_of(view)
    if wait is None or not request.answers(wait):
        raise VibeError("It was not given for what the task waits for now.", "Read its newest message first.")
    return wait


def _gate(view: TaskView, request: ChatRequest) -> Wait:
    state = view.state
    if state.status is not Status.WAITING or not state.gate or state.questions:
        raise VibeError(f"The task is {state.status}, and no gate waits.")
    return _awaited(view, request)


def _argument(request: ChatRequest, lack: str, name: str) -> str:
    if not request.command.argument:
        raise VibeError(lack, f"Say: /{request.command.word} {name}")
    return request.command.argument


def _rule(project: Project, view: TaskView, request: ChatRequest) -> Report:
    content, verdict, message = _gate(view, request).content, GateVerdict.APPROVED, request.command.argument
    if request.command.verb is Verb.REJECT:
        verdict, message = GateVerdict.REJECTED, _argument(request, "A rejection needs a reason.", "WHY")
    ruling = approve.Ruling(verdict=verdict, message=message, content=content, by=request.by, via=request.key)
    try:
        return approve.rule(project, view.id, ruling, _RECORD)
    except approve.Outdated as error:
        raise VibeError(error.cause, "If it is not shown here anew, say /resume.") from None


def _answer(project: Project, view: TaskView, request: ChatRequest) -> Report:
    if not view.state.questions:
        raise VibeError("No question is open.", "The commands are under /help.")
    text = _argument(request, "The answer is empty.", "TEXT")
    with held_run(project, view, _RECORD) as run:
        _awaited(run.store.view, request)
        return record(run, approve.apply_answer(run, text), _RECORD)


def _accept(project: Project, view: TaskView, request: ChatRequest) -> Report:
    why = _argument(request, "Overruling a block needs a reason.", "WHY")
    with held_run(project, view, _RECORD) as run:
        needs(run, Status.BLOCKED, "there is no block to accept")
        _awaited(run.store.view, request)
        return record(run, execute.apply_accept(run, why, request.by), _RECORD)


def _resume(project: Project, view: TaskView, request: ChatRequest) -> Report:
    """Going on is a watcher's work, and the queue is how a task gets to one."""
    refuse_finished(view.id, view.state)
    if view.state.status is Status.WAITING and view.state.questions:
        raise VibeError("The task waits for an answer.", "Say: /answer TEXT")
    return _requeue(project, view, request)


def _requeue(project: Project, view: TaskView, request: ChatRequest) -> Report:
    return execute.requeue(project, view.id, _RECORD.but(note=request.command.argument))


def _respin(project: Project, view: TaskView, request: ChatRequest) -> Report:
    return execute.respin(project, view.id, _RECORD.but(note=request.command.argument), request.by)


def _restart(project: Project, view: TaskView, request: ChatRequest) -> Report:
    phase, *note = _argument(request, "A restart needs a phase.", "PHASE").split(maxsplit=1)
    return execute.restart(project, view.id, phase, _RECORD.but(note="".join(note)))


def _cancel(project: Project, view: TaskView, request: ChatRequest) -> Report:
    return execute.cancel(project, view.id, request.by)


_OPERATORS: dict[Verb | None, Callable[[Project, TaskView, ChatRequest], Report]] = {
    Verb.APPROVE: _rule,
    Verb.REJECT: _rule,
    Verb.ANSWER: _answer,
    Verb.ACCEPT: _accept,
    Verb.RESUME: _resume,
    Verb.RESPIN: _respin,
    Verb.REQUEUE: _requeue,
    Verb.RESTART: _restart,
    Verb.CANCEL: _cancel,
}
