"""The work of one wake-up on one task: what comes next, and doing it while the task is held."""

from collections.abc import Callable
from functools import partial

from vibegit.engine.run import Run
from vibegit.engine.runner import PhaseReport
from vibegit.errors import TaskHeld, VibeError
from vibegit.flow import due
from vibegit.flow.due import Need
from vibegit.flow.outcomes import StepKind
from vibegit.flow.state import RunState, Status
from vibegit.forges.records import Checks, Remark
from vibegit.pulls import comments, lessons, merge, respin, status
from vibegit.pulls.catch_up import catch_up
from vibegit.pulls.context import Desk
from vibegit.pulls.snapshot import Scene
from vibegit.store.view import TaskView
from vibegit.tasks import recover, reflect
from vibegit.tasks.respin import begin, is_due
from vibegit.tasks.resume import go_on, with_options
from vibegit.tasks.side_flow import hindrance

Chore = Callable[[Run], object]


class Turn:
    def __init__(self, desk: Desk, resume: bool) -> None:
        self.phases: list[PhaseReport] = []
        self.checks: Checks | None = None
        """As they stood when it last caught up."""
        self._desk = desk
        self._resume = resume
        self._has_run = False
        self._errands_wait = False

    def has_work(self, view: TaskView, scene: Scene) -> bool:
        return merge.ending(view, scene.pull) is not None or self._next(view, scene) is not None

    def take(self, run: Run) -> None:
        scene, begun = catch_up(self._desk, run), False
        while not run.hold.unpushed and (chore := self._next(run.store.view, scene)):
            if begun and run.hold.halt.is_set():
                break  # a halt is for good, so what was asked for since needs a new hold
            begun = True
            try:
                chore(run)
            except TaskHeld:
                raise
            except VibeError as error:
                status.show_trouble(self._desk, run, scene, error)
                raise
            scene = scene if run.hold.unpushed else catch_up(self._desk, run)
        self.checks = scene.checks
        if run.hold.unpushed:
            status.show_trouble(self._desk, run, scene, run.hold.unpushed)

    def _next(self, view: TaskView, scene: Scene) -> Chore | None:
        """Comments come first: what is agreed there belongs in whatever runs next."""
        desk, state = self._desk, view.state
        if not desk.may_run:
            return None
        unread = comments.unanswered(desk, view, scene)
        if unread and not self._errands_wait and not hindrance(desk.project, state):
            begun = (one for one in unread if state.errand and one.id == state.errand.subject)
            return partial(self._respond, scene, next(begun, unread[0]))
        if need := self._need(state, scene):
            return partial(self._go_on, scene, need)
        if not self._errands_wait and reflect.is_due(desk.project, view):
            return partial(self._look_back, scene)
        return self._next_for_respin(view, scene, unread=bool(unread))

    def _next_for_respin(self, view: TaskView, scene: Scene, *, unread: bool) -> Chore | None:
        desk, respins = self._desk, view.state.respins
        if scene.pull and not scene.open_pull:
            return None
        if red := respin.red_checks(desk, view, scene):
            return lambda run: respin.take_up_red(desk, run, red)
        # A comment that could not be read yet restarts the wait like any other.
        if is_due(view.state, desk.project.clock.now()) and (respins.asked or not unread):
            return lambda run: run.checkpoint(begin(run))
        if respins.asked and not respins.waiting and not unread:
            return lambda run: respin.drop_request(desk, run, scene)
        return None

    def _need(self, state: RunState, scene: Scene) -> Need | None:
        if self._resume and state.status is not Status.DONE:
            return Need.RUN
        need = due.need(state, self._desk.project.clock.now())
        if need is Need.REQUEUE and (not self._desk.sweeps or (scene.issue and not scene.issue.open)):
            return None
        # What stops by itself under this wake-up is the next one's to take up.
        asked = state.wants_runner or state.tracked.asked_to_resume
        return need if asked or not self._has_run else None

    def _respond(self, scene: Scene, remark: Remark, run: Run) -> None:
        self._errands_wait = not comments.respond(self._desk, run, scene, remark, self.phases)

    def _look_back(self, scene: Scene, run: Run) -> None:
        self._errands_wait = not lessons.look_back(self._desk, run, scene, self.phases)

    def _go_on(self, scene: Scene, need: Need, run: Run) -> None:
        desk = self._desk
        state = with_options(run.state, desk.options) if self._resume else run.state
        run.state = state.tracking_with(asked_to_resume=False)
        self._resume, self._has_run = False, True
        if not recover.meet(run, need):
            return
        if run.state.status is Status.READY:
            if (step := run.flow.first(StepKind.MERGE)) is None:
                run.checkpoint("note: nothing is left to run")
                return
            run.store.update(step=step.name, phase=step.phase)
        with status.following(desk, run, scene):
            self.phases += go_on(run, desk.options.until).phases
