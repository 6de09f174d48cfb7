"""Asks on the terminal: an agent's question, a decision at a gate, or an edit in the user's editor."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import typer

from vibegit.cli import render, session
from vibegit.engine.documents import EDITABLE
from vibegit.errors import VibeError
from vibegit.flow.commands import Command, Options, Verb
from vibegit.flow.state import DIFF, Status
from vibegit.project.project import Project
from vibegit.pulls import dispatch
from vibegit.tasks import query
from vibegit.tasks.edit import edit
from vibegit.tasks.report import Report


def ask_while_waiting(project: Project, report: Report, until: str | None) -> Report:
    """The task is not locked while the person thinks, so anyone may decide from elsewhere meanwhile."""
    try:
        while report.status is Status.WAITING and (report.question or report.gate):
            reply = _ask_question(report) if report.question else _ask_at_gate(project, report)
            if reply is None:
                break
            if isinstance(reply, Command):
                reply = session.send(project, report.task_id, reply.but(via="terminal"), Options(until=until))
            report = reply
    except typer.Abort:
        render.tell("")
    return report


def edit_in_editor(project: Project, task: str, name: str) -> Report:
    """If the edit cannot be used, the draft is kept and the error says where."""
    draft = Path(tempfile.mkdtemp(prefix="vibe-edit-")) / f"{name if name in EDITABLE else 'draft'}.md"

    def change(text: str) -> bytes:
        editor = _editor(project)
        draft.write_text(text, encoding="utf-8")
        if subprocess.call(["sh", "-c", f"{editor} {shlex.quote(str(draft))}"]):
            raise VibeError("The editor failed, so nothing was changed.")
        return draft.read_bytes()

    try:
        report = edit(project, task, name, change)
        draft.unlink()
    except VibeError as error:
        raise VibeError(str(error), f"Your text is in {draft}" if draft.exists() else "") from None
    finally:
        if not draft.exists():
            shutil.rmtree(draft.parent)  # with any backup that the editor made
    return dispatch.update_forge(project, report)


def _editor(project: Project) -> str:
    if named := project.repo.editor():
        return named
    if not (sys.stdin and sys.stdin.isatty()):
        raise VibeError("No editor is set, and there is no terminal to open one in.", "Set EDITOR.")
    return "editor" if shutil.which("editor") else "vi"


def _ask_question(report: Report) -> Command | None:
    render.tell(f"\n{report.reason}")
    text = _prompt("Your answer (empty for later)")
    return Command(verb=Verb.ANSWER, text=text) if text else None


def _ask_at_gate(project: Project, report: Report) -> Command | Report | None:
    """Returns the decision, or the report to ask about again, or None to decide later."""
    gate = report.gate
    assert gate
    view = query.locate(project, report.task_id)
    if gate.shows == DIFF:
        render.diff(query.diff(project, view))
    else:
        render.document(f"\n{query.document(view, gate.shows)}\n")
    for flag in report.flags:
        render.tell(f"FLAG: {flag}")
    edit_choice = "[e]dit, " if gate.shows in EDITABLE else ""
    choice = _prompt(f"The {gate.gate}: [a]pprove, [r]eject, {edit_choice}or Enter for later").casefold()
    if choice in ("a", "approve", "y", "yes"):
        return Command(verb=Verb.APPROVE, content=gate.content)
    if choice in ("r", "reject") and (why := _prompt("Why")):
        return Command(verb=Verb.REJECT, text=why, content=gate.content)
    if choice in ("e", "edit") and edit_choice:
        try:
            return edit_in_editor(project, report.task_id, gate.shows)
        except VibeError as error:
            render.tell(str(error))
    return report if choice else None


def _prompt(text: str) -> str:
    return str(typer.prompt(text, default="", show_default=False, err=True)).strip()
