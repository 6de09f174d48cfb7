"""What goes into each section of a prompt."""

import re
from collections.abc import Callable

from vibegit.agents.prompts import Section
from vibegit.engine import attachments
from vibegit.engine.run import Run
from vibegit.engine.workspace import describe
from vibegit.flow.documents import markdown
from vibegit.flow.documents.memory import recall
from vibegit.flow.documents.review import report_name
from vibegit.git import diffs
from vibegit.process.secrets import MARK
from vibegit.store import layout
from vibegit.text import clip

_DIFF_CAP = 20_000


def section(run: Run, name: str) -> Section | None:
    """A name that is not listed here means the task's document of that name."""
    if name in run.given:
        return Section(run.project.secrets.redact(run.given[name]))
    if name in _MAKERS:
        return _MAKERS[name](run)
    if name in ("spec", "plan", "progress", *(step.writes or step.name for step in run.flow.steps)):
        return _file(run, f"{name}.md")
    return None


def guide(run: Run) -> str:
    """The base's instructions for agents. The task's own changes to them give no orders."""
    texts = (run.repo.objects.read(run.state.fork, name) for name in ("AGENTS.md", "CLAUDE.md"))
    return next(filter(None, texts), b"").decode("utf-8-sig", errors="replace")


def _file(run: Run, name: str) -> Section:
    return Section(run.store.read(name), f"the whole is in {layout.folder(run.task.id)}/{name}")


def _prior_context(run: Run) -> Section:
    """What people said comes last, where no cut reaches it."""
    notes = sorted(run.state.notes, key=lambda note: note.from_person)
    lines = (f"- {note.source}: " + note.text.replace("\n", "\n  ") for note in notes)
    return Section(
        "\n".join(lines), f'the whole is under "notes" in {layout.folder(run.task.id)}/{layout.RUN}'
    )


def _memory(run: Run) -> Section:
    parts = {
        "From earlier tasks": markdown.bullets(
            recall(run.project.memory, f"{run.task.text}\n{run.store.read('spec.md')}")
        ),
        "About this code": run.store.read(layout.PATTERNS),
        "Traps": run.store.read(layout.GOTCHAS),
    }
    text = "\n".join(f"{title}:\n{body.strip()}" for title, body in parts.items() if body)
    return Section(text, f"the whole is in .vibe/memory/ and {layout.folder(run.task.id)}/memory/")


def _attachments(run: Run) -> Section:
    folder = layout.folder(run.task.id)
    files = attachments.stored(run.store.view).items()
    shown = (
        f"{folder}/{path}"
        + (" (an image)" if attachments.as_image(data) else f":\n{data.decode(errors='replace')}")
        for path, data in files
    )
    return Section("\n".join(shown), f"the whole is in {folder}/{attachments.FOLDER}/")


def _reviews(run: Run) -> Section:
    reports = (run.store.read(f"{report_name(mark.round)}.md") for mark in run.state.reviews)
    return Section("\n".join(reports), f"the reports are in {layout.folder(run.task.id)}/")


def _commands(run: Run) -> Section:
    checks = "\n".join(run.workspaces.commands.checks)
    return Section(checks and f"The change must pass these commands:\n{checks}")


def _baseline(run: Run) -> Section:
    failures = run.state.baseline.failures if run.state.baseline else []
    logs = "\n\n".join(describe(one.but(output=clip(one.output, 2_000, head=0.2))) for one in failures)
    return Section(logs and f"These were red on the base, before any change:\n{logs}")


def _validation(run: Run) -> Section:
    last = run.state.validation
    if last is None or last.tree != run.store.code:
        return Section("")
    return Section("\n\n".join(map(describe, last.results)) or "Nothing was run: the project has no checks.")


def _earlier_reviews(run: Run) -> Section:
    rounds = (
        f"Round {one.round}, {one.verdict}: {'; '.join(one.titles) or 'no issues'}"
        for one in run.state.reviews
    )
    return Section("\n".join(rounds))


def _diff(run: Run) -> Section:
    # A NUL is spelled out, since a program's arguments cannot hold one.
    patch = diffs.patch(run.repo, run.base_code, run.store.code).replace("\0", "\\0")
    shown = run.project.secrets.redact(patch)
    if shown != patch or MARK in patch:
        shown = f"{run.project.secrets.redact(_about_marks(patch))}\n\n{shown}"
    if len(shown) <= _DIFF_CAP:
        return Section(shown)
    files = "\n".join(run.repo.objects.compare(run.base_code, run.store.code))
    listing = "Changed files:\n" + re.sub("[\ud800-\udfff]", "?", files) + "\n\n"
    rest = (
        f"see the rest with: git diff --text --no-ext-diff --no-textconv {run.state.fork[:12]} HEAD -- FILE"
    )
    return Section(listing + clip(shown, max(_DIFF_CAP - len(listing), 2_000), rest))


def _about_marks(patch: str) -> str:
    """A reviewer cannot tell a hidden value from a mark that is really in the code."""
    files, path = [], ""
    for line in patch.split("\n"):
        if line.startswith("diff --git "):
            path = line.rpartition(" b/")[2]
        elif line.startswith("+") and MARK in line:
            files.append(path)
    if not files:
        return f"This change adds no {MARK}. In an added line it only hides a secret's value from you."
    return (
        f"This change adds the very text {MARK} to {', '.join(dict.fromkeys(files))}: check that no real "
        "value belongs there. In other added lines it only hides a secret's value from you."
    )


_MAKERS: dict[str, Callable[[Run], Section]] = {
    "task": lambda run: Section(run.task.text),
    "prior_context": _prior_context,
    "memory": _memory,
    "commands": _commands,
    "baseline": _baseline,
    "validation": _validation,
    "qa_report": lambda run: _file(run, run.state.findings) if run.state.findings else Section(""),
    "earlier_reviews": _earlier_reviews,
    "reviews": _reviews,
    "attachments": _attachments,
    "diff": _diff,
}
