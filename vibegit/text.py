"""Shortening untrusted text and making it safe to show."""

import difflib
import re
from collections.abc import Iterable

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b(?:\[[0-9;]*m|\(B)")


def uncoloured(text: str) -> str:
    """Some programs colour their output even when it goes to a pipe."""
    return _COLOUR.sub("", text)


def printable(text: str) -> str:
    """Spells out escape sequences and direction overrides, so that a terminal shows them as text."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def encodable(text: str) -> str:
    """An argument in another encoding reaches Python with lone surrogates, which nothing can store."""
    return text.encode(errors="replace").decode()


def one_line(text: str, limit: int = 200) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def fold(text: str) -> str:
    """The form in which titles are compared: letter case and spacing aside."""
    return " ".join(text.casefold().split())


def clip(text: str, cap: int, rest: str = "", *, head: float = 0.5) -> str:
    """At most `cap` characters. `head` is the share kept from the start; `rest` says where the whole is."""
    if len(text) <= cap:
        return text
    mark = f"\n[… cut from {len(text):,} characters{'; ' + rest if rest else ''} …]\n"
    kept = max(cap - len(mark), 0)
    first = int(kept * head)
    return text[:first] + mark + text[len(text) - (kept - first) :]


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing in `text` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def suggest(word: str, known: Iterable[str], *, likeness: float = 0.5) -> str:
    """A sentence that names the nearest known word, if one is near enough."""
    nearest = difflib.get_close_matches(word.casefold(), sorted(known), n=1, cutoff=likeness)
    return f"Did you mean {nearest[0]}?" if nearest else ""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def names(items: Iterable[object], shown: int = 5) -> str:
    """The first few, on one line, and how many more there are."""
    texts = [one_line(str(item)) for item in items]
    more = f" and {len(texts) - shown:,} more" if len(texts) > shown else ""
    return ", ".join(texts[:shown]) + more
