"""The Markdown that vibe posts. Whatever a model or an issue wrote is escaped, and long parts come last."""

from collections.abc import Iterator, Sequence

from vibegit.errors import VibeError
from vibegit.flow.documents import evidence
from vibegit.flow.pull_state import ChangeRequest
from vibegit.flow.state import DIFF, Pause, RunState, Status, SubtaskState
from vibegit.forges.errors import PullsForbidden
from vibegit.forges.escape import escape, escape_line
from vibegit.forges.records import PullRequest, Remark
from vibegit.store import layout
from vibegit.store.view import TaskView
from vibegit.text import clip, count, fenced

_DOCUMENT_CAP = 18_000
_HISTORY = 30
_PULL = "<!-- vibe:pull -->"
"""By this, a workflow tells vibe's pull requests from others without starting a job."""
_LIMITS = (Pause.TOKENS, Pause.COST, Pause.TIME)
_NEXT_STEPS = {
    Status.BLOCKED: "Comment `/vibe resume NOTE` to check again, or `/vibe accept WHY` to overrule the block.",
    Status.FAILED: "Comment `/vibe resume`, `/vibe requeue` or `/vibe restart PHASE` to try again.",
    Status.CANCELLED: "Comment `/vibe resume` to go on.",
    Status.PAUSED: "Comment `/vibe resume` to go on.",
    Status.INTERRUPTED: "The next job goes on from the last checkpoint.",
    Status.RUNNING: "Comment `/vibe tell TEXT` to steer it, or `/vibe cancel` to stop it.",
}


def status(view: TaskView, state: RunState, pull: PullRequest | None, notes: Sequence[str]) -> str:
    """`state` may be newer than the view's."""
    where = "" if state.status.finished or state.status is Status.WAITING else f" at {state.phase}"
    link = f" See {pull.short}." if pull else ""
    return _blocks(
        _flags(state),
        f"**`{layout.branch(view.id)}` is {state.status}{where}.**{link}",
        _reason(state),
        *notes,
        _next_step(state),
        _next_respin(state),
        _facts(state),
        _warnings(state),
        "\n".join(map(_subtask, state.subtasks)),
    )


def pull_request(view: TaskView, notes: Sequence[str], folder_url: str) -> str:
    state = view.state
    unfinished = "The code is not finished. Until it is, the branch also holds the run's state."
    return _blocks(
        _PULL,
        _flags(state),
        *notes,
        "" if state.tracked.shipped else unfinished,
        "\n".join(f"- {escape_line(line, 1_500)}" for line in view.verdict()),
        f"{_facts(state)} [All documents]({folder_url}).",
        _warnings(state),
        _document(view, evidence.TABLE) if view.current_evidence else _test_changes(view),
        _document(view, "spec.md") or _blocks("# Task", escape(clip(view.task.text, _DOCUMENT_CAP))),
        _document(view, "plan.md"),
        *_patches(view),
    )


def notice(view: TaskView, notes: Sequence[str], folder_url: str, *, with_document: bool) -> str:
    state = view.state
    shows = state.gate.shows if state.gate and with_document else DIFF
    document = "" if shows == DIFF else _document(view, f"{shows}.md")
    blocked = f"**The task is blocked at {state.phase}.**" if state.status is Status.BLOCKED else ""
    link = f"[All documents]({folder_url})." if document or blocked else ""  # either may be cut
    return _blocks(_flags(state), blocked, _reason(state), *notes, _next_step(state), link, document)


def refusal(task_id: str, word: str, error: VibeError) -> str:
    # Remedies that are written for the command line name the task, which a comment need not.
    remedy = "" if f" {task_id}" in error.remedy else error.remedy
    command, why = escape_line(f"`/vibe {word}`", 60), escape_line(f"{error.cause} {remedy}", 800)
    return f"Nothing was done for {command}. {why}"


def early_approval(review: Remark) -> str:
    return (
        f"**[An approval]({review.url}) from before the code was finished could not be dismissed.** It may "
        "satisfy branch protection, though it is no review of the code. vibe merges nothing until it is "
        "dismissed, or its author approves the code."
    )


