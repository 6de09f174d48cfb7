"""The built-in agent's conversation as data, saved as the changes that each turn makes to it."""

import hashlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from enum import Enum
from typing import Any

from pydantic import TypeAdapter

from vibegit.agents.builtin.messages import Entry, Json, Reply, Results, ToolSpec, UserMessage
from vibegit.agents.call import Call, Image
from vibegit.text import encodable

_KINDS: dict[str, type[Entry]] = {"message": UserMessage, "reply": Reply, "results": Results}


@dataclass
class Progress:
    history: list[Entry] = field(default_factory=list)
    tools: tuple[ToolSpec, ...] = ()
    """Those that the model is shown. They stay the same for a role that takes the conversation over."""
    written_for: str = ""
    """See `setting_of`. Empty if a reply was redacted, which breaks its signature."""
    job: str = ""
    told: str = ""
    """What people have said since."""
    follow_up: str = ""
    answer: str = ""
    opening: str = ""
    """The first message."""
    earlier: str = ""
    """The steps after the first message that other models took."""
    steps: int = 0
    handovers: int = 0
    tokens: int = 0
    """The size of the history: as the server counted it up to the last reply, estimated from there."""


def setting_of(call: Call) -> str:
    """Vendors sign a model's thoughts, and take them back only for the same model and system prompt."""
    model = call.model
    facts = (str(model), model.provider.kind.value, call.instructions)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


class Recorder:
    """Gives the change since the last time that it was asked, redacted."""

    def __init__(self, saved: Progress, redact: Callable[[str], str]) -> None:
        self._saved = replace(saved, history=list(saved.history))
        self._redact = redact
        self._is_altered = False

    def change(self, now: Progress) -> tuple[Json, Sequence[Entry]]:
        """With the new entries. It is empty if nothing has changed."""
        old = self._saved.history
        kept = next(
            (n for n, pair in enumerate(zip(old, now.history, strict=False)) if pair[0] is not pair[1]), None
        )
        kept = min(len(old), len(now.history)) if kept is None else kept
        new = now.history[kept:]
        self._is_altered &= kept > 0
        added = [self._entry(entry) for entry in new]
        now = replace(now, history=list(now.history), written_for="" if self._is_altered else now.written_for)
        names = (each.name for each in fields(Progress) if each.name != "history")
        values = {
            name: getattr(now, name) for name in names if getattr(now, name) != getattr(self._saved, name)
        }
        self._saved = now
        if not values and not new and kept == len(old):
            return {}, ()
        if "tools" in values:
            values["tools"] = [asdict(tool) for tool in now.tools]
        return {"set": _mapped(values, self._redact), "keep": kept, "add": added}, new

    def _entry(self, entry: Entry) -> Json:
        kind = next(name for name, each in _KINDS.items() if isinstance(entry, each))
        images = entry.images if isinstance(entry, UserMessage) else ()
        plain = _mapped(asdict(replace(entry, images=()) if isinstance(entry, UserMessage) else entry), str)
        redacted = _mapped(plain, self._redact)
        is_altered = isinstance(entry, Reply) and redacted != plain
        self._is_altered |= is_altered
        pictures = [[image.media_type, b64encode(image.data).decode()] for image in images]
        return {"kind": kind, "fields": redacted, "images": pictures, "redacted": is_altered}


def restored(changes: Sequence[Json]) -> Progress:
    """Raises ValueError, KeyError or TypeError if they are not what a `Recorder` gave."""
    values: Json = {}
    saved: list[Json] = []
    for change in changes:
        values |= change["set"]
        saved[change["keep"] :] = change["add"]
    progress = TypeAdapter(Progress).validate_python(values)
    progress.history = list(_entries(saved))
    return progress


def ends_in_redacted_calls(changes: Sequence[Json]) -> bool:
    """Such calls must not be run: they would write the mark in place of the secret."""
    last: Json = next((change["add"][-1] for change in reversed(changes) if change["add"]), {})
    return bool(last.get("redacted") and last["fields"]["calls"])


def _entries(saved: Sequence[Json]) -> Iterator[Entry]:
    adapters: dict[str, TypeAdapter[Entry]] = {name: TypeAdapter(kind) for name, kind in _KINDS.items()}
    for each in saved:
        entry = adapters[each["kind"]].validate_python(each["fields"])
        if isinstance(entry, UserMessage):
            images = (Image(media_type=kind, data=b64decode(data)) for kind, data in each["images"])
            entry = replace(entry, images=tuple(images))
        yield entry


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    """As JSON, with each text changed by itself: a secret that is escaped twice would not be recognised."""
    match value:
        case Enum():
            return value.value
        case str():
            return change(encodable(value))
        case dict():
            return {change(encodable(key)): _mapped(inner, change) for key, inner in value.items()}
        case list() | tuple():
            return [_mapped(inner, change) for inner in value]
    return value
