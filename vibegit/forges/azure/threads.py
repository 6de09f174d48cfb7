"""Reading and writing the comment threads of a pull request."""

from datetime import datetime

from pydantic import Field

from vibegit.forges.azure.api import Api
from vibegit.forges.azure.marks import _decode, _Decoded, _encode
from vibegit.forges.azure.models import Identity, Many, Numbered, Payload
from vibegit.forges.azure.pulls import Iteration
from vibegit.forges.records import PullRequest, Remark, RemarkKind

_LIMIT = 100_000
_RESOLVED = ("fixed", "wontFix", "closed", "byDesign")


class _ThreadComment(Numbered):
    author: Identity = Identity()
    content: str = ""
    comment_type: str = "text"
    published_date: datetime
    last_content_updated_date: datetime | None = None
    is_deleted: bool = False


class _Position(Payload):
    line: int


class _FileRange(Payload):
    file_path: str = ""
    right_file_start: _Position | None = None
    left_file_start: _Position | None = None


class _Compared(Payload):
    second_comparing_iteration: int


class _Context(Payload):
    iteration_context: _Compared | None = None


class _Property(Payload):
    value: object = Field(default="", alias="$value")


class Thread(Numbered):
    published_date: datetime
    status: str = ""
    comments: tuple[_ThreadComment, ...] = ()
    thread_context: _FileRange | None = None
    pull_request_thread_context: _Context | None = None
    properties: dict[str, _Property] | None = None
    identities: dict[str, Identity] | None = None
    is_deleted: bool = False

    def value_of(self, name: str) -> str:
        return str((self.properties or {}).get(name, _Property()).value)

    @property
    def said(self) -> list[_ThreadComment]:
        return [it for it in self.comments if it.comment_type != "system" and not it.is_deleted]


def read_threads(api: Api, number: int) -> list[Thread]:
    found = api.get(Many[Thread], api.site.git("pullrequests", number, "threads")).value
    return sorted((thread for thread in found if not thread.is_deleted), key=lambda thread: thread.id)


def thread_remarks(api: Api, pull: PullRequest, thread: Thread, pushes: list[Iteration]) -> list[Remark]:
    compared = (thread.pull_request_thread_context or _Context()).iteration_context
    shown = compared.second_comparing_iteration if compared else None
    commit = next((push.source_ref_commit.commit_id for push in pushes if push.id == shown), None)
    return [_thread_remark(api, pull, thread, comment).but(commit=commit) for comment in thread.said]


def comment_on_pull(
    api: Api, pull: PullRequest, mark: str, body: str, rest_url: str = "", thread: str | None = None
) -> Remark:
    """In that thread or, if there is none or it was deleted, in one of its own."""
    text = _encode(mark, body, pull.url, _LIMIT, rest_url)
    return _thread_remark(api, pull, *api.settle(lambda: _ensure_on_pull(api, pull.number, text, thread)))


def resolve(api: Api, pull: PullRequest, thread: str) -> None:
    """One that a person has settled in some other way is left as they put it."""
    if any(str(it.id) == thread and it.status not in _RESOLVED for it in read_threads(api, pull.number)):
        url = api.site.git("pullrequests", pull.number, "threads", thread)
        api.send(Payload, "PATCH", url, {"status": "fixed"}, repeatable=True)


def _ensure_on_pull(api: Api, number: int, text: str, within: str | None) -> tuple[Thread, _ThreadComment]:
    wanted, threads = _decode(text), read_threads(api, number)
    url = api.site.git("pullrequests", number, "threads")
    for thread, old in ((it, comment) for it in threads for comment in it.said):
        if (said := _decode_thread_comment(api, old)).mark == wanted.mark:
            if said.digest == wanted.digest:
                return thread, old
            url = f"{url}/{thread.id}/comments/{old.id}"
            return thread, api.send(_ThreadComment, "PATCH", url, {"content": text}, repeatable=True)
    comment = {"content": text, "commentType": "text", "parentCommentId": 0}
    if parent := next((thread for thread in threads if str(thread.id) == within and thread.comments), None):
        reply = comment | {"parentCommentId": parent.comments[0].id}
        return parent, api.send(
            _ThreadComment, "POST", f"{url}/{parent.id}/comments", reply, repeatable=False
        )
    # An active thread would hold up the merge wherever a policy wants comments resolved.
    started = api.send(Thread, "POST", url, {"comments": [comment], "status": "closed"}, repeatable=False)
    return started, started.comments[0]


def _decode_thread_comment(api: Api, comment: _ThreadComment) -> _Decoded:
    return _decode(comment.content, comment.author.id == api.me)


def _thread_remark(api: Api, pull: PullRequest, thread: Thread, comment: _ThreadComment) -> Remark:
    said, place = _decode_thread_comment(api, comment), thread.thread_context or _FileRange()
    kind = RemarkKind.INLINE if place.file_path else RemarkKind.PULL_COMMENT
    start = place.right_file_start or place.left_file_start
    edited = (comment.last_content_updated_date or comment.published_date) > comment.published_date
    return Remark(
        id=f"{kind}-{thread.id}-{comment.id}",
        kind=kind,
        author=comment.author.id,
        at=comment.published_date,
        body=said.body,
        url=f"{pull.url}?discussionId={thread.id}",
        edited_at=comment.last_content_updated_date if edited else None,
        # Nobody but its author can edit a comment in a thread.
        edited_by=comment.author.id if edited else None,
        mark=said.mark,
        path=place.file_path.removeprefix("/") or None,
        line=start.line if start else None,
        thread=str(thread.id),
        resolved=thread.status in _RESOLVED,
    )
