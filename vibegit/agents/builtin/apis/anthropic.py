"""Anthropic Messages."""

import json
import re
from typing import Any, ClassVar

from vibegit.agents.builtin.apis.base import ModelApi, Reader
from vibegit.agents.builtin.apis.errors import of_error
from vibegit.agents.builtin.messages import (
    Ending,
    Json,
    ModelRequest,
    Reply,
    Result,
    Results,
    ToolCall,
    ToolSpec,
    UserMessage,
)
from vibegit.agents.prompts import split_at_role
from vibegit.config import Thinking
from vibegit.models import Frozen
from vibegit.usage import Usage

_VERSION = "2026-10-21"
_VERSION_WITH_SAMPLING = "2023-06-01"
_THINKS_UNASKED = re.compile(r"claude-(opus|sonnet|haiku|fable|mythos)-[5-9]")
_CACHED = {"cache_control": {"type": "ephemeral"}}
_BLOCKS_LOOKED_BACK = 20
_BUDGETS = {Thinking.LOW: 2_000, Thinking.MEDIUM: 8_000, Thinking.HIGH: 16_000, Thinking.MAX: 32_000}
_SMALLEST_BUDGET = 1_024
_ENDINGS = {
    "max_tokens": Ending.CUT,
    "pause_turn": Ending.PAUSED,
    "refusal": Ending.REFUSED,
    "model_context_window_exceeded": Ending.WINDOW_FULL,
}
_THOUGHTS = ("thinking", "redacted_thinking")


class Anthropic(ModelApi):
    path = "/messages"
    extras = ("cache_control", "tool_choice")
    key_header = "x-api-key"
    no_tool_choice: ClassVar = {"type": "none"}

    def headers(self) -> dict[str, str]:
        return {"anthropic-version": _VERSION_WITH_SAMPLING if self.model.provider.sampling else _VERSION}

    def reader(self) -> Reader:
        return _Reader()

    def _root(self, base_url: str) -> str:
        return base_url.removesuffix("/v1") + "/v1"

    def _fields(self, request: ModelRequest, cap: int) -> Json:
        # The mark at the top follows the end of the history. The others are where the calls of other
        # roles part from this one: after the system text, and after the sections that they have in common.
        mark = {} if "cache_control" in self._refused_extras else _CACHED
        fields: Json = {"max_tokens": cap, **mark}
        if request.system:
            fields["system"] = [{"type": "text", "text": request.system, **mark}]
        messages = self._history(request)
        if mark:
            _mark_common_start(messages[0])
            _mark_distant_end(messages)
        return fields | {"messages": messages}

    def _tool(self, tool: ToolSpec) -> Json:
        return {"name": tool.name, "description": tool.description, "input_schema": tool.schema}

    def _thinking_options(self, cap: int) -> list[Json]:
        display = {"display": "summarized"} if self._asks_for_summary else {}
        adaptive = {"thinking": {"type": "adaptive", **display}}
        if self.thinking is None:  # On an older model this would turn thinking on, at the user's cost.
            return [adaptive] if display and _THINKS_UNASKED.search(self.model.name) else []
        if self.thinking is Thinking.OFF:  # The newest models refuse to have it disabled.
            return [{"output_config": {"effort": "low"}}]
        options: list[Json] = [{**adaptive, "output_config": {"effort": self.thinking.value}}]
        if (budget := min(_BUDGETS[self.thinking], cap // 2)) >= _SMALLEST_BUDGET:
            options.append({"thinking": {"type": "enabled", "budget_tokens": budget}})
        return options

    def _user_message(self, message: UserMessage) -> Json:
        images = [image.anthropic_block() for image in message.images]
        return {"role": "user", "content": [*images, {"type": "text", "text": message.text}]}

    def _results(self, results: Results) -> list[Json]:
        return [{"role": "user", "content": [_result_block(result) for result in results.each]}]


def _mark_common_start(first: Json) -> None:
    common, own = split_at_role(first["content"][-1]["text"])
    if common:
        first["content"][-1:] = [{"type": "text", "text": common, **_CACHED}, {"type": "text", "text": own}]


def _mark_distant_end(messages: list[Json]) -> None:
    """The server looks only so far back for the last request. After many tool calls it would bill all anew."""
    replied_at = max((at for at, message in enumerate(messages) if message["role"] == "assistant"), default=0)
    if replied_at and sum(map(_blocks_in, messages[replied_at:])) >= _BLOCKS_LOOKED_BACK:
        before = messages[replied_at - 1]
        if before["role"] == "user":
            before["content"][-1] |= _CACHED


def _blocks_in(message: Json) -> int:
    return len(message["content"]) if isinstance(message["content"], list) else 1


def _result_block(result: Result) -> Json:
    block = {"type": "tool_result", "tool_use_id": result.call.id}
    return {**block, "content": result.text, "is_error": result.failed}


class _Counts(Frozen):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None

    def update(self, earlier: Usage) -> Usage:
        """Counts are cumulative, and a later event may leave some out."""
        return Usage(
            input_tokens=self.input_tokens or earlier.input_tokens,
            output_tokens=self.output_tokens or earlier.output_tokens,
            cache_read_tokens=self.cache_read_input_tokens or earlier.cache_read_tokens,
            cache_write_tokens=self.cache_creation_input_tokens or earlier.cache_write_tokens,
            cost_usd=None,
        )


class _Message(Frozen):
    usage: _Counts | None = None


class _StopDetails(Frozen):
    category: str | None = None
    explanation: str | None = None

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.category, self.explanation)))


