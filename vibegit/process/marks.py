"""Masks the secrets in code that a model reads, and records which value each mark hides."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vibegit.process.secrets import MARK, Secrets

_MARKS = re.compile(rf"{re.escape(MARK)}(?>(?:\n[ \t]*{re.escape(MARK)})*)")
"""One mark, or one for each line of a long value."""

_CONTEXT = 200


class Masked(NamedTuple):
    text: str
    values: list[str]
    """One for each mark in the text. Where the code really holds the mark's text, that is the value."""


class MarkContext(NamedTuple):
    """The text around a mark. `line` and `before` have no white space, so that indentation does not matter."""

    name: str
    """The last word before it, normalised so that `mapsKey` and `MAPS_KEY` are the same."""
    line: str
    before: str
    values: tuple[str, ...]


def mask(text: str, secrets: Secrets) -> Masked:
    """Keeps the number of lines: a secret of several gets a mark on each."""
    parts, values, position = [], [], 0
    for start, end in secrets.spans(text):
        plain, hidden = text[position:start], text[start:end].split("\n")
        parts += [plain, "\n".join([MARK] * len(hidden))]
        values += [MARK] * plain.count(MARK) + hidden
        position = end
    values += [MARK] * text.count(MARK, position)
    return Masked("".join([*parts, text[position:]]), values)


def mark_contexts(text: str, values: Sequence[str], start: int = 0) -> Iterator[MarkContext]:
    """One for each match of `_MARKS` from `start` on, where `values` begin too."""
    taken = 0
    for found in _MARKS.finditer(text, start):
        before = text[max(found.start() - _CONTEXT, 0) : found.start()]
        after = text[found.end() : found.end() + _CONTEXT]
        line = before.rpartition("\n")[2] + found[0] + after.partition("\n")[0]
        words = re.findall(r"\w[\w-]*", before.replace(MARK, " ")) or [""]
        count = found[0].count(MARK)
        name = re.sub("[_-]", "", words[-1]).casefold()
        yield MarkContext(name, squeezed(line), squeezed(before), tuple(values[taken : taken + count]))
        taken += count


def filled(text: str, values: Sequence[str]) -> str:
    first, *rest = text.split(MARK)
    return first + "".join(value + part for value, part in zip(values, rest, strict=True))


def squeezed(text: str) -> str:
    return "".join(text.split())
