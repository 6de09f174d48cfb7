"""Keeps new secrets out of commits, and the redaction mark from replacing a real value."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from vibegit.config import PATH
from vibegit.errors import AgentError
from vibegit.git.diffs import is_utf8_text
from vibegit.git.objects import Difference, Entry, Objects, Oid
from vibegit.process.marks import mark_contexts, mask, squeezed
from vibegit.process.secrets import MARK, Found, Secrets, blank, digest

_BETWEEN_LINES = re.compile(r"\s+|\\+[rn]")


class _Suspect(NamedTuple):
    path: str
    found: Found
    written: str
    """As the file has it, which may be escaped or encoded."""

    def is_in(self, text: str) -> bool:
        return _holds(text, self.found.value) or _holds(text, self.written)


def refuse_secrets(
    objects: Objects,
    start: Oid,
    changes: Mapping[str, Difference],
    left_out: Collection[str],
    secrets: Secrets,
) -> None:
    """Raises AgentError if the changes to the tree `start` add a secret, or a mark in place of one.

    `left_out` is only saved as a patch.
    """
    suspects: list[_Suspect] = []
    has_marks = False
    for path, change in changes.items():
        if change.new is None:
            continue
        new = objects.content(change.new)
        has_marks |= MARK.encode() in new
        if path in left_out and is_utf8_text(new) and is_utf8_text(objects.content(change.old)):
            continue  # its patch is text, and is redacted
        text = _searchable(new) if change.old else f"{path}\n{_searchable(new)}"
        suspects += _suspects(path, text, secrets)
    if unheld := _not_held(objects, start, suspects, (change.old for change in changes.values())):
        raise _refusal(unheld[0], secrets)
    if has_marks and (marked := _misplaced_mark(objects, start, changes, secrets)):
        raise AgentError(
            f"The change to {secrets.redact(marked)} puts {MARK} in place of a value that was hidden from "
            "the agent, so none of it was committed.",
            "Leave that value where it is, or move its line with a command such as sed, without retyping it.",
        )


def without_new_secrets(objects: Objects, start: Oid, patch: str, secrets: Secrets) -> str:
    """A patch as it may be stored. What the tree `start` holds stays, or the patch would not apply."""
    suspects = list(_suspects("", patch, secrets))
    new = {suspect.found.value for suspect in _not_held(objects, start, suspects, ())}
    return blank(patch, secrets.spans(patch, only=new))


def _suspects(path: str, text: str, secrets: Secrets) -> Iterator[_Suspect]:
    distinct = {found.value: found for found in secrets.scan(text)}
    return (_Suspect(path, found, text[found.start : found.end]) for found in distinct.values())


def _not_held(
    objects: Objects, start: Oid, suspects: list[_Suspect], likely: Iterable[Entry | None]
) -> list[_Suspect]:
    """Those that are in no file of the tree. The `likely` files come first, and mostly settle it."""
    if not suspects:
        return []
    for text in _texts(objects, start, likely):
        suspects = [suspect for suspect in suspects if not suspect.is_in(text)]
        if not suspects:
            break
    return suspects


def _texts(objects: Objects, start: Oid, likely: Iterable[Entry | None]) -> Iterator[str]:
    for entry in filter(None, likely):
        yield _searchable(objects.content(entry))
    for path, entry in objects.walk(start):
        yield f"{path}\n{_searchable(objects.content(entry))}"


def _holds(text: str, value: str) -> bool:
    """Line by line, so that a long value may be indented or escaped differently."""
    if value in text:
        return True
    lines = _BETWEEN_LINES.split(value)
    return max(map(len, lines)) >= 40 and all(line in text for line in lines)


def _refusal(suspect: _Suspect, secrets: Secrets) -> AgentError:
    # The digest of a password could be guessed from, and this message is stored.
    entry = "its value" if suspect.found.from_environment else f'"{digest(suspect.found.value)}"'
    return AgentError(
        f"The change to {secrets.redact(suspect.path)} holds a secret ({suspect.found.description}), "
        "so none of it was committed.",
        f"Read such a value from the environment. If it is no secret, add {entry} to "
        f"security.allow_secrets in {PATH}.",
    )


def _misplaced_mark(
    objects: Objects, start: Oid, changes: Mapping[str, Difference], secrets: Secrets
) -> str | None:
    """The path of a new mark that replaces a value: one that is gone, or one whose line was copied."""
    added: dict[str, str] = {}
    moved: set[str] = set()
    lost: Counter[str] = Counter()
    for path, change in changes.items():
        old, new = (_searchable(objects.content(side)) for side in change)
        lost.update(found.value for found in secrets.scan(old))
        lost.subtract(found.value for found in secrets.scan(new))
        moved |= _marked_lines(old)
        if new.count(MARK) > old.count(MARK):
            added |= dict.fromkeys(sorted(_marked_lines(new)), path)
    added = {line: path for line, path in added.items() if line not in moved}
    if not added:
        return None
    if any(count > 0 for count in lost.values()):
        return next(iter(added.values()))
    return _copied_mark(objects, start, added, secrets)


def _copied_mark(objects: Objects, start: Oid, added: Mapping[str, str], secrets: Secrets) -> str | None:
    """The path of an added line that repeats a line of the tree as a model is shown it."""
    shown: set[str] = set()
    literal: set[str] = set()
    # Searching every file for secrets would be slow. The source has the same text just before its value.
    leads = {line.partition(MARK)[0][-4:] for line in added}
    for _, entry in objects.walk(start):
        data = objects.content(entry)
        if not is_utf8_text(data):
            continue
        text = data.decode()
        dense = squeezed(text)
        if not any(lead in dense for lead in leads):
            continue
        for place in mark_contexts(*mask(text, secrets)):
            if MARK in place.values:
                literal.add(place.line)
            elif len(place.values) > 1 or re.search(r"\w", place.line.replace(MARK, "")):
                shown.add(place.line)
    sources = shown - literal
    return next((path for line, path in added.items() if any(source in line for source in sources)), None)


def _marked_lines(text: str) -> set[str]:
    return {place.line for place in mark_contexts(text, ())}


def _searchable(data: bytes) -> str:
    text = data.decode(errors="replace")
    if "\0" in text:
        text += "\n" + text.replace("\0", "")  # as UTF-16, which PowerShell writes, would read
    return text
