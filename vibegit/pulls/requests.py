"""Works out what people with write access have asked of a task, and it has not yet heard."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from vibegit.flow.commands import Verb
from vibegit.flow.pull_state import Origin
from vibegit.flow.state import Status
from vibegit.forges.commands import SlashCommand, commands
from vibegit.forges.records import Issue, Label, Remark, RemarkKind, Verdict
from vibegit.models import Frozen
from vibegit.pulls.context import LABEL, ForgeContext, ForgeSnapshot
from vibegit.store.view import TaskView

_VOTES = {Verdict.APPROVED: Verb.APPROVE, Verdict.CHANGES_REQUESTED: Verb.REJECT}
_RULINGS = (Verb.APPROVE, Verb.REJECT)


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
    origin, heard = view.task.origin, view.state.tracked.handled
    remarks = [
        one for one in snapshot.remarks if not one.own and _concerns(context, origin, snapshot.issue, one)
    ]
    requests = [
        request
        for remark in remarks
        for request in _requests_in(remark, remarks)
        if request.key not in heard and context.is_from_writer(remark)
    ]
    if origin and snapshot.issue and view.state.status is not Status.DONE:
        requests += (
            request for request in _by_label(context, origin, snapshot.issue) if request.key not in heard
        )
        # A task that was started from a checkout is the one that a later label asks for.
        label = None if origin.label or is_over(view) else writers_label(context, snapshot.issue)
        if label and label_key(label) not in heard:
            requests.append(
                ForgeRequest(
                    key=label_key(label), command=SlashCommand(word=Verb.RESUME), by=label.by, at=label.at
                )
            )
    return sorted(
        (one for one in requests if not _is_successors(snapshot, one)), key=lambda request: request.at
    )


def _is_successors(snapshot: ForgeSnapshot, request: ForgeRequest) -> bool:
    """Once an issue has a newer task, an older one takes orders only on its own pull request."""
    newer = snapshot.successor
    return newer is not None and request.is_on_issue and (newer.since is None or request.at > newer.since)


def _concerns(context: ForgeContext, origin: Origin | None, issue: Issue | None, remark: Remark) -> bool:
    """An issue can have one task after another. A comment on it is for the task of its time."""
    if remark.kind is not RemarkKind.ISSUE_COMMENT or origin is None or issue is None:
        return True
    later = _relabelling(context, origin, issue)
    return (origin.since is None or remark.at > origin.since) and not (later and remark.at > later.at)


def _relabelling(context: ForgeContext, origin: Origin, issue: Issue) -> Label | None:
    label = writers_label(context, issue) if origin.label else None
    return label if label and label_key(label) != origin.label else None


def _by_label(context: ForgeContext, origin: Origin, issue: Issue) -> Iterator[ForgeRequest]:
    """A label that is there anew was removed in between, whether or not anybody saw that."""
    removals = [
        label
        for label in issue.removed_labels
        if label.name.casefold() == LABEL and not (origin.since and label.at < origin.since)
    ]
    for label in filter(None, (*removals, _relabelling(context, origin, issue))):
        if context.is_writer(label.by):
            yield ForgeRequest(
                key=f"un{label_key(label)}", command=SlashCommand(word=Verb.CANCEL), by=label.by, at=label.at
            )


def _requests_in(remark: Remark, remarks: Sequence[Remark]) -> Iterator[ForgeRequest]:
    """A review and its inline comments give one ruling between them."""
    said = {"by": remark.author, "at": remark.at, "remark": remark}
    if remark.kind is not RemarkKind.INLINE or all(one.id != remark.review for one in remarks):
        parts = [remark, *(one for one in remarks if one.review == remark.id)]
        typed = {command.verb for part in parts for command in commands(part.body)}.intersection(_RULINGS)
        if verbs := typed | {verb for verdict, verb in _VOTES.items() if verdict is remark.verdict}:
            verb = Verb.REJECT if Verb.REJECT in verbs else Verb.APPROVE
            command = SlashCommand(word=verb, argument="\n\n".join(filter(None, map(_reason, parts))))
            yield ForgeRequest(key=remark.id, command=command, typed=bool(typed), **said)
    for number, command in enumerate(commands(remark.body), 1):
        if command.verb not in _RULINGS:
            yield ForgeRequest(key=f"{remark.id}.{number}", command=command, typed=True, **said)


def _reason(remark: Remark) -> str:
    given = commands(remark.body)
    text = "\n".join(one.argument for one in given if one.verb in _RULINGS) if given else remark.body
    return ": ".join(filter(None, (place_of(remark), text.strip()))) if text.strip() else ""


def place_of(remark: Remark) -> str:
    return f"{remark.path}{f':{remark.line}' if remark.line else ''}" if remark.path else ""
