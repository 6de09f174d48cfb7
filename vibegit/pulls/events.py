"""Finds the tasks that a wake-up is about, starts those that a label asks for, and reconciles each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

from vibegit.errors import RemoteError, Stop, TaskHeld, VibeError
from vibegit.flow.due import is_settled
from vibegit.flow.state import RunState, Status
from vibegit.forges.commands import commands
from vibegit.forges.errors import ForgeError
from vibegit.forges.escape import inert
from vibegit.forges.records import Issue, Label, PullRequest, Subject
from vibegit.pulls import issues
from vibegit.pulls.context import LABEL, Desk
from vibegit.pulls.posting import post
from vibegit.pulls.requests import label_key
from vibegit.pulls.sync import reconcile
from vibegit.store import layout
from vibegit.store.view import TaskView
from vibegit.tasks.report import Report, report_or_damage
from vibegit.tasks.start import IdInUse, Request

_FORK = "Nothing was done: vibe takes no commands on a pull request from a fork."
_LISTENING = timedelta(days=7)


@dataclass
class Woken:
    reports: list[Report] = field(default_factory=list)
    errors: list[VibeError] = field(default_factory=list)
    """One task's trouble does not keep the others waiting."""
    held: bool = False
    """Someone else had a task that there was work for."""

    def add(self, later: "Woken") -> None:
        """A later report on a task replaces the earlier one, and takes over its phases."""
        for report in later.reports:
            earlier = [one for one in self.reports if one.task_id == report.task_id]
            phases = tuple(phase for one in (*earlier, report) for phase in one.phases)
            self.reports = [*(one for one in self.reports if one not in earlier), report.but(phases=phases)]
        self.errors += later.errors
        self.held |= later.held


def wake(desk: Desk, subject: Subject) -> Woken:
    woken = Woken()
    for attend in _visits(desk, subject):
        if desk.closing.is_set():
            break
        try:
            for report in attend():
                woken.reports.append(report)
        except Stop as stop:  # it came before the run began, so the task is as it was
            desk.project.tell(str(stop))
        except TaskHeld as held:
            woken.held = True
            desk.project.tell(f"{held.cause} It will see to whatever is outstanding.")
        except VibeError as error:
            woken.errors.append(error)
    return woken


def is_listening(state: RunState, now: datetime) -> bool:
    """Whether to look for what was said to a task, though no event or label points to it."""
    return state.status is not Status.DONE and now - state.updated_at < _LISTENING


def _visits(desk: Desk, subject: Subject) -> list[Callable[[], Iterator[Report]]]:
    if subject.issue is not None:
        return [partial(_issue, desk, subject.issue)]
    if subject.pull is not None:
        return [partial(_pull, desk, subject.pull)]
    if subject.branches is not None:
        return [partial(_branch, desk, name) for name in subject.branches]
    if subject.task is not None:
        return [partial(_named, desk, subject.task.removeprefix("vibe/"))]
    return _sweep(desk)


def _sweep(desk: Desk) -> list[Callable[[], Iterator[Report]]]:
    desk.project.catalog.fetch()
    now, issues, branches = desk.project.clock.now(), set(desk.forge.labelled(LABEL)), []
    for view in desk.project.catalog.views():
        found = report_or_damage(desk.project, view)
        if not found.tracked or (is_settled(view.state) and not is_listening(view.state, now)):
            continue
        if found.issue is None:
            branches.append(found.branch)
        else:
            issues.add(found.issue)
    return [
        *(partial(_issue, desk, one) for one in sorted(issues)),
        *(partial(_branch, desk, one) for one in branches),
    ]


def _named(desk: Desk, name: str) -> Iterator[Report]:
    if view := _tracked(desk, layout.branch(name)):
        yield reconcile(desk, view.id)
        if view.task.origin:
            yield from _new_task(desk, view.task.origin.number)
    elif name.isdecimal():
        yield from _issue(desk, int(name))
    else:
        raise VibeError(
            f"No task {name[:80]!r} has an issue or a pull request.", "Give its id, or an issue's number."
        )


def _issue(desk: Desk, number: int) -> Iterator[Report]:
    tasks = issues.tasks_of(desk, number)
    for view in tasks:
        if view is tasks[-1] or not is_settled(view.state):
            yield reconcile(desk, view.id)
    yield from _new_task(desk, number)


def _new_task(desk: Desk, number: int) -> Iterator[Report]:
    issue = desk.forge.issue(number)
    label = issues.new_label(desk, issue, issues.tasks_of(desk, number))
    if label and (task_id := _take_in(desk, issue, label)):
        yield reconcile(desk, task_id)


def _take_in(desk: Desk, issue: Issue, label: Label) -> str | None:
    try:
        return issues.take_in(desk, issue, label, Request())
    except IdInUse as raced:  # by another job, which may have left since, on finding this one's lease
        return raced.task_id
    except (TaskHeld, RemoteError, ForgeError):
        raise
    except VibeError as error:
        post(desk, issue, f"refused/{label_key(label)}", f"**No task was started.**\n\n{inert(str(error))}")
        if not isinstance(error, issues.Refused):
            raise
        desk.project.tell(f"#{issue.number} is refused. {error}")
        return None


def _pull(desk: Desk, number: int) -> Iterator[Report]:
    pull = desk.forge.pull(number)
    if pull.from_fork:
        _refuse_fork(desk, pull)
    else:
        yield from _branch(desk, pull.branch)


def _refuse_fork(desk: Desk, pull: PullRequest) -> None:
    desk.project.tell(f"{pull.short} is refused: it comes from a fork.")
    remarks = desk.forge.remarks(None, pull)
    if any(not one.own and commands(one.body) and desk.is_writer(one.author) for one in remarks):
        post(desk, pull, "refused/fork", _FORK)


def _branch(desk: Desk, name: str) -> Iterator[Report]:
    if view := _tracked(desk, name):
        yield reconcile(desk, view.id)


def _tracked(desk: Desk, branch: str) -> TaskView | None:
    task_id = branch.removeprefix("vibe/")
    if task_id == branch or not layout.is_id(task_id):
        return None
    desk.project.catalog.fetch(task_id)
    view = next((one for one in desk.project.catalog.views(task_id) if one.id == task_id), None)
    return view if view and view.state.tracking else None
