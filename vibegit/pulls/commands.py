"""Carries out one order on a held task, with the same operators as the command line."""

from collections.abc import Callable

from vibegit.engine.run import Run
from vibegit.errors import DamagedTask, RemoteError, RepositoryError, TaskHeld, VibeError
from vibegit.flow.gates import DIFF, ClosedGate, GateVerdict
from vibegit.flow.pull_state import ChangeRequest
from vibegit.flow.state import Status
from vibegit.forges.commands import Verb
from vibegit.forges.errors import ForgeError
from vibegit.pulls import messages
from vibegit.pulls.comments import placed, unread
from vibegit.pulls.context import ForgeContext
from vibegit.pulls.notices import noticed_at
from vibegit.pulls.posting import post
from vibegit.pulls.requests import ForgeRequest
from vibegit.pulls.snapshot import ForgeSnapshot
from vibegit.store.view import TaskView
from vibegit.tasks import approve, execute, respin
from vibegit.tasks.hold import Options
from vibegit.tasks.resume import refuse_finished, with_options
from vibegit.text import suggest

_NOT_THE_ORDERS_FAULT = (ForgeError, RemoteError, RepositoryError, DamagedTask, TaskHeld)
_HINT = "A vote alone changes nothing. Say in a comment what should change, or comment `/vibe respin CHANGE`."


def carry_out(context: ForgeContext, run: Run, snapshot: ForgeSnapshot, request: ForgeRequest) -> None:
    """The order's effect and the fact that it was heard are one checkpoint."""
    before, flow = run.state, run.flow
    try:
        message = _stage(context, run, snapshot, request)
    except _NOT_THE_ORDERS_FAULT:
        raise
    except VibeError as refusal:
        run.state, run.flow = before, flow
        if request.typed or (request.remark and before.gate):
            _reply(context, snapshot, request, messages.refusal(run.task.id, request.command.word, refusal))
        elif _is_bare_objection(run, snapshot, request):
            _reply(context, snapshot, request, _HINT)
        message = f"note: /vibe {request.command.word} by {request.by} did not apply"
    run.state = run.state.handling(request.key)
    run.checkpoint(message)


def _is_bare_objection(run: Run, snapshot: ForgeSnapshot, request: ForgeRequest) -> bool:
    """A vote against, from someone who has said nothing that could still lead to a change."""
    if request.command.verb is not Verb.REJECT or request.command.argument or run.state.respins.waiting:
        return False
    return not any(one.author == request.by for one in unread(run.store.view, snapshot))


def _stage(context: ForgeContext, run: Run, snapshot: ForgeSnapshot, request: ForgeRequest) -> str:
    verb = request.command.verb
    if verb is Verb.HISTORY:
        _reply(context, snapshot, request, messages.history(run.store.view))
        return f"note: {request.by} asked for the history"
    if verb is None or verb not in _STAGES:
        known = [*_STAGES, Verb.HISTORY]
        hint = "" if verb or not request.command.word else suggest(request.command.word, known)
        raise VibeError(
            "There is no such command here.", f"{hint} The commands are {', '.join(known)}.".strip()
        )
    if run.state.status is Status.DONE:
        refuse_finished(run.task.id, run.state)
    return _STAGES[verb](run, snapshot, request)


def _reply(context: ForgeContext, snapshot: ForgeSnapshot, request: ForgeRequest, body: str) -> None:
    post(context, snapshot.issue if request.is_on_issue else snapshot.pull, f"reply/{request.key}", body)


def _rule(run: Run, snapshot: ForgeSnapshot, request: ForgeRequest) -> str:
    if request.command.verb is Verb.REJECT:
        if request.command.argument and (approved := approve.unused_approval(run)):
            return approve.apply_ruling(run, approved, _ruling(request))
        merge_permission = run.state.tracked.merge_permission
        if approve.unused_approval(run) or (
            merge_permission and (request.typed or merge_permission.by_person)
        ):
            return execute.apply_cancel(run, request.by)  # there is no reason to send back, or no gate
    closed = run.closed_gate() if run.state.status is Status.WAITING and not run.state.questions else None
    if closed is None:
        raise VibeError(f"The task is {run.state.status}, and no gate waits.")
    if (
        closed.shown != run.state.gate
        or not _answers(run, snapshot, request)
        or not _saw(run, request, closed)
    ):
        raise VibeError(
            f"It was not given for the {closed.shown.gate} as that stands now.", "Read it, and say so again."
        )
    return approve.apply_ruling(run, closed, _ruling(request))


