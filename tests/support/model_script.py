"""What a test's script sees of a model request, and what it may answer, independent of any API."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Request:
    format: str
    """`anthropic`, `openai` or `openai-responses`, as in a provider's `kind`."""
    body: dict
    headers: Mapping[str, str]
    system: str = ""
    said: list[str] = field(default_factory=list)
    """The user's messages, oldest first."""
    results: list[str] = field(default_factory=list)
    """The tool results so far, oldest first."""
    last: str = ""
    """The newest user message or tool result."""
    turn: int = 1
    """One more than the number of replies in the history."""
    role: str = ""
    """The built-in role that was named last, since several may share a conversation."""
    first_turn: int = 1
    """The turn at which that role's job began."""
    tools: list[str] = field(default_factory=list)
    images: list[tuple[str, bytes]] = field(default_factory=list)
    cap: int | None = None
    parts: list = field(default_factory=list)
    """Tools, system text and history, in the order in which a prompt cache reads them."""

    @property
    def prompt(self):
        return self.said[0]

    @property
    def step(self):
        """The turn within the newest role's job, from 1."""
        return self.turn - self.first_turn + 1

    @property
    def model(self):
        return self.body["model"]

    @property
    def tokens(self):
        return tokens(self.parts)

    def heard(self, text):
        if named := re.search(r"<your_role>\nYou are the (\w+)", text):
            self.role, self.first_turn = named[1], self.turn
        self.said.append(text)
        self.last = text

    def got(self, result):
        self.results.append(result)
        self.last = result


@dataclass(frozen=True)
class Use:
    """A tool call. `arguments` is the JSON text, so that it can be broken."""

    name: str
    arguments: str


def use(name, /, **arguments):
    return Use(name, json.dumps(arguments))


@dataclass(frozen=True)
class Failure:
    """An error in the format's own envelope, or exactly `body` if that is given."""

    status: int
    message: str = "Something went wrong"
    type: str = "api_error"
    code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Any = None


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Use, ...] = ()
    thinking: str = ""
    stop: str = ""
    """`length` or `refusal`; any other word goes out as it is."""
    breaks: str | Failure = ""
    """What happens in place of the stream's end: `close`, `reset`, `hang`, or an error event."""


@dataclass(frozen=True)
class Raw:
    """A stream of exactly these `data:` values, for one server's quirks."""

    events: list


@dataclass(frozen=True)
class Silence:
    """The request is read and never answered."""


@dataclass(frozen=True)
class Counts:
    prompt: int
    cached: int
    output: int


class Malformed(Exception):
    """The real API would answer 400."""


def require(condition, message):
    if not condition:
        raise Malformed(message)


def fields(value, where, required, optional=""):
    require(isinstance(value, dict), f"{where}: should be an object")
    missing = set(required.split()) - value.keys()
    unknown = value.keys() - {*required.split(), *optional.split()}
    require(not missing, f"{where}: missing {sorted(missing)}")
    require(not unknown, f"{where}: extra inputs are not permitted: {sorted(unknown)}")


def filled(text, where):
    require(isinstance(text, str) and text.strip(), f"{where}: text must be non-empty")
    return text


def json_object(text, where):
    try:
        require(isinstance(json.loads(text), dict), f"{where}: should be a JSON object")
    except (TypeError, ValueError) as error:
        raise Malformed(f"{where}: invalid JSON") from error


def digest(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]


def tokens(parts):
    return sum(len(json.dumps(part)) // 4 for part in parts)


def pieces(text):
    """`text` in a few fragments, as a stream delivers it."""
    size = len(text) // 3 + 1
    return [text[start : start + size] for start in range(0, len(text), size)]
