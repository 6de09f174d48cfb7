"""Reading GitHub's comments, reviews and threads, and keeping one comment of vibe's for each mark."""

from collections.abc import Iterator
from datetime import datetime

from vibegit.forges.body import fit, mark_of, marked
from vibegit.forges.errors import NotFound
from vibegit.forges.github import graphql, models
from vibegit.forges.github.api import Api
from vibegit.forges.github.graphql import ACTOR, PAGE_INFO, Actor, Connection, Data, Nested, Node, login
from vibegit.forges.github.issues import read_issue
from vibegit.forges.records import Issue, PullRequest, Remark, RemarkKind, Verdict

_COMMENT = f"fullDatabaseId url body createdAt lastEditedAt viewerDidAuthor author {ACTOR} editor {ACTOR}"
_REVIEW = f"{_COMMENT} state publishedAt: submittedAt commit {{ oid }}"
_INLINE = f"""{PAGE_INFO} nodes {{
    {_COMMENT} state publishedAt commit: originalCommit {{ oid }} pullRequestReview {{ fullDatabaseId }} }}"""
_THREAD = f"id isResolved path line originalLine comments(first: 100) {{ {_INLINE} }}"
_MORE_INLINE = f"""query($id: ID!, $after: String) {{ it: node(id: $id) {{
    ... on PullRequestReviewThread {{ it: comments(first: 100, after: $after) {{ {_INLINE} }} }} }} }}"""
BODY_LIMIT = 65_536


class _Commit(Node):
    oid: str


class _WithId(Node):
    full_database_id: int


class _Comment(_WithId):
    url: str
    body: str
    created_at: datetime
    last_edited_at: datetime | None
    viewer_did_author: bool
    """Unlike REST's /user, a job's token may read this."""
    author: Actor | None
    editor: Actor | None
    state: str = ""
    published_at: datetime | None = None
    commit: _Commit | None = None
    pull_request_review: _WithId | None = None


class _Thread(Node):
    id: str
    is_resolved: bool
    path: str
    line: int | None
    original_line: int | None
    comments: Connection[_Comment]


def _remark_id(kind: RemarkKind, number: int) -> str:
    """GitHub numbers each kind on its own."""
    return f"{kind}-{number}"


def number_of(remark: Remark) -> int:
    return int(remark.id.rpartition("-")[2])


def _kind(on: Issue | PullRequest) -> RemarkKind:
    return RemarkKind.ISSUE_COMMENT if isinstance(on, Issue) else RemarkKind.PULL_COMMENT


def read_remarks(api: Api, issue: Issue | None, pull: PullRequest | None) -> tuple[Remark, ...]:
    found = comments(api, issue) if issue else []
    if pull:
        # Reviews come before threads, so that no review is seen without its inline comments.
        found += [*comments(api, pull), *reviews(api, pull), *inline(api, pull)]
    found.sort(key=lambda remark: (remark.at, remark.kind is RemarkKind.INLINE, number_of(remark)))
    return tuple(found)


def comments(api: Api, on: Issue | PullRequest) -> list[Remark]:
    subject, issue = ("issue", on.number) if isinstance(on, Issue) else ("pullRequest", None)
    found = graphql.read_all(api, _Comment, subject, on.number, "comments", _COMMENT)
    return [_remark(_kind(on), node).but(issue=issue) for node in found]


def reviews(api: Api, pull: PullRequest) -> list[Remark]:
    """Leaves out pending reviews: drafts that the token's owner has not yet submitted."""
    return [
        _remark(RemarkKind.REVIEW, node).but(verdict=Verdict(node.state))
        for node in graphql.read_all(api, _Comment, "pullRequest", pull.number, "reviews", _REVIEW)
        if node.state != "PENDING" and not _wraps_own_reply(node)
    ]


def _wraps_own_reply(review: _Comment) -> bool:
    """GitHub makes an empty review for each reply. It has no mark, and so would pass for a person's."""
    return review.viewer_did_author and review.state == "COMMENTED" and not review.body


