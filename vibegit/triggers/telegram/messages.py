"""What the bot writes. A message about a task starts with its branch, which is how a reply finds the task."""

import re

from vibegit.errors import TaskHeld, VibeError
from vibegit.flow.gates import DIFF
from vibegit.flow.state import Pause, Status
from vibegit.git import diffs
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.store.view import TaskView
from vibegit.tasks.report import Report
from vibegit.telegram.records import Text
from vibegit.text import count, one_line, printable

_HISTORY = 30
_HISTORY_LINE = 125
"""So that all of them fit in one message."""
_WHY = "What is wrong with it? Reply to this message, and the reason goes to the agent."
_LIMITS = (Pause.TOKENS, Pause.COST, Pause.TIME)
_NEXT_STEPS = {
    Status.BLOCKED: "Say /resume NOTE to check again, or /accept WHY to overrule the block.",
    Status.FAILED: "Say /requeue or /restart PHASE to try again.",
    Status.CANCELLED: "Say /resume to go on.",
    Status.PAUSED: "Say /resume to go on.",
}
HELP = Text(
    own="Say these in a task's topic or in reply to one of its messages. Elsewhere, put the task's id first, as "
    "in /restart ID PHASE.\n\n/approve [NOTE]\n/reject WHY\n/answer TEXT\n/accept WHY\n/resume [NOTE]\n"
    "/respin [CHANGE]\n/requeue [NOTE]\n/restart PHASE [NOTE]\n/cancel\n/history"
)


def about(project: Project, task_id: str, own: str, *foreign: str) -> Text:
    """Secrets are taken out here, before anything is cut: half a key is not recognised."""
    quoted = "\n\n".join(filter(None, foreign))
    return Text(own=f"{layout.branch(task_id)}: {own}".strip(), foreign=_safe(project, quoted))


def task_in(message: str) -> str | None:
    found = re.match(r"vibe/(\S+): ", message)
    return found[1] if found and layout.is_id(found[1]) else None


def title(project: Project, view: TaskView) -> str:
    return one_line(f"{view.id}: {_safe(project, view.task.title)}")


def status(project: Project, found: Report) -> Text:
    """It leaves out what a run has spent so far, which would call for an edit after every call."""
    where = "" if found.status.finished or found.status is Status.WAITING else f" at {found.phase}"
    spent = f" Spent: {found.usage}." if found.usage.tokens and found.status is not Status.RUNNING else ""
    next_step = _NEXT_STEPS.get(found.status, "")
    if found.pause in _LIMITS:
        next_step = f"Raise {found.pause} in the watcher's config, then say /resume."
    return about(
        project,
        found.task_id,
        f"{found.status}{where}{_flagged(found)}.{spent}\n{next_step}",
        _flags(found),
        found.title,
        "" if found.gate else found.reason,
        "\n".join(f"Warning: {warning}" for warning in found.warnings),
        "\n".join(f"[{one.status}] {one.title}" for one in found.subtasks),
    )


def notice(project: Project, view: TaskView, found: Report, content: str) -> Text:
    """`content` is the id of what a gate shows."""
    if found.status is Status.BLOCKED:
        own = f"blocked at {found.phase}{_flagged(found)}.\n{_NEXT_STEPS[Status.BLOCKED]}"
        return about(project, view.id, own, _flags(found), found.reason)
    if found.question or not found.gate:
        own = f"the {view.state.questions[0].role} asks. Reply to this message, or say /answer TEXT."
        return about(project, view.id, own, found.question or "")
    if found.gate.shows == DIFF:
        merges = found.tracked or view.state.auto_merge or project.config.pipeline.auto_merge
        what, then = "code", " An approval merges it." if merges else ""
        document = diffs.patch(view.repo, layout.code_of(view.repo.objects, view.state.fork), view.code)
    else:
        what, then, document = found.gate.shows, "", view.read(f"{found.gate.shows}.md")
    own = f"the {what} ({content[:12]}) waits for approval{_flagged(found)}.{then}"
    return about(project, view.id, own, _flags(found), document)


def why(project: Project, task_id: str) -> Text:
    return about(project, task_id, _WHY)


def asks_why(task_id: str, message: str) -> bool:
    return message == f"{layout.branch(task_id)}: {_WHY}"


def history(project: Project, view: TaskView) -> Text:
    lines = (
        one_line(
            f"{one.at:%m-%d %H:%M} {one.phase}, {one.kind}: {_safe(project, one.message)}", _HISTORY_LINE
        )
        for one in view.events()[-_HISTORY:]
    )
    return about(project, view.id, "the last events, in UTC.", "\n".join(lines))


def refusal(project: Project, task_id: str, error: VibeError) -> Text:
    if isinstance(error, TaskHeld):
        own = (
            "nothing was done, since it is being worked on. Say it again once it has stopped, or say /cancel."
        )
        return about(project, task_id, own, error.cause)
    remedy = "" if re.search(r"\bvibe \w", error.remedy) else error.remedy  # those are for the command line
    return about(project, task_id, "that did not go through.", f"{error.cause} {remedy}")


def _safe(project: Project, text: str) -> str:
    return printable(project.secrets.redact(text)).strip()


def _flagged(found: Report) -> str:
    return f", with {count(len(found.flags), 'flag')}" if found.flags else ""


def _flags(found: Report) -> str:
    return "\n".join(f"Flag: {flag}" for flag in found.flags)
