"""What a person can do to a task: when each action is offered, what it asks, and what it calls."""

from collections.abc import Callable
from typing import NamedTuple

from rich.console import Group
from rich.text import Text

from vibegit.cli.dashboard import pages, theme
from vibegit.cli.dashboard.board import Row
from vibegit.cli.dashboard.dialog import Ask
from vibegit.flow.commands import Command, Verb
from vibegit.flow.state import Status
from vibegit.project.project import Project
from vibegit.tasks.conflicts import Collisions
from vibegit.tasks.report import Report
from vibegit.text import printable


class Subject(NamedTuple):
    """The task as it stood when the key was pressed."""

    project: Project
    row: Row
    conflicts: Collisions


class Offer(NamedTuple):
    ask: Ask
    verb: Verb
    content: str | None = None
    """At a gate: the id of what the dialog shows."""

    def command(self, typed: str) -> Command:
        return Command(verb=self.verb, text=typed, content=self.content, via="dashboard")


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


def _at_gate(subject: Subject, verb: Verb, field: str | None) -> Offer:
    report = subject.row.report
    assert report.gate
    shown, content = pages.at_gate(subject.project, subject.row, report.gate)
    title = f"{verb.title()} the {report.gate.gate} of {report.task_id} ({content[:12]})?"
    return Offer(Ask(title, verb, Group(*theme.flags(report), shown), field), verb, content)


def _answer(subject: Subject) -> Offer:
    question = Text(printable(subject.row.report.question or ""))
    return Offer(Ask(f"Task {subject.row.view.id} asks", "answer", question, "Your answer"), Verb.ANSWER)


def _resume(subject: Subject) -> Offer:
    title, field = f"Resume {subject.row.view.id}?", "A note for the agents, if any"
    return Offer(Ask(title, "resume", _standing(subject), field, optional=True), Verb.RESUME)


def _overrule(subject: Subject) -> Offer:
    title = f"Overrule the block on {subject.row.view.id}? It goes on flagged."
    return Offer(Ask(title, "overrule", _standing(subject), "Why?"), Verb.ACCEPT)


def _cancel(subject: Subject) -> Offer:
    title = f"Cancel {subject.row.view.id}? It can be resumed."
    return Offer(Ask(title, "cancel it", _standing(subject)), Verb.CANCEL)


def _merge(subject: Subject) -> Offer:
    title = f"Merge {subject.row.view.id} into {subject.row.report.base}?"
    return Offer(Ask(title, "merge", _standing(subject)), Verb.MERGE)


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
        lambda subject: _at_gate(subject, Verb.APPROVE, None),
    ),
    "reject": Action(
        "x",
        "Send it back, with a reason",
        lambda report: bool(report.gate),
        lambda subject: _at_gate(subject, Verb.REJECT, "Why? The agent gets this."),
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
