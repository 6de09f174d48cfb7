"""What goes into each section of a prompt. The functions that take no `Run` also serve `vibe check`."""

from collections.abc import Callable

from vibegit.agents.prompts import Section
from vibegit.config import Commands
from vibegit.engine import attachments
from vibegit.engine.run import Run
from vibegit.flow.definition import Flow
from vibegit.flow.documents import markdown
from vibegit.flow.documents.memory import recall
from vibegit.flow.documents.review import report_name
from vibegit.flow.state import RunState, Validation
from vibegit.git.objects import Oid
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.text import clip
from vibegit.workspace.workspaces import describe


def section(run: Run, name: str) -> Section | None:
    """A name that is not listed here means the task's document of that name."""
    if name in run.given:
        return Section(run.project.secrets.redact(run.given[name]))
    if name in MAKERS:
        return MAKERS[name](run)
    return _file(run, f"{name}.md") if name in documents(run.flow) else None


def documents(flow: Flow) -> list[str]:
    return ["spec", "plan", "progress", *(step.writes or step.name for step in flow.steps)]


def guide(project: Project, base: Oid) -> str:
    """The instructions for agents, read from the base so that a change cannot instruct its own reviewer."""
    read = project.repo.objects.read
    return (read(base, "AGENTS.md") or read(base, "CLAUDE.md") or b"").decode("utf-8-sig", errors="replace")


def _file(run: Run, name: str) -> Section:
    return Section(run.store.read(name), f"the whole is in {layout.folder(run.task.id)}/{name}")


def _prior_context(run: Run) -> Section:
    """What people said comes last, so that it is never cut off."""
    notes = sorted(run.state.notes, key=lambda note: note.from_person)
    lines = (f"- {note.source}: " + note.text.replace("\n", "\n  ") for note in notes)
    path = f"{layout.folder(run.task.id)}/{layout.RUN}"
    return Section("\n".join(lines), f'the whole is under "notes" in {path}')


def _memory(run: Run) -> Section:
    read = run.store.read
    text = memory(
        run.project, f"{run.task.text}\n{read('spec.md')}", read(layout.PATTERNS), read(layout.GOTCHAS)
    )
    return Section(text, f"the whole is in .vibe/memory/ and {layout.folder(run.task.id)}/memory/")


def memory(project: Project, topic: str, patterns: str = "", gotchas: str = "") -> str:
    lessons = markdown.bullets(recall(project.memory, topic))
    parts = {"From earlier tasks": lessons, "About this code": patterns, "Traps": gotchas}
    return "\n".join(f"{title}:\n{body.strip()}" for title, body in parts.items() if body)


def _attachments(run: Run) -> Section:
    folder = layout.folder(run.task.id)
    shown = []
    for path, data in attachments.stored(run.store.view).items():
        content = " (an image)" if attachments.as_image(data) else f":\n{data.decode(errors='replace')}"
        shown.append(f"{folder}/{path}{content}")
    return Section("\n".join(shown), f"the whole is in {folder}/{attachments.FOLDER}/")


def _reviews(run: Run) -> Section:
    reports = (run.store.read(f"{report_name(review.round)}.md") for review in run.state.reviews)
    return Section("\n".join(reports), f"the reports are in {layout.folder(run.task.id)}/")


def commands(configured: Commands) -> Section:
    if not configured.checks:
        return Section("")
    return Section("\n".join(("The change must pass these commands:", *configured.checks)))


def _baseline(run: Run) -> Section:
    failures = run.state.baseline.failures if run.state.baseline else []
    logs = [describe(result.but(output=clip(result.output, 2_000, head=0.2))) for result in failures]
    return Section("These were red on the base, before any change:\n" + "\n\n".join(logs) if logs else "")


def validation(last: Validation | None, code: Oid) -> Section:
    if last is None or last.tree != code:
        return Section("")
    return Section("\n\n".join(map(describe, last.results)) or "Nothing was run: the project has no checks.")


def _earlier_reviews(run: Run) -> Section:
    rounds = (
        f"Round {review.round}, {review.verdict}: {'; '.join(review.titles) or 'no issues'}"
        for review in run.state.reviews
    )
    return Section("\n".join(rounds))


def open_findings(state: RunState) -> str:
    if not state.open_findings:
        return ""
    titles = markdown.bullets(state.open_findings)
    return f"A fixer gave up on these findings. They are open until a fix for them is approved:\n{titles}"


# A flow may name a section under `inputs` once it is also in `SECTIONS`, in flow/definition.py.
# The section `diff` comes with a file, so `job_for` adds it.
MAKERS: dict[str, Callable[[Run], Section]] = {
    "task": lambda run: Section(run.task.text),
    "prior_context": _prior_context,
    "memory": _memory,
    "commands": lambda run: commands(run.workspaces.commands),
    "baseline": _baseline,
    "validation": lambda run: validation(run.state.validation, run.store.code),
    "qa_report": lambda run: _file(run, run.state.findings) if run.state.findings else Section(""),
    "earlier_reviews": _earlier_reviews,
    "reviews": _reviews,
    "attachments": _attachments,
}
