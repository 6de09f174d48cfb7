"""`vibe push`: puts a task on the remote as it is, and keeps it there from now on."""

from vibegit.flow.commands import Command, Options
from vibegit.project.project import Project
from vibegit.store.view import TaskView
from vibegit.tasks.lock import locked_run
from vibegit.tasks.report import Report
from vibegit.tasks.resume import final_report


def push(project: Project, view: TaskView, _command: Command, _options: Options) -> Report:
    with locked_run(project, view, Options(push=True)) as run:
        if not run.store.view.state.push:
            run.checkpoint("push: share the task")
        if run.lock.unpushed:
            raise run.lock.unpushed
        return final_report(run)