class _Delta(Frozen):
    text: str = ""
    thinking: str = ""
    signature: str = ""
    partial_json: str = ""
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None


class _Block(Frozen, extra="allow"):
    type: str
    text: str = ""
    thinking: str = ""
    signature: str = ""
    id: str = ""
    name: str = ""
    input: Json | None = None


class _Event(Frozen):
    type: str = ""
    index: int = 0
    message: _Message | str | None = None
    content_block: _Block | None = None
    delta: _Delta | None = None
    usage: _Counts | None = None
    error: Any = None


class _Reader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[int, dict[str, list[str]]] = {}
        """The streamed pieces of each block's fields. Joining them as they come would take quadratic time."""
        self._stop = ""
        self._stop_details = _StopDetails()

    def feed(self, data: str) -> None:
        event = _Event.model_validate_json(data)
        if event.error or event.type == "error":
            raise of_error(event.error or data)
        if counts := event.message.usage if isinstance(event.message, _Message) else event.usage:
            self.usage = counts.update(self.usage or Usage())
        if event.content_block:
            self._blocks[event.index] = event.content_block.model_dump(exclude_unset=True)
            self._pieces[event.index] = {}
        if event.delta and event.type == "message_delta":
            self._stop = event.delta.stop_reason or self._stop
            self._stop_details = event.delta.stop_details or self._stop_details
        elif event.delta and event.index in self._blocks:
            for name in event.delta.model_fields_set - {"stop_reason", "stop_details"}:
                piece = getattr(event.delta, name)
                self._pieces[event.index].setdefault(name, []).append(piece)
                self.chars += len(piece)
        self.over = event.type == "message_stop"

    def reply(self) -> Reply | None:
        if not self.over:
            return None
        if self._stop == "schema_enforcement_failed":
            return Reply(Ending.DONE)
        for index, block in self._blocks.items():
            for name, pieces in self._pieces.pop(index, {}).items():
                block[name] = block.get(name, "") + "".join(pieces)
        ending = _ENDINGS.get(self._stop, Ending.DONE)
        thinking = "\n\n".join(filter(None, (block.get("thinking") for block in self._blocks.values())))
        if ending is Ending.REFUSED and (reason := str(self._stop_details)):
            return Reply(ending, reason, thinking)
        blocks = _to_send_back(list(self._blocks.values()))
        calls = tuple(
            _finish_call(block, cut=ending is Ending.CUT and block is blocks[-1])
            for block in blocks
            if block["type"] == "tool_use"
        )
        text = "".join(
            block["text"] for block in blocks if block["type"] == "text" and not _is_blank_text(block)
        )
        echo = ({"role": "assistant", "content": blocks},) if blocks else ()
        return Reply(ending, text, thinking, calls, echo)


def _to_send_back(blocks: list[Json]) -> list[Json]:
    """The API refuses blank text and a turn that ends on a thought, but also a thought that has moved."""
    while blocks and (blocks[-1]["type"] in _THOUGHTS or _is_blank_text(blocks[-1])):
        blocks.pop()
    last_thought = max((n for n, block in enumerate(blocks) if block["type"] in _THOUGHTS), default=0)
    kept = []
    for index, block in enumerate(blocks):
        if not _is_blank_text(block):
            kept.append(block)
        elif index < last_thought:
            kept.append(block | {"text": block.get("text") or " "})
    return kept


def _is_blank_text(block: Json) -> bool:
    return block["type"] == "text" and not block.get("text", "").strip()


def _finish_call(block: Json, *, cut: bool) -> ToolCall:
    """Also puts `block` into the shape in which it is sent back."""
    raw = block.pop("partial_json", "") or json.dumps(block.get("input") or {})
    call = ToolCall.of(block.get("id"), block.get("name"), raw, cut=cut)
    block.update(id=call.id, name=call.name, input=call.arguments or {})
    return call
