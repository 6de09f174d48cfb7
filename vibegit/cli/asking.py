"""On a terminal, a gate or a question is put to the person in place."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import typer

from vibegit.cli import render
from vibegit.cli.session import watched
from vibegit.engine.documents import EDITABLE
from vibegit.errors import VibeError
from vibegit.flow.commands import Command, Options, Verb
from vibegit.flow.gates import DIFF
from vibegit.flow.state import GateContent, Status
from vibegit.project.project import Project
from vibegit.pulls import dispatch
from vibegit.tasks import query
from vibegit.tasks.edit import edit
from vibegit.tasks.query import locate
from vibegit.tasks.report import Report


def ask_in_place(project: Project, report: Report, until: str | None = None) -> Report:
    """Nothing is held while the person thinks, so anyone may decide from elsewhere meanwhile."""
    options = Options(until=until)
    try:
        while report.status is Status.WAITING:
            if report.question:
                after = _question(project, report, options)
            else:
                after = _gate(project, report, report.gate, options) if report.gate else None
            if after is None:
                break
            report = after
    except typer.Abort:
        render.tell("")
    return report


def edit_in_editor(project: Project, task: str, name: str) -> Report:
    """What the person typed is never lost: if it cannot be used, the message says where it is."""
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


def _question(project: Project, report: Report, options: Options) -> Report | None:
    render.tell(f"\n{report.reason}")
    if not (text := _prompt("Your answer (empty for later)")):
        return None
    return _execute(project, report.task_id, Command(verb=Verb.ANSWER, text=text), options)


def _gate(project: Project, report: Report, gate: GateContent, options: Options) -> Report | None:
    view = locate(project, report.task_id)
    if gate.shows == DIFF:
        render.diff(query.diff(project, view))
    else:
        render.document(f"\n{query.document(view, gate.shows)}\n")
    for flag in report.flags:
        render.tell(f"FLAG: {flag}")
    editable = gate.shows in EDITABLE
    choice = _prompt(
        f"The {gate.gate}: [a]pprove, [r]eject, {'[e]dit, ' if editable else ''}or Enter for later"
    )
    if choice.casefold() in ("e", "edit") and editable:
        try:
            return edit_in_editor(project, report.task_id, gate.shows)
        except VibeError as error:
            render.tell(str(error))
            return report
    if choice.casefold() in ("a", "approve", "y", "yes"):
        command = Command(verb=Verb.APPROVE, content=gate.content)
    elif choice.casefold() in ("r", "reject") and (why := _prompt("Why")):
        command = Command(verb=Verb.REJECT, text=why, content=gate.content)
    else:
        return report if choice else None  # a slip of the finger is asked again
    return _execute(project, report.task_id, command, options)


def _execute(project: Project, task: str, command: Command, options: Options) -> Report:
    return watched(project, partial(dispatch.execute, project, task, command.but(via="terminal"), options))


def _prompt(text: str) -> str:
    return str(typer.prompt(text, default="", show_default=False, err=True)).strip()
