"""The messages of a conversation, independent of any API."""

import re
import uuid
from dataclasses import dataclass
from enum import Enum, auto
from itertools import takewhile
from typing import Any

from pydantic_core import from_json

from vibegit.agents.call import Image

Json = dict[str, Any]

PLACEHOLDER = "(nothing)"
"""Replaces an empty reply: servers refuse an empty turn, and some refuse two user turns in a row."""

CHARS_PER_TOKEN = 4
_IMAGE_CHARS = 1_600 * CHARS_PER_TOKEN


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: Json


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    raw: str
    arguments: Json | None
    """None when `raw` is cut off or is no JSON object. Such a call is never repaired, and never run."""

    @classmethod
    def of(cls, call_id: str | None, name: str | None, raw: str, *, cut: bool) -> "ToolCall":
        # Local models invent names and omit ids, and servers refuse a history that holds either.
        safe_name = re.sub(r"[^A-Za-z0-9_-]", "_", name or "unnamed")[:64]
        call_id = call_id or f"call_{uuid.uuid4().hex[:16]}"
        return cls(call_id, safe_name, raw, None if cut else parse_object(raw))

    @property
    def valid_json(self) -> str:
        return self.raw if self.arguments else "{}"


def parse_object(raw: str) -> Json | None:
    try:
        value = from_json(raw.strip() or "{}", allow_inf_nan=False)
    except (ValueError, TypeError):
        return None
    return value if isinstance(value, dict) else None


class Ending(Enum):
    DONE = auto()
    CUT = auto()
    """Cut off by the output cap."""
    PAUSED = auto()
    """The server wants the turn sent back, so that the model can go on."""
    REFUSED = auto()
    WINDOW_FULL = auto()


@dataclass(frozen=True)
class UserMessage:
    text: str
    images: tuple[Image, ...] = ()

    @property
    def chars(self) -> int:
        return len(self.text) + len(self.images) * _IMAGE_CHARS


@dataclass(frozen=True)
class Reply:
    ending: Ending
    text: str = ""
    thinking: str = ""
    calls: tuple[ToolCall, ...] = ()
    echo: tuple[Json, ...] = ()
    """The reply as its API wants it back, with signatures and fields that vibe does not know."""

    @property
    def chars(self) -> int:
        return len(self.text) + sum(len(call.valid_json) for call in self.calls)


@dataclass(frozen=True)
class Result:
    call: ToolCall
    text: str
    failed: bool = False


@dataclass(frozen=True)
class Results:
    each: tuple[Result, ...]

    @property
    def chars(self) -> int:
        return sum(len(result.text) for result in self.each)


Entry = UserMessage | Reply | Results


@dataclass(frozen=True)
class ModelRequest:
    system: str
    tools: tuple[ToolSpec, ...]
    history: tuple[Entry, ...]
    must_answer: bool = False
    """The tools are still listed, since thinking blocks are tied to them, but may not be called."""
    cap: int | None = None
    """Fewer output tokens than usual, for a reply that is known to be short."""

    @property
    def has_new_images(self) -> bool:
        """Whether `read` has added images since the model last replied."""
        newest = takewhile(lambda entry: isinstance(entry, UserMessage), reversed(self.history[1:]))
        return any(isinstance(entry, UserMessage) and entry.images for entry in newest)

    @property
    def chars(self) -> int:
        listed = sum(len(tool.description) + len(str(tool.schema)) for tool in self.tools)
        return len(self.system) + listed + sum(entry.chars for entry in self.history)
