"""Carries out one order on a held task, with the same operators as the command line."""

from collections.abc import Callable

from vibegit.engine.run import Run
from vibegit.errors import DamagedTask, RemoteError, RepositoryError, TaskHeld, VibeError
from vibegit.flow.gates import DIFF, Closed, Verdict
from vibegit.flow.respins import Wish
from vibegit.flow.state import Status
from vibegit.forges.commands import Verb
from vibegit.forges.errors import ForgeError
from vibegit.pulls import messages
from vibegit.pulls.comments import placed, unread
from vibegit.pulls.context import Desk
from vibegit.pulls.notices import noticed_at
from vibegit.pulls.posting import post
from vibegit.pulls.requests import Order
from vibegit.pulls.snapshot import Scene
from vibegit.store.view import TaskView
from vibegit.tasks import commands, gates, respin
from vibegit.tasks.hold import Options
from vibegit.tasks.resume import refuse_finished, with_options
from vibegit.text import suggest

_NOT_THE_ORDERS_FAULT = (ForgeError, RemoteError, RepositoryError, DamagedTask, TaskHeld)
_HINT = "A vote alone changes nothing. Say in a comment what should change, or comment `/vibe respin CHANGE`."


def obey(desk: Desk, run: Run, scene: Scene, order: Order) -> None:
    """The order's effect and the fact that it was heard are one checkpoint."""
    before, flow = run.state, run.flow
    try:
        message = _stage(desk, run, scene, order)
    except _NOT_THE_ORDERS_FAULT:
        raise
    except VibeError as refusal:
        run.state, run.flow = before, flow
        if order.typed or (order.remark and before.gate):
            _reply(desk, scene, order, messages.refusal(run.task.id, order.command.word, refusal))
        elif _is_bare_objection(run, scene, order):
            _reply(desk, scene, order, _HINT)
        message = f"note: /vibe {order.command.word} by {order.by} did not apply"
    run.state = run.state.hearing(order.key)
    run.checkpoint(message)


def _is_bare_objection(run: Run, scene: Scene, order: Order) -> bool:
    """A vote against, from someone who has said nothing that could still lead to a change."""
    if order.command.verb is not Verb.REJECT or order.command.argument or run.state.respins.waiting:
        return False
    return not any(one.author == order.by for one in unread(run.store.view, scene))


def _stage(desk: Desk, run: Run, scene: Scene, order: Order) -> str:
    verb = order.command.verb
    if verb is Verb.HISTORY:
        _reply(desk, scene, order, messages.history(run.store.view))
        return f"note: {order.by} asked for the history"
    if verb is None or verb not in _STAGES:
        known = [*_STAGES, Verb.HISTORY]
        hint = "" if verb or not order.command.word else suggest(order.command.word, known)
        raise VibeError(
            "There is no such command here.", f"{hint} The commands are {', '.join(known)}.".strip()
        )
    if run.state.status is Status.DONE:
        refuse_finished(run.task.id, run.state)
    return _STAGES[verb](run, scene, order)


def _reply(desk: Desk, scene: Scene, order: Order, body: str) -> None:
    post(desk, scene.issue if order.is_on_issue else scene.pull, f"reply/{order.key}", body)


def _rule(run: Run, scene: Scene, order: Order) -> str:
    if order.command.verb is Verb.REJECT:
        if order.command.argument and (approved := gates.unused_approval(run)):
            return gates.apply_ruling(run, approved, _ruling(order))
        clearance = run.state.tracked.clearance
        if gates.unused_approval(run) or (clearance and (order.typed or clearance.by_person)):
            return commands.apply_cancel(run, order.by)  # there is no reason to send back, or no gate
    closed = run.closed_gate() if run.state.status is Status.WAITING and not run.state.questions else None
    if closed is None:
        raise VibeError(f"The task is {run.state.status}, and no gate waits.")
    if closed.shown != run.state.gate or not _answers(run, scene, order) or not _saw(run, order, closed):
        raise VibeError(
            f"It was not given for the {closed.shown.gate} as that stands now.", "Read it, and say so again."
        )
    return gates.apply_ruling(run, closed, _ruling(order))


def _ruling(order: Order) -> gates.Ruling:
    approves = order.command.verb is Verb.APPROVE
    if not approves and not order.command.argument:
        raise VibeError("A rejection needs a reason, which goes to the agent.", "Say: /vibe reject WHY")
    verdict = Verdict.APPROVED if approves else Verdict.REJECTED
    return gates.Ruling(verdict=verdict, message=order.command.argument, by=order.by, via=order.key)


def _answers(run: Run, scene: Scene, order: Order) -> bool:
    asked = noticed_at(run.store.view, scene)
    return asked is not None and order.at > asked


def _saw(run: Run, order: Order, closed: Closed) -> bool:
    """A review can be sent from a page that was opened long ago. It names the commit that was on it."""
    commit = order.remark.commit if order.remark else None
    if commit is None:
        return True
    if closed.shown.shows != DIFF and run.state.tracked.shipped:
        return True  # after shipping, a new document is on no commit of the pull request
    if not run.repo.is_ancestor(commit, run.store.view.tip):
        return False
    seen = TaskView(run.repo, run.task.id, commit)
    fork = next(iter(run.repo.merge_bases(commit, run.state.fork)), run.state.fork)
    return seen.content_id(closed.shown.shows, fork) == closed.shown.content


def _answer(run: Run, scene: Scene, order: Order) -> str:
    if not run.state.questions or not _answers(run, scene, order):
        raise VibeError("No question was open when it was said.")
    if not order.command.argument:
        raise VibeError("The answer is empty.", "Say: /vibe answer TEXT")
    return gates.apply_answer(run, order.command.argument)


def _accept(run: Run, scene: Scene, order: Order) -> str:
    if run.state.status is not Status.BLOCKED or not _answers(run, scene, order):
        raise VibeError("The task was not blocked when it was said.")
    if not order.command.argument:
        raise VibeError("Overruling a block needs a reason.", "Say: /vibe accept WHY")
    return commands.apply_accept(run, order.command.argument, order.by)


def _resume(run: Run, _scene: Scene, order: Order) -> str:
    refuse_finished(run.task.id, run.state)
    _note(run, order.command.argument)
    run.state = run.state.tracking_with(asked_to_resume=True)
    return f"resume: asked for by {order.by}"


def _requeue(run: Run, _scene: Scene, order: Order) -> str:
    _note(run, order.command.argument)
    return commands.apply_requeue(run)


def _restart(run: Run, _scene: Scene, order: Order) -> str:
    if not (words := order.command.argument.split(maxsplit=1)):
        raise VibeError("A restart needs a phase.", f"Choose one of {', '.join(run.flow.phases)}.")
    _note(run, "".join(words[1:]))
    return commands.apply_restart(run, words[0])


def _respin(run: Run, _scene: Scene, order: Order) -> str:
    wish = Wish.of(order.command.argument)
    return respin.ask(run, placed(wish, order.remark) if order.remark else wish, order.by)


def _note(run: Run, note: str) -> None:
    run.state = with_options(run.state, Options(note=note))


_STAGES: dict[Verb, Callable[[Run, Scene, Order], str]] = {
    Verb.APPROVE: _rule,
    Verb.REJECT: _rule,
    Verb.ANSWER: _answer,
    Verb.ACCEPT: _accept,
    Verb.RESUME: _resume,
    Verb.REQUEUE: _requeue,
    Verb.RESPIN: _respin,
    Verb.RESTART: _restart,
    Verb.CANCEL: lambda run, _scene, order: commands.apply_cancel(run, order.by),
}
