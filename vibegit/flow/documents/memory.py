"""Picks the entries of a project's memory that bear on a task, by the rare words that they share with it."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator

MAX_ENTRIES = 10

_COMMON_WORDS = """
add all also always and any are been before but can change does don each for from has have how into its just
make may more must never new not now one only other our out should such than that the their them then there
these they this use was were what when where which will with would you your
"""
_COMMON = frozenset(_COMMON_WORDS.split())


def recall(documents: Iterable[str], about: str) -> list[str]:
    """The best first. An entry is a list item or a paragraph, and its heading counts as part of it."""
    entries = {entry: _words(f"{heading} {entry}") for text in documents for heading, entry in _entries(text)}
    spread = Counter(word for words in entries.values() for word in words)
    wanted = _words(about)
    scores = {
        entry: sum(math.log(1 + len(entries) / spread[word]) for word in words & wanted) / len(words) ** 0.25
        for entry, words in entries.items()
        if words & wanted
    }
    return sorted(scores, key=lambda entry: -round(scores[entry], 6))[:MAX_ENTRIES]


def _entries(text: str) -> Iterator[tuple[str, str]]:
    heading = ""
    for block in re.split(r"(?m)^(#+ .*)$|^[ \t]*$|^(?:[-*+]|\d+\.) ", text):
        if block and block.startswith("#"):
            heading = block
        elif block and block.strip():
            yield heading, " ".join(block.split())


def _words(text: str) -> frozenset[str]:
    words = (word.casefold() for word in re.findall(r"[A-Z]{3,}(?![a-z])|[^\W\d_][^\W\dA-Z_]{2,}", text))
    return frozenset(re.sub(r"(?<=...)(ings?|ed|es|s|e)$", "", word) for word in words if word not in _COMMON)
