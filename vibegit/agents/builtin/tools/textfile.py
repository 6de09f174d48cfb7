"""Showing a file as plain LF text, and storing changed text in the file's own encoding and line endings."""

import codecs
import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from vibegit.agents.builtin.tools.paths import ToolError

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_SNIFFED_BYTES = 8_000
_MOST_ALIGNED_LINES = 500
"""Beyond this, frequent lines anchor nothing: on repetitive text an exact alignment takes minutes."""
FALLBACK = "latin-1"
"""It gives every byte a character, so a file in any other encoding keeps the bytes that are not edited."""


@dataclass(frozen=True)
class TextFile:
    raw: str
    encoding: str = "utf-8"
    bom: bytes = b""

    @classmethod
    def of(cls, content: bytes) -> "TextFile | None":
        """None for a binary file."""
        bom = next((bom for bom in _BOMS if content.startswith(bom)), b"")
        encoding, body = _BOMS.get(bom, "utf-8"), content[len(bom) :]
        try:
            file = cls(body.decode(encoding), encoding, bom)
        except UnicodeDecodeError:
            file = cls(body.decode(FALLBACK), FALLBACK, bom)
        return None if "\0" in file.raw[:_SNIFFED_BYTES] else file

    @property
    def text(self) -> str:
        return with_lf(self.raw)

    @property
    def lines(self) -> list[str]:
        return self.text.removesuffix("\n").split("\n") if self.raw else []

    def encode(self, text: str) -> bytes:
        """The file's bytes once its text is `text`."""
        try:
            return self.bom + _with_endings_of(self.raw, text).encode(self.encoding)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file is not UTF-8, and cannot hold {error.object[error.start]!r}. Use an escape for it."
            ) from error


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def _with_endings_of(raw: str, text: str) -> str:
    crlf = raw.count("\r\n")
    if crlf == 0:
        return text
    if crlf == raw.count("\n"):
        return text.replace("\n", "\r\n")
    old, new = _LINE.findall(raw), _LINE.findall(text)
    usual = "\r\n" if crlf * 2 > raw.count("\n") else "\n"
    sources = counterparts([with_lf(line) for line in old], new)
    endings = [_ending(old[source]) or usual for source in sources]
    return "".join(line.replace("\n", ending) for line, ending in zip(new, endings, strict=True))


def _ending(line: str) -> str:
    return next((ending for ending in ("\r\n", "\n") if line.endswith(ending)), "")


def shared_start(old: list[str], new: list[str]) -> int:
    """How many lines both begin with."""
    differences = (index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(old), len(new)))


def counterparts(old: list[str], new: list[str]) -> list[int]:
    """For each new line, the old line that it keeps, replaces or follows."""
    head = shared_start(old, new)
    tail = shared_start(old[head:][::-1], new[head:][::-1])
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    matcher = SequenceMatcher(None, before, after, autojunk=len(before) + len(after) > _MOST_ALIGNED_LINES)
    middle = [
        max(head + min(start + step, end - 1), 0)
        for _, start, end, low, high in matcher.get_opcodes()
        for step in range(high - low)
    ]
    return [*range(head), *middle, *range(len(old) - tail, len(old))]