def pulls_forbidden(error: PullsForbidden) -> list[str]:
    return [
        f"{error.cause} [Open it yourself]({error.compare_url}), or turn on {error.setting}.",
        "Meanwhile, `/vibe approve` and the other commands work on the issue.",
    ]


def respin(state: RunState) -> str:
    respins = state.respins
    return _blocks(
        _flags(state),
        f"**Respin {respins.count} is over.**",
        _changes("Changed for:", respins.made),
        _changes("Left as it was (`progress.md` says why):", respins.left),
    )


def _changes(title: str, changes: Sequence[ChangeRequest]) -> str:
    lines = []
    for change in changes:
        link = f" ([comment]({change.url}))" if change.url else ""
        lines.append(f"- {escape_line(change.title)}{link}")
    return _blocks(title, "\n".join(lines)) if lines else ""


def history(view: TaskView) -> str:
    lines = (
        f"- {event.seq}. {event.at:%m-%d %H:%M} UTC, {event.phase}, {event.kind}: {escape_line(event.message, 300)}"
        for event in view.events()[-_HISTORY:]
    )
    return _blocks(f"The last events of `{layout.branch(view.id)}`:", "\n".join(lines))


def _blocks(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


def _subtask(subtask: SubtaskState) -> str:
    line = f"- [{'x' if subtask.status.succeeded else ' '}] {escape_line(subtask.title)}"
    return f"{line} ({subtask.status})" if subtask.status.lost else line


def _flags(state: RunState) -> str:
    return "\n>\n".join(f"> **Flag:** {escape_line(flag, 600)}" for flag in state.flags.values())


def _warnings(state: RunState) -> str:
    return "\n".join(f"- Warning: {escape_line(warning, 600)}" for warning in state.warnings)


def _next_respin(state: RunState) -> str:
    if not state.respins.waiting or state.status is Status.DONE:
        return ""
    when = "on `/vibe respin`" if state.has_result else "after this run"
    if state.respin_at:
        when = f"at {state.respin_at:%H:%M} UTC, unless more is said, or on `/vibe respin`"
    return f"A respin for {count(len(state.respins.waiting), 'change')} starts {when}."


def _facts(state: RunState) -> str:
    tags = f" Tags: {', '.join(state.tags)}." if state.tags else ""
    return f"Spent: {state.usage}.{tags}"


def _reason(state: RunState) -> str:
    if state.status is Status.WAITING and state.questions:
        return _blocks(f"**The {state.questions[0].role} asks:**", escape(state.questions[0].text))
    if gate := state.waiting_gate:
        return f"**The {gate.subject} (`{gate.content[:12]}`) waits for approval.**"
    return escape(clip(state.reason, 4_000))


def _next_step(state: RunState) -> str:
    if state.status is Status.WAITING and state.questions:
        return "Comment `/vibe answer TEXT`."
    if gate := state.waiting_gate:
        merges = " An approval merges it." if gate.shows == DIFF else ""
        return (
            "Approve with a review or `/vibe approve`. To send it back, request changes or comment "
            f"`/vibe reject WHY`.{merges}"
        )
    if state.pause in _LIMITS:
        return f"Raise `{state.pause}` in `.vibe/config.toml` on the default branch, then comment `/vibe resume`."
    return _NEXT_STEPS.get(state.status, "")


def _document(view: TaskView, name: str) -> str:
    return escape(clip(view.read(name).strip(), _DOCUMENT_CAP, "the rest is under All documents", head=1))


def _test_changes(view: TaskView) -> str:
    validation = view.state.validation
    if validation is None or not validation.is_about(view.code):
        return ""
    return escape(clip(evidence.render_test_changes(validation.tests).strip(), _DOCUMENT_CAP, head=1))


def _patches(view: TaskView) -> Iterator[str]:
    for path, _ in view.repo.objects.walk(view.folder):
        if path.startswith("protected/"):
            yield f"# Left out: `{path}`\n\nvibe could not commit this. A person can apply it."
            yield escape(fenced(clip(view.read(path), _DOCUMENT_CAP, head=1), "diff"))