def inline(api: Api, pull: PullRequest) -> list[Remark]:
    return [
        _remark(RemarkKind.INLINE, node).but(
            thread=thread.id,
            resolved=thread.is_resolved,
            path=thread.path,
            line=thread.line or thread.original_line,
        )
        for thread in graphql.read_all(api, _Thread, "pullRequest", pull.number, "reviewThreads", _THREAD)
        for node in _thread_comments(api, thread)
        if node.state != "PENDING"
    ]


def _thread_comments(api: Api, thread: _Thread) -> Iterator[_Comment]:
    def page_after(after: str | None) -> Connection[_Comment] | None:
        if after is None:
            return thread.comments
        shape = Data[Nested[Connection[_Comment]]]
        found = api.graphql(shape, _MORE_INLINE, id=thread.id, after=after).data.it
        return found.it if found else None

    return graphql.paginate(page_after)


def _remark(kind: RemarkKind, node: _Comment) -> Remark:
    review = node.pull_request_review
    return Remark(
        id=_remark_id(kind, node.full_database_id),
        kind=kind,
        author=login(node.author),
        at=node.published_at or node.created_at,
        body=node.body,
        url=node.url,
        edited_at=node.last_edited_at,
        edited_by=login(node.editor) if node.last_edited_at else None,
        mark=mark_of(node.body) if node.viewer_did_author else None,
        commit=node.commit.oid if node.commit else None,
        review=_remark_id(RemarkKind.REVIEW, review.full_database_id) if review else None,
    )


def ensure_comment(api: Api, on: Issue | PullRequest, mark: str, body: str, rest_url: str = "") -> Remark:
    text = fit(marked(mark, body), BODY_LIMIT, rest_url)
    return api.retry(lambda: _edited(api, comments(api, on), mark, text) or _post(api, on, mark, text))


def ensure_reply(api: Api, pull: PullRequest, to: Remark, mark: str, body: str) -> Remark:
    if to.thread is None:
        return ensure_comment(api, read_issue(api, to.issue) if to.issue else pull, mark, body)
    text = fit(marked(mark, body), BODY_LIMIT)
    return api.retry(lambda: _reply(api, pull, to, mark, text))


def _reply(api: Api, pull: PullRequest, to: Remark, mark: str, text: str) -> Remark:
    thread = [remark for remark in inline(api, pull) if remark.thread == to.thread]
    if not thread:
        return ensure_comment(api, pull, mark, text.partition("\n")[2])
    if existing := _edited(api, thread, mark, text):
        return existing
    # Only a thread's first comment takes replies.
    url = api.site.rest("pulls", pull.number, "comments", number_of(thread[0]), "replies")
    posted = _own(RemarkKind.INLINE, api.write(models.Comment, "POST", url, {"body": text}), mark)
    return posted.but(thread=to.thread, resolved=thread[0].resolved, path=to.path, line=to.line)


def _edited(api: Api, among: list[Remark], mark: str, text: str) -> Remark | None:
    """Sets the text of the comment with that mark. None if there is no such comment."""
    existing = next((remark for remark in among if remark.mark == mark), None)
    if existing is None or existing.body == text:
        return existing
    place = "pulls" if existing.kind is RemarkKind.INLINE else "issues"
    url = api.site.rest(place, "comments", number_of(existing))
    try:
        api.write(models.Ignored, "PATCH", url, {"body": text})
    except NotFound:
        return None
    return existing.but(body=text)


def _post(api: Api, on: Issue | PullRequest, mark: str, text: str) -> Remark:
    posted = api.write(models.Comment, "POST", api.site.rest("issues", on.number, "comments"), {"body": text})
    return _own(_kind(on), posted, mark).but(issue=on.number if isinstance(on, Issue) else None)


def _own(kind: RemarkKind, posted: models.Comment, mark: str) -> Remark:
    return Remark(
        id=_remark_id(kind, posted.id),
        kind=kind,
        author=posted.user.login if posted.user else "",
        at=posted.created_at,
        body=posted.body,
        url=posted.html_url,
        mark=mark,
    )
