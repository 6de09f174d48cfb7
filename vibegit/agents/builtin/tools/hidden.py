"""Puts a secret back where the model writes the redaction mark that it was shown."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from vibegit.agents.builtin.tools.paths import ToolError
from vibegit.process.marks import MarkContext, Masked, filled, mark_contexts, mask
from vibegit.process.secrets import MARK, Secrets

LITERAL = "[redacted!]"
"""How a model asks for the text of the mark itself."""

_SHORTEST_SECRET = 16
_UNKNOWN = "\0"
_PUT_BACK = f"The hidden value was stored in place of {MARK}. If you meant that very text, write {LITERAL}."
_LEFT = (
    f"{MARK} was stored as plain text. If it stands for a hidden value, read the file that holds the value, "
    "and write this again with the same name before the mark."
)
_AMBIGUOUS = (
    f"{MARK} could stand for several hidden values, so nothing changed. Use edit on one at a time, or move "
    f"the lines with a command. For that very text, write {LITERAL}."
)


class Restored(NamedTuple):
    text: str
    values: tuple[str, ...] = ()
    """The hidden values that were put in."""
    has_unknown_mark: bool = False

    @property
    def note(self) -> str:
        put_back = f"\n{_PUT_BACK}" if self.values else ""
        return put_back + (f"\n{_LEFT}" if self.has_unknown_mark else "")


class HiddenValues:
    """What the marks stood for in the files that one conversation has opened."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._seen: dict[str, set[MarkContext]] = defaultdict(set)

    def mask(self, text: str) -> Masked:
        masked = mask(text, self._secrets)
        for place in mark_contexts(*masked):
            self._seen[place.name].add(place)
        return masked

    def note_output(self, output: str) -> None:
        """A command's output comes redacted. Its marks must not be taken for a known value of the same name."""
        for place in mark_contexts(output, [_UNKNOWN] * output.count(MARK)):
            self._seen[place.name].add(place)

    def restore(
        self, text: str, own: Sequence[MarkContext], *, before: str = "", renames: bool = False
    ) -> Restored:
        """A mark is known by the name before it, first among `own`, the places that `text` replaces.

        With `renames`, one mark in place of one other is the same value, whatever its name.
        """
        wanted = list(mark_contexts(before + text, [MARK] * text.count(MARK), len(before)))
        by_name: dict[str, list[MarkContext]] = {}
        for place in own:
            by_name.setdefault(place.name, []).append(place)
        times_wanted = Counter(place.name for place in wanted)
        values: list[str] = []
        has_unknown_mark = False
        for place in wanted:
            named = by_name.get(place.name, [])
            if len(named) < times_wanted[place.name]:  # one of them comes from elsewhere
                named = [*named, *self._seen[place.name]]
            if renames and len(wanted) == len(own) == 1:
                named = [*named, *own]
            known = _choose(place, named)
            has_unknown_mark |= known is None
            values += known or place.values
        hidden = tuple(value for value in values if value != MARK)
        return Restored(filled(text, values).replace(LITERAL, MARK), hidden, has_unknown_mark)

    def check(self, old: str, new: str, restored: Restored) -> None:
        """Refuses a file's new text if a mark would take a value's place, or a value would be exposed."""
        hidden = mask(old, self._secrets).values if restored.has_unknown_mark else ()
        if any(value not in new for value in hidden):
            raise ToolError(
                f"{MARK} stands for a value in this file that is hidden from you, and this would destroy "
                "that value. Use edit on that line alone, or keep the name before the mark."
            )
        long_values = {value for value in restored.values if len(value) >= _SHORTEST_SECRET}
        shown = mask(new, self._secrets).text if long_values else ""
        if any(value in shown for value in long_values):
            raise ToolError(f"Keep the text next to {MARK} as it was, or its value cannot be put back.")


def _choose(wanted: MarkContext, named: Iterable[MarkContext]) -> tuple[str, ...] | None:
    """It never guesses: the wrong key in the right place would pass every review."""
    fitting = [place for place in named if len(place.values) == len(wanted.values)]
    if all(_UNKNOWN in place.values for place in fitting):
        return None
    same_line = [place for place in fitting if place.line == wanted.line]
    same_lead = [place for place in fitting if place.before == wanted.before]
    for candidates in (fitting, same_line, same_lead):
        if len({place.values for place in candidates}) == 1 and _UNKNOWN not in candidates[0].values:
            return candidates[0].values
    raise ToolError(_AMBIGUOUS)
