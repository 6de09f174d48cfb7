"""Completing a pull request without ever getting past a branch policy."""

from collections.abc import Callable

from vibegit.config import MergeMethod
from vibegit.forges.azure import pulls
from vibegit.forges.azure.api import Api
from vibegit.forges.azure.checks import policies
from vibegit.forges.azure.models import Payload
from vibegit.forges.azure.pulls import HEADS, Pull, head_of, raw_pull
from vibegit.forges.body import fit_utf16
from vibegit.forges.errors import Forbidden, Invalid, Unconfirmed
from vibegit.forges.records import CheckState, Merge, MergeOutcome

_STRATEGIES = {MergeMethod.SQUASH: "squash", MergeMethod.MERGE: "noFastForward"}


def merge(api: Api, number: int, head: str, method: MergeMethod, title: str, message: str) -> Merge:
    # Here `#` names a work item, which the commit would be linked to. A pull request is `!`.
    text = f"{title.replace(f'(#{number})', f'(!{number})')}\n\n{message}"
    options = {
        "mergeStrategy": _STRATEGIES[method],
        "mergeCommitMessage": _fitted(text),
    }
    return api.retry(lambda: _attempt(api, number, head, options))


def _fitted(message: str) -> str:
    """A long message loses some of its body, and keeps its trailers."""
    limit = pulls.DESCRIPTION_LIMIT // 2  # it is on all of the options together, as JSON
    start, _, last = message.rstrip().rpartition("\n\n")
    room = limit - len(f"\n\n{last}".encode("utf-16-le")) // 2
    if not start or room < limit // 2:
        return fit_utf16(message, limit)
    return f"{fit_utf16(start, room)}\n\n{last}"


def _attempt(api: Api, number: int, head: str, options: dict[str, str]) -> Merge:
    pull = _poll(api, number, lambda pr: pr.merge_status != "queued" and pr.known_head == head_of(api, pr))
    if known := _known_outcome(api, pull, head) or _unmet_policies(api, number):
        return known
    try:
        _complete(api, pull, head, options)
    except (Forbidden, Invalid) as error:
        return _known_outcome(api, raw_pull(api, number), head) or _refused(str(error))
    # The request only queues the merge.
    pull = _poll(api, number, lambda pr: pr.merge_status not in ("queued", "succeeded"))
    if outcome := _known_outcome(api, pull, head):
        return outcome
    raise Unconfirmed("Azure DevOps has queued the merge, and not finished it.")


def _complete(api: Api, pull: Pull, head: str, options: dict[str, str]) -> None:
    # It would complete every linked work item, and a mere mention of one links it.
    only_ours = pulls.linked_items(api, pull.pull_request_id) == {pulls.closed_by(pull.description)}
    fixed = {"bypassPolicy": False, "deleteSourceBranch": False, "transitionWorkItems": only_ours}
    request = {
        "status": "completed",
        "lastMergeSourceCommit": {"commitId": head},
        "completionOptions": {**options, **fixed},
    }
    api.send(Payload, "PATCH", api.site.pull(pull.pull_request_id), request, repeatable=False)


def _poll(api: Api, number: int, ready: Callable[[Pull], bool]) -> Pull:
    return api.poll(lambda: raw_pull(api, number), lambda pull: pull.status != "active" or ready(pull), 5)


def _known_outcome(api: Api, pull: Pull, head: str) -> Merge | None:
    if (tip := head_of(api, pull)) != head:
        return Merge(outcome=MergeOutcome.HEAD_MOVED, reason=f"The branch has moved to {tip[:12]}.")
    if pull.status == "completed":
        return Merge(outcome=MergeOutcome.MERGED, commit=pull.last_merge_commit.commit_id)
    if pull.status != "active" or pull.is_draft:
        return _refused(f"The pull request is {'a draft' if pull.status == 'active' else 'abandoned'}.")
    if pull.merge_status == "conflicts":
        base = pull.target_ref_name.removeprefix(HEADS)
        return Merge(outcome=MergeOutcome.CONFLICT, reason=f"The branch conflicts with {base}.")
    if pull.merge_status in ("failure", "rejectedByPolicy"):
        return _refused(pull.merge_failure_message or "Azure DevOps could not merge it.")
    return None


def _unmet_policies(api: Api, number: int) -> Merge | None:
    """Checked before merging, because the token's account may be able to bypass policies."""
    unmet = [
        policy.name
        for policy in policies(api, number)
        if policy.configuration.is_blocking and policy.state in (CheckState.PENDING, CheckState.FAILED)
    ]
    return _refused(f"A branch policy is not met: {', '.join(unmet)}.") if unmet else None


def _refused(reason: str) -> Merge:
    return Merge(outcome=MergeOutcome.REFUSED, reason=reason)
