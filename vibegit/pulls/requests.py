"""Finds the commands that people with write access have given a task, and that are not yet handled."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from vibegit.flow.commands import GATE_VERBS, Verb
from vibegit.flow.pull_state import Origin
from vibegit.flow.state import Status
from vibegit.forges.commands import SlashCommand, commands
from vibegit.forges.records import Issue, Label, Remark, RemarkKind, Verdict
from vibegit.models import Frozen
from vibegit.pulls.context import LABEL, ForgeContext, ForgeSnapshot
from vibegit.store.view import TaskView


class ForgeRequest(Frozen):
    key: str
    """Stored with its effect, so that it has that effect once."""
    command: SlashCommand
    by: str
    at: datetime
    remark: Remark | None = None
    """None if it was given with a label."""
    typed: bool = False
    """Otherwise it is a vote or a label, which may not be meant for vibe."""

    @property
    def is_on_issue(self) -> bool:
        return self.remark is None or self.remark.kind is RemarkKind.ISSUE_COMMENT


def label_key(label: Label) -> str:
    return f"label-{label.at.timestamp():.0f}"


def writers_label(context: ForgeContext, issue: Issue) -> Label | None:
    label = issue.label(LABEL)
    return label if label and context.is_writer(label.by) else None


def is_over(view: TaskView) -> bool:
    return view.state.status.finished or view.state.status is Status.CANCELLED


def pending_requests(context: ForgeContext, view: TaskView, snapshot: ForgeSnapshot) -> list[ForgeRequest]:
    """Oldest first."""
    remarks = [remark for remark in snapshot.remarks if _is_for_task(context, view, snapshot.issue, remark)]
    requests = [request for remark in remarks for request in _requests_in(remark, remarks)]
    if snapshot.issue:
        requests += _requests_by_label(context, view, snapshot.issue)
    pending = (
        request
        for request in requests
        if request.key not in view.state.tracked.handled
        and (request.remark is None or context.is_from_writer(request.remark))
        and not _is_for_successor(snapshot, request)
    )
    return sorted(pending, key=lambda request: request.at)


def _is_for_successor(snapshot: ForgeSnapshot, request: ForgeRequest) -> bool:
    """Once an issue has a newer task, an older one takes commands only on its own pull request."""
    newer = snapshot.successor
    return newer is not None and request.is_on_issue and (newer.since is None or request.at > newer.since)


def _is_for_task(context: ForgeContext, view: TaskView, issue: Issue | None, remark: Remark) -> bool:
    """An issue can have one task after another. A comment on it is for the task of its time."""
    origin = view.task.origin
    if remark.own or remark.kind is not RemarkKind.ISSUE_COMMENT or origin is None or issue is None:
        return not remark.own
    later = _relabelling(context, origin, issue)
    return (origin.since is None or remark.at > origin.since) and not (later and remark.at > later.at)


def _relabelling(context: ForgeContext, origin: Origin, issue: Issue) -> Label | None:
    label = writers_label(context, issue) if origin.label else None
    return label if label and label_key(label) != origin.label else None


def _requests_by_label(context: ForgeContext, view: TaskView, issue: Issue) -> Iterator[ForgeRequest]:
    """Removing the label cancels. A label that was applied again was removed in between, seen or not."""
    origin = view.task.origin
    if origin is None or view.state.status is Status.DONE:
        return
    removals = [
        label
        for label in issue.removed_labels
        if label.name.casefold() == LABEL and not (origin.since and label.at < origin.since)
    ]
    for label in (*removals, _relabelling(context, origin, issue)):
        if label and context.is_writer(label.by):
            cancel = SlashCommand(word=Verb.CANCEL)
            yield ForgeRequest(key=f"un{label_key(label)}", command=cancel, by=label.by, at=label.at)
    # A task that was started from a checkout is the one that a later label asks for.
    if not origin.label and not is_over(view) and (label := writers_label(context, issue)):
        resume = SlashCommand(word=Verb.RESUME)
        yield ForgeRequest(key=label_key(label), command=resume, by=label.by, at=label.at)


def _requests_in(remark: Remark, remarks: Sequence[Remark]) -> Iterator[ForgeRequest]:
    """A review and its inline comments give one decision between them, and a rejection wins."""
    source = {"by": remark.author, "at": remark.at, "remark": remark}
    if remark.kind is not RemarkKind.INLINE or all(other.id != remark.review for other in remarks):
        parts = [remark, *(other for other in remarks if other.review == remark.id)]
        typed = {command.verb for part in parts for command in commands(part.body)}.intersection(GATE_VERBS)
        if typed or remark.verdict in (Verdict.APPROVED, Verdict.CHANGES_REQUESTED):
            rejects = Verb.REJECT in typed or remark.verdict is Verdict.CHANGES_REQUESTED
            reason = "\n\n".join(filter(None, map(_reason, parts)))
            command = SlashCommand(word=Verb.REJECT if rejects else Verb.APPROVE, argument=reason)
            yield ForgeRequest(key=remark.id, command=command, typed=bool(typed), **source)
    for number, command in enumerate(commands(remark.body), 1):
        if command.verb not in GATE_VERBS:
            yield ForgeRequest(key=f"{remark.id}.{number}", command=command, typed=True, **source)


def _reason(remark: Remark) -> str:
    text = remark.body.strip()
    if given := commands(remark.body):
        text = "\n".join(command.argument for command in given if command.verb in GATE_VERBS).strip()
    return f"{place_of(remark)}: {text}" if text and remark.path else text


def place_of(remark: Remark) -> str:
    return f"{remark.path}:{remark.line}" if remark.path and remark.line else remark.path or ""
