"""Finding which issues and pull requests have changed, at a cost of one GraphQL point a page."""

from collections.abc import Iterator

from vibegit.forges.github import models
from vibegit.forges.github.api import Api
from vibegit.forges.github.graphql import PAGE_INFO, Connection, Node, in_repository, paginate
from vibegit.forges.records import BRANCH_PREFIX, Activity, fingerprint

_LISTED = "number title updatedAt lastEditedAt"
_ISSUES = f"""issues(first: 100, after: $after, states: [OPEN], labels: [$label]) {{
    {PAGE_INFO} nodes {{ {_LISTED} }} }}"""
# Each connection inside this one adds half a point, and one inside that would add fifty.
_PULLS = f"""pullRequests(first: 50, after: $after, states: [OPEN]) {{ {PAGE_INFO} nodes {{
    {_LISTED} headRefName headRefOid isCrossRepository isDraft
    reviews(last: 100) {{ nodes {{ fullDatabaseId state lastEditedAt }} }}
    statusCheckRollup {{ contexts(first: 1) {{
        checkRunCountsByState {{ state count }} statusContextCountsByState {{ state count }} }} }} }} }}"""


class _Listed(Node, extra="allow"):
    """Extra fields are kept, so that they go into the fingerprint too."""

    number: int
    head_ref_name: str = ""
    is_cross_repository: bool = False


def read_activity(api: Api, label: str) -> Activity:
    latest = _latest_comments(api, "issues"), _latest_comments(api, "pulls")

    def of(item: _Listed) -> str:
        return fingerprint(item, [comments.get(item.number) for comments in latest])

    pulls = {
        pull.head_ref_name: of(pull)
        for pull in _listed(api, _PULLS)
        if pull.head_ref_name.startswith(BRANCH_PREFIX) and not pull.is_cross_repository
    }
    issues = {issue.number: of(issue) for issue in _listed(api, _ISSUES, label=label)}
    return Activity(issues=issues, pulls=pulls)


def _listed(api: Api, field: str, **variables: str) -> Iterator[_Listed]:
    return paginate(lambda after: in_repository(api, Connection[_Listed], field, after=after, **variables))


def _latest_comments(api: Api, kind: str) -> dict[int, models.ListedComment]:
    """By issue or pull request. GitHub does not promise that editing a comment moves its `updatedAt`."""
    url = api.site.rest(kind, "comments")
    newest = next(api.pages(models.ListedComments, url, sort="updated", direction="desc"))
    return {comment.number: comment for comment in reversed(newest.root)}
