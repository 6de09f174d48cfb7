"""The same from a person's checkout: `--issue`, and keeping the forge in step with what is typed there."""

from contextlib import ExitStack

from vibegit.errors import ConfigError, VibeError
from vibegit.project.project import Project
from vibegit.pulls import issues
from vibegit.pulls.context import open_forge
from vibegit.pulls.requests import is_over
from vibegit.pulls.snapshot import read_snapshot
from vibegit.pulls.sync import sync
from vibegit.store.view import TaskView
from vibegit.tasks import execute
from vibegit.tasks.hold import Options
from vibegit.tasks.report import Report
from vibegit.tasks.resume import refuse_finished
from vibegit.tasks.start import NewTask, start


def run_tracked(project: Project, request: NewTask) -> Report:
    """The forge is asked first, so that a missing token costs nothing."""
    with open_forge(project, Options(resume=request.resume, until=request.until)) as context:
        if request.issue is None:
            context.forge.default_branch()
            return start(project, request)
        if request.text or request.id:
            raise VibeError(
                "With --issue, the issue is the task, and its number is the id.", "Give no TEXT or --id."
            )
        issue = context.forge.issue(request.issue)
        if not issue.open:
            raise VibeError(f"Issue #{issue.number} is closed.", "Reopen it first.")
        if tasks := [view for view in issues.tasks_of(context, issue.number) if not is_over(view)]:
            raise VibeError(
                f"Issue #{issue.number} has a task under way.", f"Next: vibe resume {tasks[-1].id}"
            )
        return sync(context, issues.take_in(context, issue, None, request))


def resume(project: Project, view: TaskView, options: Options) -> Report:
    """Hears first what was said on the task's issue and pull request."""
    refuse_finished(view.id, view.state)
    with ExitStack() as stack:
        try:
            context = stack.enter_context(open_forge(project, options))
        except ConfigError:  # `follow` says so
            return execute.resume_view(project, view, options)
        return sync(context, view.id, resume=True)


def respin(project: Project, view: TaskView, options: Options) -> Report:
    """Has the pull request's new comments read first."""
    with open_forge(project, options.but(note="")) as context:
        execute.respin(project, view.id, options)
        report = sync(context, view.id)
    respins = project.catalog.find(view.id).state.respins
    if respins.count == view.state.respins.count and not respins.asked:
        raise VibeError(
            "No agreed change waits for a respin.", f'Name one: vibe respin {view.id} -m "CHANGE"'
        )
    return report


def reflect(project: Project, view: TaskView) -> Report:
    with open_forge(project, Options()) as context:
        if read_snapshot(context, view).open_pull or not is_over(view):
            raise VibeError("It is too early to look back.", "Merge or close the task's pull request first.")
        return sync(context, view.id)


def follow(project: Project, report: Report) -> Report:
    """Shows on the forge what a command did, and merges if it gave leave to. No agent runs."""
    try:
        with open_forge(project, Options(resume=False)) as context:
            return sync(context, report.task_id).but(phases=report.phases)
    except VibeError as error:
        project.tell(f"The issue and the pull request were not brought up to date. {error}")
        return report
