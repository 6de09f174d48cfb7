"""`vibe respin`: asks for changes to finished code, and starts the run that makes them."""

from vibegit.engine.run import Run
from vibegit.errors import VibeError
from vibegit.flow import respins
from vibegit.flow.commands import Command, Options
from vibegit.flow.definition import FlowKind
from vibegit.flow.lifecycle import Transition
from vibegit.flow.next_command import refuse_finished
from vibegit.project.project import Project
from vibegit.store.view import TaskView
from vibegit.tasks.apply import apply
from vibegit.tasks.lock import locked_run
from vibegit.tasks.report import Report
from vibegit.tasks.resume import save_and_continue


def respin(project: Project, view: TaskView, command: Command, options: Options) -> Report:
    """With a pull request this only asks, since its new comments are to be read first."""
    if view.state.merged:
        refuse_finished(view.id, view.state)
    with locked_run(project, view, options) as run:
        message = apply(run, command)
        if run.state.tracking:
            return save_and_continue(run, message, options.but(resume=False))
        if not run.state.respins.waiting:
            raise nothing_to_respin(view.id)
        start = beginning(run)
        run.stage(start)
        return save_and_continue(run, start.message, options)


def nothing_to_respin(task_id: str) -> VibeError:
    return VibeError(
        "No change waits for a respin.", f'Name one: vibe respin {task_id} -m "CHANGE"', code="no_change"
    )


def beginning(run: Run) -> Transition:
    """The respin's steps join the task's own flow, so that all of its checks and gates hold for the new code."""
    library = run.project.library
    source = library.flow_source("respin")
    first_step = library.load(source, FlowKind.RESPIN).steps[0].name
    library.remember(source)
    flow = run.flow_with_respin(source.blob)
    return respins.begin(
        run.state, run.store.code, flow, run.pipeline, first_step=first_step, flow_blob=source.blob
    )
