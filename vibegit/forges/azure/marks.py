"""Fitting and marking text for Azure DevOps, which may strip HTML comments and rewrite what is left.

A marked comment starts with a link whose fragment holds the mark, a digest of the text as it was sent, and the
HTML comments that stood on lines of their own. Reading it gives all of those back.
"""

import hashlib
import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from vibegit.forges.body import fit, marked
from vibegit.forges.markdown import blocks, lines_of

_LINK = re.compile(r"\[vibe\]\([^\s#)]*#vibe=([^\s,)]+),([0-9a-f]+)((?:,[^\s,)]+)*)\)\s*")
_NOTE = re.compile(r"<!--.{0,300}-->\s*")
_MAX_NOTES = 10


class _Decoded(NamedTuple):
    body: str
    mark: str | None = None
    digest: str = ""


def fit_utf16(body: str, limit: int, rest_url: str = "") -> str:
    """Azure DevOps counts UTF-16 units, of which an emoji takes two."""
    room = limit
    while (excess := len((text := fit(body, room, rest_url)).encode("utf-16-le")) // 2 - limit) > 0:
        room = min(room, len(text)) - (excess + 1) // 2
    return text


def _encode(mark: str, body: str, url: str, limit: int, rest_url: str = "") -> str:
    if not mark:
        raise ValueError("a comment needs a mark")
    digest = hashlib.sha256(f"{rest_url} {body}".encode(errors="replace")).hexdigest()[:12]
    found = [it for it in blocks(body) if it.type == "html_block" and _NOTE.fullmatch(it.content)]
    notes = {token.map[0]: token.content.strip() for token in found[:_MAX_NOTES] if token.map}
    shown = "\n".join(line for number, line in enumerate(lines_of(body)) if number not in notes)
    fragment = ",".join(quote(part, safe="/:") for part in (mark, digest, *notes.values()))
    return fit_utf16(f"[vibe]({url}#vibe={fragment})\n\n{shown}", limit, rest_url)


def _decode(text: str, own: bool = True) -> _Decoded:
    """Anyone can type such a link. It means something only in a comment by vibe's `own` account."""
    found = _LINK.match(text)
    if not found:
        return _Decoded(text)
    mark, shown, notes = unquote(found[1]), text[found.end() :], map(unquote, found[3].split(",")[1:])
    if not own:
        return _Decoded(marked(mark, shown))
    return _Decoded(marked(mark, "\n\n".join([shown, *notes])), mark, found[2])
