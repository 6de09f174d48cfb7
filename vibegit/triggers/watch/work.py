"""One visit of the watcher to one task or issue."""

from vibegit.engine.run import Run
from vibegit.engine.runner import PhaseReport
from vibegit.errors import TaskHeld
from vibegit.flow import due
from vibegit.flow.state import Hindsight
from vibegit.forges.records import Subject
from vibegit.project.project import Project
from vibegit.pulls.context import open_desk
from vibegit.pulls.events import Woken, wake
from vibegit.store.cancel import Halt
from vibegit.store.view import TaskView
from vibegit.tasks import recover, reflect
from vibegit.tasks.hold import Options, held_run, locate
from vibegit.tasks.resume import conclude, go_on
from vibegit.triggers.watch.scan import Visit


def pay(project: Project, visit: Visit, closing: Halt, *, may_run: bool = True) -> Woken:
    if not visit.tracked and visit.task:
        return _without_forge(project, visit.task)
    with open_desk(project, Options(resume=may_run)) as desk:
        desk.closing, desk.sweeps = closing, True
        return wake(desk, Subject(task=visit.task, issue=visit.issue))


def _without_forge(project: Project, task_id: str) -> Woken:
    """It looks again first: another watcher may have done it all while the visit waited its turn."""
    view = locate(project, task_id)
    tips = project.catalog.tips_of(task_id)
    if not (tips.lack(view) or _has_work(project, view)):
        return Woken()
    try:
        with held_run(project, view, Options(push=tips.on_remote)) as run:
            return Woken(reports=[conclude(run, _work(run))])
    except TaskHeld:
        return Woken(held=True)


def _has_work(project: Project, view: TaskView) -> bool:
    return due.need(view.state, project.clock.now()) is not None or reflect.is_due(project, view)


def _work(run: Run) -> list[PhaseReport]:
    phases: list[PhaseReport] = []
    if (need := due.need(run.state, run.project.clock.now())) and recover.meet(run, need):
        run.store.update(hindsight=run.state.hindsight or Hindsight.IF_USEFUL)
        phases += go_on(run).phases
    if reflect.is_due(run.project, run.store.view) and not run.hold.halt.is_set():
        reflect.without_forge(run, phases)
    return phases
