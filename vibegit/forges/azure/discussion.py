"""Reading and writing the comments on a work item."""

from collections.abc import Iterator
from datetime import datetime

from pydantic import AliasChoices, Field

from vibegit.forges.azure.api import PAGE, Api
from vibegit.forges.azure.html import from_html
from vibegit.forges.azure.marks import _decode, _Decoded, _encode
from vibegit.forges.azure.models import Identity, Payload
from vibegit.forges.azure.work_items import item_url
from vibegit.forges.records import Remark, RemarkKind

_LIMIT = 100_000
_VERSION = "7.1-preview.4"


class _ItemComment(Payload):
    # Microsoft's schema has the one name, and its examples the other.
    id: int = Field(validation_alias=AliasChoices("id", "commentId"))
    work_item_id: int
    text: str = ""
    format: str = "html"
    version: int = 1
    created_by: Identity = Identity()
    created_date: datetime
    modified_by: Identity = Identity()
    modified_date: datetime | None = None
    is_deleted: bool = False


class _ItemComments(Payload):
    comments: tuple[_ItemComment, ...]
    continuation_token: str | None = None


def item_remarks(api: Api, number: int) -> list[Remark]:
    return [_item_remark(api, comment) for comment in _item_comments(api, number)]


def comment_on_item(api: Api, number: int, mark: str, body: str, rest_url: str = "") -> Remark:
    text = _encode(mark, body, item_url(api, number), _LIMIT, rest_url)
    return _item_remark(api, api.settle(lambda: _ensure_on_item(api, number, text)))


def _ensure_on_item(api: Api, number: int, text: str) -> _ItemComment:
    wanted, url = _decode(text), api.site.rest("wit", "workitems", number, "comments")
    old = next(
        (it for it in _item_comments(api, number) if _decode_item_comment(api, it).mark == wanted.mark), None
    )
    if old and _decode_item_comment(api, old).digest == wanted.digest and old.modified_by.id in ("", api.me):
        return old
    method, url = ("PATCH", f"{url}/{old.id}") if old else ("POST", url)
    return api.send(
        _ItemComment, method, url, {"text": text}, repeatable=False, version=_VERSION, format="markdown"
    )


def _item_comments(api: Api, number: int) -> Iterator[_ItemComment]:
    url = api.site.rest("wit", "workitems", number, "comments")
    more: dict[str, str] = {}
    while True:
        page = api.get(_ItemComments, url, version=_VERSION, top=PAGE, order="asc", **more)
        yield from (comment for comment in page.comments if not comment.is_deleted)
        if not page.continuation_token:
            return
        more = {"continuationToken": page.continuation_token}


def _decode_item_comment(api: Api, comment: _ItemComment) -> _Decoded:
    text = comment.text if comment.format.lower() == "markdown" else from_html(comment.text)
    return _decode(text, comment.created_by.id == api.me)


def _item_remark(api: Api, comment: _ItemComment) -> Remark:
    said, edited = _decode_item_comment(api, comment), comment.version > 1
    return Remark(
        id=f"{RemarkKind.ISSUE_COMMENT}-{comment.work_item_id}-{comment.id}",
        kind=RemarkKind.ISSUE_COMMENT,
        author=comment.created_by.id,
        at=comment.created_date,
        body=said.body,
        url=f"{item_url(api, comment.work_item_id)}#{comment.id}",
        edited_at=comment.modified_date if edited else None,
        edited_by=comment.modified_by.id if edited else None,
        mark=said.mark,
        issue=comment.work_item_id,
    )
