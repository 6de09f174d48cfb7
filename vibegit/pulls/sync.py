"""The one function that brings a task and its forge in line, whatever woke it."""

from collections.abc import Callable
from functools import partial

from vibegit.engine.run import Run
from vibegit.errors import RemoteError, TaskHeld, VibeError
from vibegit.flow import due, lifecycle, merge_rules, pull_events
from vibegit.flow.commands import Verb
from vibegit.flow.due import Need
from vibegit.flow.events import PhaseReport
from vibegit.flow.state import RunState, Status
from vibegit.forges.errors import ForgeError, PullsForbidden
from vibegit.forges.escape import escape_line
from vibegit.forges.records import Checks, CheckState, Remark
from vibegit.pulls import comments, lessons, merge, messages, respin, status
from vibegit.pulls.commands import carry_out
from vibegit.pulls.context import ForgeContext, ForgeSnapshot, read_snapshot
from vibegit.pulls.merge import withdraw_early_approvals
from vibegit.pulls.pull_request import propose
from vibegit.pulls.requests import pending_requests
from vibegit.pulls.respin import report_result
from vibegit.store.view import TaskView
from vibegit.tasks import reflect
from vibegit.tasks.cancel import signal_holder
from vibegit.tasks.lock import locked_run
from vibegit.tasks.report import Report, report
from vibegit.tasks.respin import beginning
from vibegit.tasks.resume import continue_run, record_retry


def sync(context: ForgeContext, task_id: str, *, resume: bool = False) -> Report:
    """Does all that is outstanding, and can be called any number of times. `resume` asks it to go on too.

    With nothing to do it takes no lease and writes nothing. Raises `TaskHeld` if the work is another's.
    """
    turn = SyncPass(context, resume)
    view, snapshot = _look(context, task_id)
    due = (
        resume
        or not status.is_shown(context, view, snapshot)
        or merge.is_permitted(view)
        or _differs_from_remote(context, view)
    )
    while (requests := pending_requests(context, view, snapshot)) or due or turn.has_work(view, snapshot):
        try:
            with locked_run(context.project, view, context.options) as run:
                turn.take(run)
        except TaskHeld:
            cancellers = [request.by for request in requests if request.command.verb is Verb.CANCEL]
            if cancellers or merge.ending(view, snapshot.pull):
                signal_holder(
                    context.project, task_id, cancellers[0] if cancellers else "the end of its pull request"
                )
            raise
        if run.lock.unpushed:
            raise RemoteError(
                str(run.lock.unpushed), f"Task {task_id} is {run.state.status} in this clone only."
            )
        # A job that came while this one held the task has left, and counts on this second look.
        view, snapshot = _look(context, task_id)
        due = merge.is_permitted(view) and snapshot.checks != turn.checks
    found, pull = report(context.project, view, turn.phases), snapshot.pull
    found = found.but(pull=pull.number, pull_url=pull.url) if pull else found
    # A forge that refuses a merge whose checks have passed may say yes later, with no event.
    refused = merge.is_permitted(view) and snapshot.checks.state is CheckState.PASSED
    return found.but(settled=status.is_shown(context, view, snapshot) and not refused)


def _differs_from_remote(context: ForgeContext, view: TaskView) -> bool:
    tips, shipped = context.project.catalog.tips_of(view.id), view.state.tracked.shipped
    pushed_to = bool(shipped) and tips.remote_branch not in (None, shipped)
    return tips.lack(view) or (pushed_to and view.state.status is not Status.DONE)


def _look(context: ForgeContext, task_id: str) -> tuple[TaskView, ForgeSnapshot]:
    catalog = context.project.catalog
    catalog.fetch(task_id.partition("-")[0])  # with the other tasks of its issue
    view = catalog.newest(task_id, catalog.tips_of(task_id))
    return view, read_snapshot(context, view)


Work = Callable[[Run], object]


