"""Keeping exactly one of vibe's comments for each mark."""

from contextlib import suppress

from vibegit.forges.body import fit, marked
from vibegit.forges.errors import NotFound
from vibegit.forges.github import models
from vibegit.forges.github.api import Api
from vibegit.forges.github.issues import read_issue
from vibegit.forges.github.remarks import comment_kind, comments, inline, issue_of, number_of, remark_id
from vibegit.forges.records import Issue, PullRequest, Remark, RemarkKind

BODY_LIMIT = 65_536
_RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }"


def ensure_comment(api: Api, on: Issue | PullRequest, mark: str, body: str, rest_url: str) -> Remark:
    text = fit(marked(mark, body), BODY_LIMIT, rest_url)
    return api.settle(lambda: _edited(api, comments(api, on), mark, text) or _post(api, on, mark, text))


def ensure_reply(api: Api, pull: PullRequest, to: Remark, mark: str, body: str) -> Remark:
    if to.thread is None:
        return ensure_comment(api, read_issue(api, to.issue) if to.issue else pull, mark, body, "")
    text = fit(marked(mark, body), BODY_LIMIT)
    return api.settle(lambda: _reply(api, pull, to, mark, text))


def resolve(api: Api, thread: str) -> None:
    with suppress(NotFound):
        api.graphql(models.Ignored, _RESOLVE, id=thread)


def _reply(api: Api, pull: PullRequest, to: Remark, mark: str, text: str) -> Remark:
    thread = [remark for remark in inline(api, pull) if remark.thread == to.thread]
    if not thread:
        return ensure_comment(api, pull, mark, text.partition("\n")[2], "")
    if existing := _edited(api, thread, mark, text):
        return existing
    # Only a thread's first comment takes replies.
    url = api.site.rest("pulls", pull.number, "comments", number_of(thread[0]), "replies")
    posted = _own(RemarkKind.INLINE, api.write(models.Comment, "POST", url, {"body": text}), mark)
    return posted.but(thread=to.thread, resolved=thread[0].resolved, path=to.path, line=to.line)


def _edited(api: Api, among: list[Remark], mark: str, text: str) -> Remark | None:
    """None if there is no comment of that name to edit."""
    existing = next((remark for remark in among if remark.mark == mark), None)
    if existing is None or existing.body == text:
        return existing
    place = "pulls" if existing.kind is RemarkKind.INLINE else "issues"
    try:
        api.write(
            models.Ignored, "PATCH", api.site.rest(place, "comments", number_of(existing)), {"body": text}
        )
    except NotFound:
        return None
    return existing.but(body=text)


def _post(api: Api, on: Issue | PullRequest, mark: str, text: str) -> Remark:
    posted = api.write(models.Comment, "POST", api.site.rest("issues", on.number, "comments"), {"body": text})
    return _own(comment_kind(on), posted, mark).but(issue=issue_of(on))


def _own(kind: RemarkKind, posted: models.Comment, mark: str) -> Remark:
    return Remark(
        id=remark_id(kind, posted.id),
        kind=kind,
        author=posted.user.login if posted.user else "",
        at=posted.created_at,
        body=posted.body,
        url=posted.html_url,
        mark=mark,
    )
