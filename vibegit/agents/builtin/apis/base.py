"""What a model API has to provide, and the parts that the APIs share."""

import re
from abc import ABC, abstractmethod
from typing import ClassVar

from pydantic import AliasChoices, Field

from vibegit.agents.builtin.messages import (
    PLACEHOLDER,
    Json,
    ModelRequest,
    Reply,
    Results,
    ToolSpec,
    UserMessage,
)
from vibegit.agents.call import Model
from vibegit.config import Thinking
from vibegit.models import Frozen
from vibegit.usage import Usage

_ABOUT_THINKING = re.compile("thinking|effort|reasoning")
_ABOUT_SUMMARIES = re.compile(r"\b(summary|summaries|display)\b")

FILTERED = "the server's content filter stopped the reply"

# Models differ in the levels that they take, so each comes with the next best ones.
OPENAI_EFFORTS: dict[Thinking | None, tuple[str, ...]] = {
    None: (),
    Thinking.OFF: ("none", "minimal", "low"),
    Thinking.LOW: ("low",),
    Thinking.MEDIUM: ("medium",),
    Thinking.HIGH: ("high",),
    Thinking.MAX: ("max", "xhigh", "high"),
}


class Reader(ABC):
    """Builds one reply from its stream of events."""

    def __init__(self) -> None:
        self.over = False
        """The stream's closing event has come."""
        self.chars = 0
        """How much the model has written so far."""
        self.usage: Usage | None = None
        """The server's latest count."""

    @abstractmethod
    def feed(self, data: str) -> None:
        """Raises `Failure` for an error event, and pydantic's `ValidationError` for a malformed one."""

    @abstractmethod
    def reply(self) -> Reply | None:
        """None if the stream ended before the reply did."""


class ModelApi(ABC):
    path: ClassVar[str]
    extras: ClassVar[tuple[str, ...]]
    """Fields that a request can do without, should a compatible server refuse them."""
    key_header: ClassVar[str] = "authorization"
    no_tool_choice: ClassVar[object] = "none"
    empty_reply: ClassVar[Json] = {"role": "assistant", "content": PLACEHOLDER}

    def __init__(self, model: Model, thinking: Thinking | None) -> None:
        self.model = model
        self.thinking = thinking
        base, mark, query = (model.provider.base_url or "").partition("?")
        self.url = self._root(base.rstrip("/")) + self.path + mark + query
        self._asks_for_summary = thinking is not Thinking.OFF
        self._refused_thinking = 0
        self._refused_extras: set[str] = set()

    def body(self, request: ModelRequest, cap: int) -> Json:
        body: Json = {"model": self.model.name, "stream": True}
        if options := self._thinking_options(cap)[self._refused_thinking :]:
            body |= options[0]
        if request.tools:
            body["tools"] = [self._tool(tool) for tool in request.tools]
            if request.must_answer:
                body["tool_choice"] = self.no_tool_choice
        body |= self.model.provider.sampling | self._fields(request, cap)
        return {name: value for name, value in body.items() if name not in self._refused_extras}

    def drop_option(self, error: str, cap: int) -> bool:
        """Drops or rewords the option that a server's error names. False if it names none."""
        if any(name in error for name in self.model.provider.sampling):
            return False  # The user asked for it, so the user decides what gives way.
        if self._asks_for_summary and _ABOUT_SUMMARIES.search(error):
            before = self._thinking_options(cap)
            self._asks_for_summary = False
            if self._thinking_options(cap) != before:
                return True
        for name in self.extras:
            if name not in self._refused_extras and re.search(rf"\b{name}\b", error):
                self._refused_extras.add(name)
                return True
        if _ABOUT_THINKING.search(error) and self._refused_thinking < len(self._thinking_options(cap)):
            self._refused_thinking += 1
            return True
        return False

    def with_written_calls(self, reply: Reply, request: ModelRequest) -> Reply:
        """Where servers parse calls out of a model's text, adds those that the server missed."""
        return reply

    def headers(self) -> dict[str, str]:
        return {}

    def _root(self, base_url: str) -> str:
        return base_url

    def _history(self, request: ModelRequest) -> list[Json]:
        items: list[Json] = []
        for entry in request.history:
            match entry:
                case UserMessage():
                    items.append(self._user_message(entry))
                case Results():
                    items += self._results(entry)
                case Reply():
                    items += entry.echo or [self.empty_reply]
        return items

    @abstractmethod
    def reader(self) -> Reader: ...

    @abstractmethod
    def _fields(self, request: ModelRequest, cap: int) -> Json: ...

    @abstractmethod
    def _tool(self, tool: ToolSpec) -> Json: ...

    @abstractmethod
    def _thinking_options(self, cap: int) -> list[Json]:
        """Ways to ask for the level of thinking, best first."""

    @abstractmethod
    def _user_message(self, message: UserMessage) -> Json: ...

    @abstractmethod
    def _results(self, results: Results) -> list[Json]: ...


class _Details(Frozen):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_creation_tokens: int | None = None
    """LiteLLM's name for the same."""


class Counts(Frozen):
    """Token counts, as both of OpenAI's APIs report them."""

    prompt: int | None = Field(None, validation_alias=AliasChoices("prompt_tokens", "input_tokens"))
    output: int | None = Field(None, validation_alias=AliasChoices("completion_tokens", "output_tokens"))
    details: _Details | None = Field(
        None, validation_alias=AliasChoices("prompt_tokens_details", "input_tokens_details")
    )
    total_tokens: int | None = None
    cost: float | dict[str, object] | None = None
    """In US dollars, from OpenRouter. Other servers use the name for tables of their own."""
    is_byok: bool | None = None
    """With the user's own vendor key, OpenRouter's cost is only its fee."""

    def usage(self) -> Usage:
        details, prompt = self.details or _Details(), self.prompt or 0
        read = details.cached_tokens or 0
        written = details.cache_write_tokens or details.cache_creation_tokens or 0
        return Usage(
            input_tokens=max(prompt - read - written, 0),
            # Some servers count thinking in the total alone.
            output_tokens=max(self.output or 0, (self.total_tokens or 0) - prompt),
            cache_read_tokens=read,
            cache_write_tokens=written,
            cost_usd=self.cost if isinstance(self.cost, float) and not self.is_byok else None,
        )
