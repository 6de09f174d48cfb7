"""What a person can do to a task: when each action is offered, what it asks, and what it calls."""

from collections.abc import Callable
from typing import NamedTuple

from rich.console import Group
from rich.text import Text

from vibegit.cli.dashboard import pages, theme
from vibegit.cli.dashboard.board import Row
from vibegit.cli.dashboard.dialog import Ask
from vibegit.flow.gates import GateVerdict
from vibegit.flow.state import Status
from vibegit.project.project import Project
from vibegit.pulls import dispatch
from vibegit.tasks import approve, execute
from vibegit.tasks.conflicts import Collisions
from vibegit.tasks.hold import Options
from vibegit.tasks.report import Report
from vibegit.text import printable


class Subject(NamedTuple):
    """The task as it stood when the key was pressed."""

    project: Project
    row: Row
    conflicts: Collisions


class Offer(NamedTuple):
    ask: Ask
    call: Callable[[Project, str], Report]
    """Gets what the person typed."""


class Action(NamedTuple):
    key: str
    help: str
    applies: Callable[[Report], bool]
    offer: Callable[[Subject], Offer]
    """May run git."""


NEW = Ask(
    "New task",
    "start",
    Text(
        "The first line is its title. It starts from the base's last commit, without uncommitted edits.",
        theme.MUTED,
    ),
    field="What should be done?",
)


def _rule(subject: Subject, verdict: GateVerdict, verb: str, field: str | None) -> Offer:
    report = subject.row.report
    assert report.gate
    shown, content = pages.at_gate(subject.project, subject.row, report.gate)
    title = f"{verb.title()} the {report.gate.gate} of {report.task_id} ({content[:12]})?"
    ruling = approve.Ruling(verdict=verdict, content=content, via="dashboard")
    return Offer(
        Ask(title, verb, Group(*theme.flags(report), shown), field),
        lambda project, why: approve.rule(project, report.task_id, ruling.but(message=why), Options()),
    )


def _answer(subject: Subject) -> Offer:
    task, question = subject.row.view.id, subject.row.report.question or ""
    return Offer(
        Ask(f"Task {task} asks", "answer", Text(printable(question)), "Your answer"),
        lambda project, text: approve.answer(project, task, text, Options()),
    )


def _resume(subject: Subject) -> Offer:
    task = subject.row.view.id
    return Offer(
        Ask(f"Resume {task}?", "resume", _standing(subject), "A note for the agents, if any", optional=True),
        lambda project, note: dispatch.resume(project, task, Options(note=note)),
    )


def _overrule(subject: Subject) -> Offer:
    task = subject.row.view.id
    return Offer(
        Ask(f"Overrule the block on {task}? It goes on flagged.", "overrule", _standing(subject), "Why?"),
        lambda project, why: execute.accept(project, task, why, Options()),
    )


def _cancel(subject: Subject) -> Offer:
    task = subject.row.view.id
    return Offer(
        Ask(f"Cancel {task}? It can be resumed.", "cancel it", _standing(subject)),
        lambda project, _: execute.cancel(project, task),
    )


def _merge(subject: Subject) -> Offer:
    task, base = subject.row.view.id, subject.row.report.base
    return Offer(
        Ask(f"Merge {task} into {base}?", "merge", _standing(subject)),
        lambda project, _: execute.merge(project, task, Options()),
    )


def _standing(subject: Subject) -> Group:
    report = subject.row.report
    about = Text(printable(f"{report.title}\n{report.reason}".strip()))
    return Group(*theme.flags(report), *theme.conflicts(subject.conflicts), about)


def _is_open(report: Report) -> bool:
    return not report.status.finished and not report.damaged


def _can_resume(report: Report) -> bool:
    return _is_open(report) and report.status is not Status.RUNNING and not (report.gate or _asks(report))


def _asks(report: Report) -> bool:
    return report.status is Status.WAITING and bool(report.question)


ACTIONS = {
    "approve": Action(
        "a",
        "Read what waits at the gate, and approve exactly that",
        lambda report: bool(report.gate),
        lambda subject: _rule(subject, GateVerdict.APPROVED, "approve", None),
    ),
    "reject": Action(
        "x",
        "Send it back, with a reason",
        lambda report: bool(report.gate),
        lambda subject: _rule(subject, GateVerdict.REJECTED, "reject", "Why? The agent gets this."),
    ),
    "answer": Action("w", "Answer an agent's question", _asks, _answer),
    "resume": Action("r", "Resume, with an optional note", _can_resume, _resume),
    "overrule": Action("o", "Overrule a block", lambda report: report.status is Status.BLOCKED, _overrule),
    "merge": Action("m", "Merge a ready task", lambda report: report.status is Status.READY, _merge),
    "cancel": Action(
        "c",
        "Cancel, wherever it runs",
        lambda report: _is_open(report) and report.status is not Status.CANCELLED,
        _cancel,
    ),
}
