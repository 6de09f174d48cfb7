"""Sends a command to the forge's side of vibegit if its task has an issue or a pull request.

The rest of that side is imported only then, since most commands never need it.
"""

from vibegit.project.project import Project
from vibegit.tasks import execute
from vibegit.tasks.hold import Options, locate
from vibegit.tasks.report import Report
from vibegit.tasks.start import NewTask, start


def run(project: Project, request: NewTask) -> Report:
    if request.issue is None and not request.pr:
        return start(project, request)
    from vibegit.pulls import local

    return local.run_tracked(project, request)


def resume(project: Project, task: str, options: Options) -> Report:
    view = locate(project, task)
    if view.state.tracking is None:
        return execute.resume_view(project, view, options)
    from vibegit.pulls import local

    return local.resume(project, view, options)


def respin(project: Project, task: str, options: Options) -> Report:
    view = locate(project, task)
    if view.state.tracking is None or not options.resume:
        return execute.respin(project, task, options)
    from vibegit.pulls import local

    return local.respin(project, view, options)


def reflect(project: Project, task: str) -> Report:
    view = locate(project, task)
    if view.state.tracking is None:
        return execute.reflect(project, task)
    from vibegit.pulls import local

    return local.reflect(project, view)


def follow(project: Project, report: Report) -> Report:
    if not report.tracked or report.pull:  # a report that names its pull request comes from there
        return report
    from vibegit.pulls import local

    return local.follow(project, report)
