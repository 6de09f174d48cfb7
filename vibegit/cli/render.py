"""Results as text. Whatever a model or an issue wrote is shown as text, never obeyed by the terminal."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress

import typer
from pydantic import BaseModel

from vibegit.flow.documents.evidence import Evidence, ProofStatus
from vibegit.flow.events import Event
from vibegit.flow.state import Status, SubtaskStatus
from vibegit.tasks.report import Report
from vibegit.text import one_line, printable

COLOURS = {
    Status.DONE: "green",
    Status.READY: "green",
    Status.RUNNING: "cyan",
    Status.FAILED: "red",
    Status.BLOCKED: "red",
}
MARKS = {
    SubtaskStatus.PENDING: "·",
    SubtaskStatus.RUNNING: "▸",
    SubtaskStatus.DONE: "✓",
    SubtaskStatus.UNCHANGED: "=",
    SubtaskStatus.FAILED: "✗",
    SubtaskStatus.SKIPPED: "-",
}


def paint(text: str, colour: str | None = None, *, bold: bool = False) -> str:
    """Typer drops the colour again where the output is no terminal."""
    text = printable(text)
    return text if os.environ.get("NO_COLOR") else typer.style(text, fg=colour, bold=bold or None)


def tell(text: str) -> None:
    with suppress(OSError):  # a closed terminal must not stop a run
        print(printable(text), file=sys.stderr, flush=True)


def as_json(value: BaseModel | Sequence[BaseModel]) -> None:
    plain = (
        value.model_dump(mode="json")
        if isinstance(value, BaseModel)
        else [one.model_dump(mode="json") for one in value]
    )
    print(json.dumps(plain, indent=2))


def json_with(report: Report, **fields: object) -> None:
    print(json.dumps(report.model_dump(mode="json") | fields, indent=2))


def document(text: str) -> None:
    sys.stdout.write(printable(text))


def diff(text: str) -> None:
    """Into a pipe it goes as it is, so that `git apply` can take it."""
    if not sys.stdout.isatty():
        sys.stdout.write(text)
        return
    colours = {"+": "green", "-": "red", "@": "cyan"}
    for line in printable(text).splitlines():
        typer.echo(paint(line, colours.get(line[:1]), bold=line.startswith("diff ")))


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def report(one: Report) -> None:
    where = "" if one.status.finished else f" at {'the ' if one.gate else ''}{one.place}"
    status = paint(one.status, COLOURS.get(one.status, "yellow"), bold=True)
    lines = [f"{paint(one.branch, bold=True)} is {status}{printable(where)}: {one_line(one.title)}"]
    lines += [paint(f"FLAG: {flag}", "red", bold=True) for flag in one.flags]
    lines += [printable(one.reason)] if one.reason else []
    for subtask in one.subtasks:
        tries = f", {subtask.attempts} attempts" if subtask.attempts > 1 else ""
        why = f": {one_line(subtask.reason)}" if subtask.status.lost else ""
        lines.append(f"  {MARKS[subtask.status]} {one_line(subtask.title)} ({subtask.status}{tries}){why}")
    lines += evidence(one.evidence) if one.evidence else []
    lines += [paint(f"Warning: {warning}", "yellow") for warning in one.warnings]
    lines += [f"Pull request: {printable(one.pull_url)}"] if one.pull_url else []
    lines.append(f"Spent: {one.usage}, {duration(one.seconds)}")
    if one.resume_at:
        lines.append(f"Worth resuming from {one.resume_at.astimezone():%Y-%m-%d %H:%M %Z}.")
    if one.next:
        lines.append(f"Next: {paint(one.next, bold=True)}{_alternative(one)}")
    typer.echo("\n".join(lines))


def evidence(found: Evidence) -> list[str]:
    colours = {ProofStatus.PROVEN: "green", ProofStatus.PASSING_BEFORE: "yellow", ProofStatus.UNPROVEN: "red"}
    lines = ["Criteria:"]
    for proof in found.criteria:
        lines.append(f"  {paint(f'{proof.status:18}', colours[proof.status])}  {one_line(proof.criterion)}")
        lines += [f"  {'':18}  $ {one_line(proof.command)}"] if proof.command else []
    tests = {"Deleted tests": found.tests.deleted, "Edited tests": found.tests.edited}
    return lines + [
        f"{title}: {one_line(', '.join(names), 1_000)}" for title, names in tests.items() if names
    ]


def table(reports: Sequence[Report]) -> None:
    if not reports:
        typer.echo('No tasks yet. Start one: vibe run "TASK"')
        return
    width = max(len(one.task_id) for one in reports)
    room = max(shutil.get_terminal_size((200, 0)).columns - width - 36, 20)
    lines = [paint(f"{'ID':{width}}  {'STATUS':11}  {'PHASE':10}  {'COST':>7}  TITLE", bold=True)]
    for one in reports:
        status = paint(f"{'damaged' if one.damaged else one.status:11}", COLOURS.get(one.status, "yellow"))
        cost = "?" if one.usage.cost_usd is None else f"${one.usage.cost_usd:.2f}"
        title = one_line(one.reason, 500) if one.damaged else one_line(one.title, room)
        lines.append(f"{one.task_id:{width}}  {status}  {printable(one.place):10}  {cost:>7}  {title}")
        lines += [paint(f"{'':{width}}  FLAG: {one_line(flag)}", "red") for flag in one.flags]
    typer.echo("\n".join(lines))


def event(one: Event) -> str:
    return printable(
        f"{one.seq:4}  {one.at.astimezone():%m-%d %H:%M:%S}  {one.phase:10}  {one.kind:18}  {one.message}"
    )


def _alternative(one: Report) -> str:
    if one.status is Status.BLOCKED:
        return f'  (or overrule it: vibe accept {one.task_id} -m "WHY")'
    if one.next and one.next.startswith("git "):
        return f"  (then, back on {printable(one.base)}: vibe merge {one.task_id})"
    if one.gate:
        return f'  (or: vibe reject {one.task_id} -m "WHY")'
    return f"  (to read it first: vibe diff {one.task_id})" if one.status is Status.READY else ""
