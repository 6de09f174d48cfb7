"""Telling where something has happened on GitHub, for one point a page of issues or pull requests."""

from collections.abc import Iterator

from pydantic import ConfigDict

from vibegit.forges.github import models
from vibegit.forges.github.api import Api
from vibegit.forges.github.graphql import PAGE_INFO, Connection, Node, Result, Step
from vibegit.forges.records import BRANCH_PREFIX, Activity, fingerprint

_LISTED = "number title updatedAt lastEditedAt"
_ISSUES = f"""query($owner: String!, $name: String!, $after: String, $label: String!) {{
    it: repository(owner: $owner, name: $name) {{
        it: issues(first: 100, after: $after, states: [OPEN], labels: [$label]) {{
            {PAGE_INFO} nodes {{ {_LISTED} }} }} }} }}"""
# Each connection inside this one adds half a point, and one inside that would add fifty.
_PULLS = f"""query($owner: String!, $name: String!, $after: String) {{
    it: repository(owner: $owner, name: $name) {{
        it: pullRequests(first: 50, after: $after, states: [OPEN]) {{ {PAGE_INFO} nodes {{
            {_LISTED} headRefName headRefOid isCrossRepository isDraft
            reviews(last: 100) {{ nodes {{ fullDatabaseId state lastEditedAt }} }}
            statusCheckRollup {{ contexts(first: 1) {{
                checkRunCountsByState {{ state count }}
                statusContextCountsByState {{ state count }} }} }} }} }} }} }}"""


class _Listed(Node):
    """All that was asked for goes into the fingerprint, named here or not."""

    model_config = ConfigDict(extra="allow")
    number: int
    head_ref_name: str = ""
    is_cross_repository: bool = False


def read_activity(api: Api, label: str) -> Activity:
    said = _last_touched(api, "issues"), _last_touched(api, "pulls")

    def of(item: _Listed) -> str:
        return fingerprint(item, [comments.get(item.number) for comments in said])

    ours = [
        pull
        for pull in _listed(api, _PULLS)
        if pull.head_ref_name.startswith(BRANCH_PREFIX) and not pull.is_cross_repository
    ]
    return Activity(
        issues={issue.number: of(issue) for issue in _listed(api, _ISSUES, label=label)},
        pulls={pull.head_ref_name: of(pull) for pull in ours},
    )


def _listed(api: Api, query: str, **variables: str) -> Iterator[_Listed]:
    variables |= {"owner": api.site.owner, "name": api.site.name}
    after = None
    while True:
        found = api.graphql(Result[Step[Connection[_Listed]]], query, after=after, **variables).data.it
        if not (found and found.it):
            return
        yield from filter(None, found.it.nodes)
        if not found.it.page_info.has_next_page:
            return
        after = found.it.page_info.end_cursor


def _last_touched(api: Api, kind: str) -> dict[int, models.ListedComment]:
    """By issue or pull request. GitHub does not promise that editing a comment moves its `updatedAt`."""
    url = api.site.rest(kind, "comments")
    newest = next(api.pages(models.ListedComments, url, sort="updated", direction="desc"))
    return {comment.number: comment for comment in reversed(newest.root)}
