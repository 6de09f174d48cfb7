"""Marking a body as vibe's own, and fitting it into a forge's size limit."""

import re
from urllib.parse import quote, unquote

from vibegit.forges.markdown import blocks, closing_fence

_MARKER = re.compile(r"<!-- vibe:(\S+) -->(?:\r?\n|\Z)")


def marked(mark: str, body: str) -> str:
    """Puts the marker first, where truncation cannot remove it and quoted text cannot imitate it."""
    if not mark:
        raise ValueError("a comment needs a mark")
    return f"<!-- vibe:{quote(mark, safe='/:')} -->\n{body}"


def mark_of(body: str) -> str | None:
    """Anyone can type a marker. It means something only in a comment by vibe's own account."""
    found = _MARKER.match(body)
    return unquote(found[1]) if found else None


def fit(body: str, limit: int, rest_url: str = "") -> str:
    """The start of `body` in at most `limit` characters, with open blocks closed and a note of the cut."""
    body = body.encode(errors="replace").decode().replace("\0", "").rstrip()
    if len(body) <= limit:
        return body
    link = f" [Read all of it]({rest_url})." if rest_url else ""
    note = f"\n\n*Cut from {len(body):,} characters.*{link}"
    length = limit - len(note)
    while length > 0:
        start = _start(body, length)
        ending = closing_fence(start) + _closing_details(start) + note
        if len(start) + len(ending) <= limit:
            return start + ending
        length = min(length - 1, max(limit - len(ending), length // 2))
    return note.strip()[:limit]


def fit_utf16(body: str, limit: int, rest_url: str = "") -> str:
    """Like `fit`, but counts UTF-16 units, of which an emoji takes two."""
    length = limit
    while True:
        text = fit(body, length, rest_url)
        excess = len(text.encode("utf-16-le")) // 2 - limit
        if excess <= 0:
            return text
        length = min(length, len(text)) - (excess + 1) // 2


def _start(body: str, length: int) -> str:
    """Ends at the end of a line, unless that wastes half of `length`."""
    end = body.rfind("\n", length // 2, length + 1)
    return body[: end if end >= 0 else length]


def _closing_details(text: str) -> str:
    markup = "".join(token.content for token in blocks(text) if token.type == "html_block").lower()
    return "\n\n</details>" * (markup.count("<details") - markup.count("</details"))
