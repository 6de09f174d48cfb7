"""Finds the tasks that a wake-up is about, starts those that a label asks for, and syncs each."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from vibegit.errors import RemoteError, Stop, TaskHeld, VibeError
from vibegit.flow.due import is_listening, is_settled
from vibegit.forges.commands import commands
from vibegit.forges.errors import ForgeError
from vibegit.forges.escape import escape
from vibegit.forges.records import Issue, Label, Subject
from vibegit.pulls import issues
from vibegit.pulls.context import LABEL, ForgeContext
from vibegit.pulls.requests import label_key
from vibegit.pulls.sync import sync
from vibegit.store import layout
from vibegit.store.view import TaskView
from vibegit.tasks.report import Report, report_or_damage
from vibegit.tasks.start import IdInUse, NewTask

_FORK = "Nothing was done: vibe takes no commands on a pull request from a fork."


@dataclass
class SyncResult:
    reports: list[Report] = field(default_factory=list)
    errors: list[VibeError] = field(default_factory=list)
    """An error in one task does not stop the others."""
    held: bool = False
    """Another process had locked a task that there was work for."""

    def add(self, later: "SyncResult") -> None:
        """A later report on a task replaces the earlier one, and takes over its phases."""
        for report in later.reports:
            earlier = [old for old in self.reports if old.task_id == report.task_id]
            phases = tuple(phase for part in (*earlier, report) for phase in part.phases)
            self.reports = [*(old for old in self.reports if old not in earlier), report.but(phases=phases)]
        self.errors += later.errors
        self.held |= later.held


def handle_event(context: ForgeContext, subject: Subject) -> SyncResult:
    synced = SyncResult()
    for reports in _work_for(context, subject):
        if context.closing.is_set():
            break
        try:
            for report in reports:
                synced.reports.append(report)
        except Stop as stop:  # it came before the run began, so the task is as it was
            context.project.tell(str(stop))
        except TaskHeld as held:
            synced.held = True
            context.project.tell(f"{held.cause} It will do whatever is due.")
        except VibeError as error:
            synced.errors.append(error)
    return synced


def _work_for(context: ForgeContext, subject: Subject) -> list[Iterator[Report]]:
    """Each item does its work when it is iterated, so that it can fail alone."""
    if subject.issue is not None:
        return [_sync_issue(context, subject.issue)]
    if subject.pull is not None:
        return [_sync_pull(context, subject.pull)]
    if subject.branches is not None:
        return [_sync_branch(context, name) for name in subject.branches]
    if subject.task is not None:
        return [_sync_named(context, subject.task.removeprefix("vibe/"))]
    return _sweep(context)


def _sweep(context: ForgeContext) -> list[Iterator[Report]]:
    context.project.catalog.fetch()
    now, numbers = context.project.clock.now(), set(context.forge.labelled(LABEL))
    branches = []
    for view in context.project.catalog.views():
        report = report_or_damage(context.project, view)
        if not report.tracked or (is_settled(view.state) and not is_listening(view.state, now)):
            continue
        if report.issue is None:
            branches.append(_sync_branch(context, report.branch))
        else:
            numbers.add(report.issue)
    return [_sync_issue(context, number) for number in sorted(numbers)] + branches


def _sync_named(context: ForgeContext, name: str) -> Iterator[Report]:
    if view := _tracked(context, layout.branch(name)):
        yield sync(context, view.id)
        if view.task.origin:
            yield from _new_task(context, view.task.origin.number)
    elif name.isdecimal():
        yield from _sync_issue(context, int(name))
    else:
        raise VibeError(
            f"No task {name[:80]!r} has an issue or a pull request.", "Give its id or issue number."
        )


def _sync_issue(context: ForgeContext, number: int) -> Iterator[Report]:
    tasks = issues.tasks_of(context, number)
    for view in tasks:
        if view is tasks[-1] or not is_settled(view.state):
            yield sync(context, view.id)
    yield from _new_task(context, number)


def _new_task(context: ForgeContext, number: int) -> Iterator[Report]:
    issue = context.forge.issue(number)
    label = issues.new_label(context, issue)
    if label and (task_id := _queue(context, issue, label)):
        yield sync(context, task_id)


def _queue(context: ForgeContext, issue: Issue, label: Label) -> str | None:
    try:
        return issues.queue_issue(context, issue, label, NewTask())
    except IdInUse as error:  # another job queued it first, and may rely on this one to run it
        return error.task_id
    except (TaskHeld, RemoteError, ForgeError):
        raise
    except VibeError as error:
        body = f"**No task was started.**\n\n{escape(str(error))}"
        context.post(issue, f"refused/{label_key(label)}", body)
        if not isinstance(error, issues.UntrustedIssue):
            raise
        context.project.tell(f"#{issue.number} is refused. {error}")
        return None


def _sync_pull(context: ForgeContext, number: int) -> Iterator[Report]:
    pull = context.forge.pull(number)
    if not pull.from_fork:
        yield from _sync_branch(context, pull.branch)
        return
    context.project.tell(f"{pull.short} is refused: it comes from a fork.")
    remarks = context.forge.remarks(None, pull)
    if any(not said.own and commands(said.body) and context.is_writer(said.author) for said in remarks):
        context.post(pull, "refused/fork", _FORK)


def _sync_branch(context: ForgeContext, name: str) -> Iterator[Report]:
    if view := _tracked(context, name):
        yield sync(context, view.id)


def _tracked(context: ForgeContext, branch: str) -> TaskView | None:
    task_id = branch.removeprefix("vibe/")
    if task_id == branch or not layout.is_id(task_id):
        return None
    context.project.catalog.fetch(task_id)
    view = next((view for view in context.project.catalog.views(task_id) if view.id == task_id), None)
    return view if view and view.state.tracking else None
