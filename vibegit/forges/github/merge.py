"""Merging a pull request without ever getting past branch protection."""

from vibegit.config import MergeMethod
from vibegit.forges.errors import Forbidden, Invalid
from vibegit.forges.github import models
from vibegit.forges.github.api import Api
from vibegit.forges.http import ATTEMPTS
from vibegit.forges.records import Merge, MergeOutcome

_OBSTACLES = {
    "blocked": "Branch protection asks for a review or a check that is still missing.",
    "behind": "Branch protection asks for the branch to be up to date with its base.",
    "unknown": "GitHub has not yet worked out whether it can be merged.",
}


def merge(api: Api, number: int, head: str, method: MergeMethod, title: str, message: str) -> Merge:
    request = {"sha": head, "merge_method": method.value, "commit_title": title, "commit_message": message}
    return api.settle(
        lambda: _known_outcome(_assessed(api, number), head) or _send_merge(api, number, head, request)
    )


def _send_merge(api: Api, number: int, head: str, request: dict[str, str]) -> Merge:
    try:
        merged = api.write(models.MergeCommit, "PUT", api.site.rest("pulls", number, "merge"), request)
    except (Forbidden, Invalid) as error:
        return _known_outcome(_assessed(api, number), head) or Merge(
            outcome=MergeOutcome.REFUSED, reason=str(error)
        )
    return Merge(outcome=MergeOutcome.MERGED, commit=merged.sha)


def _assessed(api: Api, number: int) -> models.Pull:
    """GitHub starts to work out whether a pull request can be merged when it is first asked."""
    url = api.site.rest("pulls", number)
    for attempt in range(ATTEMPTS):
        pull = api.get(models.Pull, url)
        if pull.state != "open" or pull.mergeable_state != "unknown":
            return pull
        api.back_off(attempt)
    return api.get(models.Pull, url)


def _known_outcome(pull: models.Pull, head: str) -> Merge | None:
    """The outcome, if it is known without trying. Trying is unsafe: an admin's token bypasses protection."""
    if pull.head.sha != head:
        return Merge(outcome=MergeOutcome.HEAD_MOVED, reason=f"The branch has moved to {pull.head.sha[:12]}.")
    if pull.merged_at:
        return Merge(outcome=MergeOutcome.MERGED, commit=pull.merge_commit_sha)
    if pull.state != "open" or pull.draft:
        state = "a draft" if pull.state == "open" else "closed"
        return Merge(outcome=MergeOutcome.REFUSED, reason=f"The pull request is {state}.")
    if pull.mergeable_state == "dirty":
        return Merge(outcome=MergeOutcome.CONFLICT, reason=f"The branch conflicts with {pull.base.ref}.")
    obstacle = _OBSTACLES.get(pull.mergeable_state)
    return Merge(outcome=MergeOutcome.REFUSED, reason=obstacle) if obstacle else None
