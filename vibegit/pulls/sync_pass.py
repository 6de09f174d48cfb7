"""The work of one wake-up on one task: what comes next, and doing it while the task is held."""

from collections.abc import Callable
from functools import partial

from vibegit.engine.run import Run
from vibegit.errors import TaskHeld, VibeError
from vibegit.flow import due, lifecycle, merge_rules, pull_events
from vibegit.flow.due import Need
from vibegit.flow.events import PhaseReport
from vibegit.flow.state import RunState, Status
from vibegit.forges.records import Checks, Remark
from vibegit.pulls import comments, lessons, merge, respin, status
from vibegit.pulls.catch_up import catch_up
from vibegit.pulls.context import ForgeContext
from vibegit.pulls.snapshot import ForgeSnapshot
from vibegit.store.view import TaskView
from vibegit.tasks import reflect
from vibegit.tasks.respin import beginning
from vibegit.tasks.resume import continue_run, record_retry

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
                status.show_trouble(self._context, run, snapshot, error)
                raise
            snapshot = snapshot if run.lock.unpushed else catch_up(self._context, run)
        self.checks = snapshot.checks
        if run.lock.unpushed:
            status.show_trouble(self._context, run, snapshot, run.lock.unpushed)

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
            return partial(self._go_on, snapshot, need)
        if not self._side_flows_wait and reflect.is_due(context.project, view):
            return partial(self._look_back, snapshot)
        return self._next_for_respin(view, snapshot, unread=bool(unread))

    def _next_for_respin(self, view: TaskView, snapshot: ForgeSnapshot, *, unread: bool) -> Work | None:
        context, respins = self._context, view.state.respins
        if snapshot.pull and not snapshot.open_pull:
            return None
        if red := respin.red_checks(context, view, snapshot):
            return lambda run: respin.take_up_red(context, run, red)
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
        self._side_flows_wait = not lessons.look_back(self._context, run, snapshot, self.phases)

    def _go_on(self, snapshot: ForgeSnapshot, need: Need, run: Run) -> None:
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