def _ruling(request: ForgeRequest) -> approve.Ruling:
    approves = request.command.verb is Verb.APPROVE
    if not approves and not request.command.argument:
        raise VibeError("A rejection needs a reason, which goes to the agent.", "Say: /vibe reject WHY")
    verdict = GateVerdict.APPROVED if approves else GateVerdict.REJECTED
    return approve.Ruling(verdict=verdict, message=request.command.argument, by=request.by, via=request.key)


def _answers(run: Run, snapshot: ForgeSnapshot, request: ForgeRequest) -> bool:
    asked = noticed_at(run.store.view, snapshot)
    return asked is not None and request.at > asked


def _saw(run: Run, request: ForgeRequest, closed: ClosedGate) -> bool:
    """A review can be sent from a page that was opened long ago. It names the commit that was on it."""
    commit = request.remark.commit if request.remark else None
    if commit is None:
        return True
    if closed.shown.shows != DIFF and run.state.tracked.shipped:
        return True  # after shipping, a new document is on no commit of the pull request
    if not run.repo.is_ancestor(commit, run.store.view.tip):
        return False
    seen = TaskView(run.repo, run.task.id, commit)
    fork = next(iter(run.repo.merge_bases(commit, run.state.fork)), run.state.fork)
    return seen.content_id(closed.shown.shows, fork) == closed.shown.content


def _answer(run: Run, snapshot: ForgeSnapshot, request: ForgeRequest) -> str:
    if not run.state.questions or not _answers(run, snapshot, request):
        raise VibeError("No question was open when it was said.")
    if not request.command.argument:
        raise VibeError("The answer is empty.", "Say: /vibe answer TEXT")
    return approve.apply_answer(run, request.command.argument)


def _accept(run: Run, snapshot: ForgeSnapshot, request: ForgeRequest) -> str:
    if run.state.status is not Status.BLOCKED or not _answers(run, snapshot, request):
        raise VibeError("The task was not blocked when it was said.")
    if not request.command.argument:
        raise VibeError("Overruling a block needs a reason.", "Say: /vibe accept WHY")
    return execute.apply_accept(run, request.command.argument, request.by)


def _resume(run: Run, _snapshot: ForgeSnapshot, request: ForgeRequest) -> str:
    refuse_finished(run.task.id, run.state)
    _note(run, request.command.argument)
    run.state = run.state.tracking_with(asked_to_resume=True)
    return f"resume: asked for by {request.by}"


def _requeue(run: Run, _snapshot: ForgeSnapshot, request: ForgeRequest) -> str:
    _note(run, request.command.argument)
    return execute.apply_requeue(run)


def _restart(run: Run, _snapshot: ForgeSnapshot, request: ForgeRequest) -> str:
    if not (words := request.command.argument.split(maxsplit=1)):
        raise VibeError("A restart needs a phase.", f"Choose one of {', '.join(run.flow.phases)}.")
    _note(run, "".join(words[1:]))
    return execute.apply_restart(run, words[0])


def _respin(run: Run, _snapshot: ForgeSnapshot, request: ForgeRequest) -> str:
    change = ChangeRequest.of(request.command.argument)
    return respin.ask(run, placed(change, request.remark) if request.remark else change, request.by)


def _note(run: Run, note: str) -> None:
    run.state = with_options(run.state, Options(note=note))


_STAGES: dict[Verb, Callable[[Run, ForgeSnapshot, ForgeRequest], str]] = {
    Verb.APPROVE: _rule,
    Verb.REJECT: _rule,
    Verb.ANSWER: _answer,
    Verb.ACCEPT: _accept,
    Verb.RESUME: _resume,
    Verb.REQUEUE: _requeue,
    Verb.RESPIN: _respin,
    Verb.RESTART: _restart,
    Verb.CANCEL: lambda run, _snapshot, request: execute.apply_cancel(run, request.by),
}
