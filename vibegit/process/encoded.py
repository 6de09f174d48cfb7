"""Decoding the base64 in a text, so that it can be searched and a match traced back to its place."""

import binascii
import re
from bisect import bisect_right
from collections.abc import Iterator

_LETTER = "[A-Za-z0-9+/_-]"
# Raw, escaped or between joined strings, and then indented, quoted or part of a diff.
_BREAK = r"""(?:["'][ +\\,]{0,3})?(?:\r?\n|(?:\\r)?\\n)(?:[+-](?=[ \t]))?[ \t>#"']{0,80}+"""
_ENDS_A_LINE = r"""(?=={0,2}+[ \t]{0,80}+(?:[\r\n"'`\\<]|\Z))"""
# Eleven letters hold the eight bytes of the shortest secret. Nothing is wrapped at fewer than sixteen.
_RUN = re.compile(
    rf"{_LETTER}{{11,}}+(?>(?:(?<={_LETTER}{{16}}){_BREAK}{_LETTER}++{_ENDS_A_LINE})*)",
)
_PIECE = re.compile(rf"(?:{_BREAK})?({_LETTER}++)")
_MAY_GO_ON = re.compile(rf"{_LETTER}{{16}}{_BREAK}\Z")
_PADDING = re.compile("={0,2}")
_STANDARD = str.maketrans("-_", "+/")
_NULS = "A" * 8


class Base64Runs:
    """All that could be base64 in a text. It is decoded as one, since most runs are just long names."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._runs: list[tuple[int, int]] = []
        self._offsets: list[int] = []
        parts, length = [], 0
        for run in _RUN.finditer(text):
            letters = run[0]
            if "\n" in letters or "\\" in letters:
                letters = "".join(_PIECE.findall(letters))
            self._runs.append(run.span())
            self._offsets.append(length)
            parts.append(letters)
            length += len(letters) + len(_NULS)
        self._letters = "".join(part + _NULS for part in parts).translate(_STANDARD)
        self._pieces: dict[int, list[tuple[int, int, int]]] = {}

    def decodings(self) -> Iterator[tuple[int, str]]:
        """Each shift with its bytes as Latin-1. The encoded part may start anywhere in a run."""
        for shift in range(4 if self._letters else 0):
            letters = self._letters[shift:]
            yield shift, binascii.a2b_base64(letters[: len(letters) // 4 * 4]).decode("latin-1")

    def span(self, shift: int, start: int, end: int) -> tuple[int, int]:
        """The part of the text that encodes these bytes of a decoding."""
        first = self._place(shift + start * 4 // 3)
        last = self._place(shift + (end * 4 - 1) // 3) + 1
        padding = _PADDING.match(self._text, last)
        return first, padding.end() if padding else last

    def _place(self, letter: int) -> int:
        run = bisect_right(self._offsets, letter) - 1
        pieces = self._pieces_of(run)
        offset, start, end = pieces[bisect_right(pieces, letter, key=lambda piece: piece[0]) - 1]
        return min(start + letter - offset, end - 1)

    def _pieces_of(self, run: int) -> list[tuple[int, int, int]]:
        """Each line of a run: its offset among the letters, and its start and end in the text."""
        if run not in self._pieces:
            pieces, offset = [], self._offsets[run]
            for piece in _PIECE.finditer(self._text, *self._runs[run]):
                pieces.append((offset, *piece.span(1)))
                offset += len(piece[1])
            self._pieces[run] = pieces
        return self._pieces[run]


def wrapped_from(text: str, end: int, floor: int) -> int:
    """Moves `end`, the start of a line, back over the lines of base64 that may go on there."""
    while end > floor and _MAY_GO_ON.search(text, max(end - 24, 0), end):
        end = text.rfind("\n", 0, end - 1) + 1
    return end