class SyncPass:
    def __init__(self, context: ForgeContext, resume: bool) -> None:
        self.phases: list[PhaseReport] = []
        self.checks: Checks | None = None
        """As they stood when it last caught up."""
        self._context = context
        self._resume = resume
        self._has_run = False
        self._side_flows_wait = False

    def has_work(self, view: TaskView, snapshot: ForgeSnapshot) -> bool:
        return merge.ending(view, snapshot.pull) is not None or self._next(view, snapshot) is not None

    def take(self, run: Run) -> None:
        snapshot, begun = catch_up(self._context, run), False
        while not run.lock.unpushed and (work := self._next(run.store.view, snapshot)):
            if begun and run.lock.cancel_token.is_set():
                break  # a halt is for good, so what was asked for since needs a new hold
            begun = True
            try:
                work(run)
            except TaskHeld:
                raise
            except VibeError as error:
                status.show_error(self._context, run, snapshot, error)
                raise
            snapshot = snapshot if run.lock.unpushed else catch_up(self._context, run)
        self.checks = snapshot.checks
        if run.lock.unpushed:
            status.show_error(self._context, run, snapshot, run.lock.unpushed)

    def _next(self, view: TaskView, snapshot: ForgeSnapshot) -> Work | None:
        """Comments come first: what is agreed there belongs in whatever runs next."""
        context, state = self._context, view.state
        if not context.may_run:
            return None
        unread = comments.unanswered(context, view, snapshot)
        if unread and not self._side_flows_wait and not context.why_side_flows_wait(state):
            begun = (one for one in unread if state.side_flow and one.id == state.side_flow.subject)
            return partial(self._respond, snapshot, next(begun, unread[0]))
        if need := self._need(state, snapshot):
            return partial(self._continue, snapshot, need)
        if not self._side_flows_wait and reflect.is_due(context.project, view):
            return partial(self._look_back, snapshot)
        return self._next_for_respin(view, snapshot, unread=bool(unread))

    def _next_for_respin(self, view: TaskView, snapshot: ForgeSnapshot, *, unread: bool) -> Work | None:
        context, respins = self._context, view.state.respins
        if snapshot.pull and not snapshot.open_pull:
            return None
        if red := respin.red_checks(context, view, snapshot):
            return lambda run: respin.request_fixes(context, run, red)
        # A comment that could not be read yet restarts the wait like any other.
        if due.respin_is_due(view.state, context.project.clock.now()) and (respins.asked or not unread):
            return lambda run: run.save(beginning(run))
        if respins.asked and not respins.waiting and not unread:
            return lambda run: respin.drop_request(context, run, snapshot)
        return None

    def _need(self, state: RunState, snapshot: ForgeSnapshot) -> Need | None:
        if self._resume and state.status is not Status.DONE:
            return Need.RUN
        need = due.need(state, self._context.project.clock.now())
        if need is Need.REQUEUE and (
            not self._context.sweeps or (snapshot.issue and not snapshot.issue.open)
        ):
            return None
        # What stops by itself under this wake-up is the next one's to take up.
        asked = state.wants_runner or state.tracked.asked_to_resume
        return need if asked or not self._has_run else None

    def _respond(self, snapshot: ForgeSnapshot, remark: Remark, run: Run) -> None:
        self._side_flows_wait = not comments.respond(self._context, run, snapshot, remark, self.phases)

    def _look_back(self, snapshot: ForgeSnapshot, run: Run) -> None:
        self._side_flows_wait = not lessons.reflect_and_propose(self._context, run, snapshot, self.phases)

    def _continue(self, snapshot: ForgeSnapshot, need: Need, run: Run) -> None:
        context = self._context
        if self._resume:
            run.state = lifecycle.with_options(run.state, context.options)
        run.state = pull_events.resumed(run.state)
        self._resume, self._has_run = False, True
        if not record_retry(run, need):
            return
        if run.state.status is Status.READY:
            run.state = merge_rules.at_merge_step(run.state, run.flow)
        with status.following(context, run, snapshot):
            self.phases += continue_run(run, context.options.until).phases


def catch_up(context: ForgeContext, run: Run) -> ForgeSnapshot:
    snapshot = read_snapshot(context, run.store.view)
    merge.record_ending(run, snapshot.pull)
    if run.state.status is not Status.DONE:
        run.follow_base()
        _note_pushes(run)
    for request in pending_requests(context, run.store.view, snapshot):
        carry_out(context, run, snapshot, request)
    return snapshot if run.lock.unpushed else _act_on_forge(context, run, snapshot)


def _act_on_forge(context: ForgeContext, run: Run, snapshot: ForgeSnapshot) -> ForgeSnapshot:
    """What fails is left for the next wake-up, and never fails the run."""
    notes: list[str] = []
    settled = True
    try:
        # First, so that there is no moment at which the pull request is ready and such an approval counts.
        standing = withdraw_early_approvals(context, run.store.view, snapshot)
        notes += map(messages.early_approval, standing)
        if pull := propose(context, run, snapshot, notes):
            snapshot = snapshot.but(pull=pull)
            report_result(context, run, pull)
            if not standing:
                snapshot = snapshot.but(pull=merge.merge_if_permitted(context, run, snapshot, pull, notes))
    except PullsForbidden as refusal:
        notes += messages.pulls_forbidden(refusal)
    except ForgeError as error:
        context.project.tell(f"The pull request is not up to date. {error}")
        notes.append(f"The pull request is not up to date. {escape_line(str(error), 500)}")
        settled = False
    status.show(context, run, snapshot, notes, settled=settled)
    return snapshot


def _note_pushes(run: Run) -> None:
    """A person's commits are merged in by now. What waits at a gate, or to merge, may have changed with them."""
    gate = run.closed_gate() if run.state.status is Status.WAITING and run.state.gate else None
    state = pull_events.pushed_to(run.state, run.store.publisher.head, gate.shown if gate else None)
    if state != run.state:
        run.state = state
        run.checkpoint("sync: a person pushed to the branch")
