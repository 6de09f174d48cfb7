"""OpenAI Chat Completions, as the many compatible servers speak it."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any

from vibegit.agents.builtin.apis.base import FILTERED, OPENAI_EFFORTS, Counts, ModelApi, Reader
from vibegit.agents.builtin.apis.errors import of_error
from vibegit.agents.builtin.messages import (
    Ending,
    Json,
    ModelRequest,
    Reply,
    Results,
    ToolCall,
    ToolSpec,
    UserMessage,
    parse_object,
)
from vibegit.agents.builtin.written_calls import written_calls
from vibegit.agents.call import Model
from vibegit.agents.failures import Failure
from vibegit.config import Thinking
from vibegit.models import Frozen

_IS_WANTED = re.compile("passed back|missing|required")


class ChatCompletions(ModelApi):
    path = "/chat/completions"
    extras = ("stream_options", "cache_control", "tool_choice")

    def __init__(self, model: Model, thinking: Thinking | None) -> None:
        super().__init__(model, thinking)
        self._openrouter = model.provider_name == "openrouter" or "//openrouter.ai/" in self.url
        # OpenAI's reasoning models refuse the old name, and some other servers ignore the new one.
        self._cap_name = "max_completion_tokens" if "api.openai.com/" in self.url else "max_tokens"
        self._wants_reasoning: bool | None = None
        """Whether earlier replies need `reasoning_content` or may not have it, once the server has said."""

    def reader(self) -> Reader:
        return _Reader()

    def drop_option(self, error: str, cap: int) -> bool:
        if self._cap_name == "max_tokens" and "max_completion_tokens" in error:
            self._cap_name = "max_completion_tokens"
            return True
        if self._wants_reasoning is None and "reasoning_content" in error:
            self._wants_reasoning = bool(_IS_WANTED.search(error))
            return True
        return super().drop_option(error, cap)

    def with_written_calls(self, reply: Reply, request: ModelRequest) -> Reply:
        if reply.calls or request.must_answer:
            return reply
        tools = [tool.name for tool in request.tools]
        if not (calls := written_calls(reply.text, tools, cut=reply.ending is Ending.CUT)):
            return reply
        message = reply.echo[0] | {"content": None, "tool_calls": [_call_entry(call) for call in calls]}
        return replace(reply, text="", calls=calls, echo=(message,))

    def _fields(self, request: ModelRequest, cap: int) -> Json:
        fields: Json = {self._cap_name: cap, "stream_options": {"include_usage": True}}
        if "claude" in self.model.name.casefold():  # It caches only on request, behind any gateway.
            fields["cache_control"] = {"type": "ephemeral"}
        system = [{"role": "system", "content": request.system}] if request.system else []
        return fields | {"messages": [*system, *map(self._as_wanted, self._history(request))]}

    def _as_wanted(self, message: Json) -> Json:
        if self._wants_reasoning is None or message["role"] != "assistant":
            return message
        if self._wants_reasoning:
            return {"reasoning_content": ""} | message
        return {name: value for name, value in message.items() if name != "reasoning_content"}

    def _tool(self, tool: ToolSpec) -> Json:
        function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
        return {"type": "function", "function": function}

    def _thinking_options(self, cap: int) -> list[Json]:
        if self._openrouter:
            return [{"reasoning": {"effort": effort}} for effort in OPENAI_EFFORTS[self.thinking]]
        return [{"reasoning_effort": effort} for effort in OPENAI_EFFORTS[self.thinking]]

    def _user_message(self, message: UserMessage) -> Json:
        images = [{"type": "image_url", "image_url": {"url": image.data_url()}} for image in message.images]
        content = [*images, {"type": "text", "text": message.text}] if images else message.text
        return {"role": "user", "content": content}

    def _results(self, results: Results) -> list[Json]:
        return [
            {"role": "tool", "tool_call_id": result.call.id, "content": result.text}
            for result in results.each
        ]


class _Function(Frozen):
    name: str | None = None
    arguments: str | Json | None = None


class _CallDelta(Frozen, extra="allow"):
    index: int | None = None
    id: str | None = None
    type: str | None = None
    function: _Function | None = None


class _Thought(Frozen, extra="allow"):
    type: str = ""
    index: int | None = None
    text: str | None = None
    summary: str | None = None


class _ThinkingBlock(Frozen, extra="allow"):
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None


class _Delta(Frozen):
    content: str | list[Json] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[_Thought] | None = None
    thinking_blocks: list[_ThinkingBlock] | None = None
    extra_content: Json | None = None
    tool_calls: list[_CallDelta] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(str(part.get("text", "")) for part in self.content)
        return self.content or ""


class _Choice(Frozen):
    delta: _Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class _Chunk(Frozen):
    choices: list[_Choice] | None = None
    usage: Counts | None = None
    error: Any = None


@dataclass
class _Draft:
    index: int | None
    id: str | None
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)

    @property
    def arguments(self) -> str:
        return "".join(self.pieces)

    @property
    def is_whole(self) -> bool:
        return bool(self.arguments) and parse_object(self.arguments) is not None


class _Reader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._refusal = self._finish = ""
        self._pieces: dict[str, list[str]] = {"text": [], "reasoning": [], "reasoning_content": []}
        """Joining them as they come would take quadratic time."""
        self._unsigned: list[str] = []
        self._drafts: list[_Draft] = []
        self._kept: Json = {}
        """Thoughts and their signatures, under whatever names this server has for them."""

    def feed(self, data: str) -> None:
        if data.strip() == "[DONE]":
            self.over = True
            return
        chunk = _Chunk.model_validate_json(data)
        if chunk.usage:
            self.usage = chunk.usage.usage()
        choice = chunk.choices[0] if chunk.choices else _Choice()
        if error := chunk.error or choice.error:
            raise of_error(error)
        if choice.finish_reason == "error":
            raise Failure("the reply ended in an error", retry=True)
        self._finish = choice.finish_reason or self._finish
        if choice.delta:
            self._add(choice.delta)

    def _add(self, delta: _Delta) -> None:
        self._pieces["text"].append(delta.text)
        self._refusal += delta.refusal or ""
        self.chars += len(delta.text) + len(delta.reasoning or delta.reasoning_content or "")
        for name, piece in (("reasoning", delta.reasoning), ("reasoning_content", delta.reasoning_content)):
            if piece is not None:  # DeepSeek wants even an empty one back.
                self._pieces[name].append(piece)
        for thought in delta.reasoning_details or ():
            _join(self._kept.setdefault("reasoning_details", []), thought)
        for block in delta.thinking_blocks or ():
            self._add_thinking(block)
        if delta.extra_content:
            self._kept["extra_content"] = delta.extra_content
        for call in delta.tool_calls or ():
            self._add_call(call)

    def _add_thinking(self, block: _ThinkingBlock) -> None:
        """LiteLLM streams each of Claude's thoughts in pieces, and ends it with the signature."""
        self._unsigned.append(block.thinking or "")
        if not block.signature and not block.data:
            return
        whole = block.model_dump(exclude_none=True)
        if block.signature:
            whole["thinking"] = "".join(self._unsigned)
        self._kept.setdefault("thinking_blocks", []).append(whole)
        self._unsigned = []

    def _add_call(self, delta: _CallDelta) -> None:
        function = delta.function or _Function()
        draft = self._draft_for(delta, function)
        piece = json.dumps(function.arguments) if isinstance(function.arguments, dict) else function.arguments
        draft.name = draft.name or function.name or ""
        draft.pieces.append(piece or "")
        draft.extra |= {name: value for name, value in (delta.model_extra or {}).items() if value is not None}
        self.chars += len(piece or "")

    def _draft_for(self, delta: _CallDelta, function: _Function) -> _Draft:
        """Gemini gives its calls no index, or all the same one, and at times no id."""
        draft = next((draft for draft in reversed(self._drafts) if draft.index == delta.index), None)
        if draft and function.name and draft.name:
            is_new_call = delta.id != draft.id if delta.id else draft.is_whole
            if is_new_call:
                draft = None
        if draft is None:
            draft = _Draft(delta.index, delta.id)
            self._drafts.append(draft)
        return draft

    def reply(self) -> Reply | None:
        if not self.over and not self._finish:
            return None
        if self._refusal or self._finish == "content_filter":
            return Reply(Ending.REFUSED, self._refusal or FILTERED)
        text = "".join(self._pieces["text"])
        for name in ("reasoning", "reasoning_content"):
            if self._pieces[name]:
                self._kept[name] = "".join(self._pieces[name])
        cut = self._finish == "length"
        ending = Ending.CUT if cut else Ending.DONE
        calls = tuple(
            ToolCall.of(draft.id, draft.name, draft.arguments, cut=cut and draft is self._drafts[-1])
            for draft in self._drafts
        )
        thinking = self._kept.get("reasoning_content") or self._kept.get("reasoning", "")
        return Reply(ending, text, thinking, calls, self._echo(text if text.strip() else None, calls))

    def _echo(self, text: str | None, calls: tuple[ToolCall, ...]) -> tuple[Json, ...]:
        message: Json = {"role": "assistant", "content": text, **self._kept}
        for call, draft in zip(calls, self._drafts, strict=True):
            message.setdefault("tool_calls", []).append(_call_entry(call) | draft.extra)
        return (message,) if text or calls else ()


def _call_entry(call: ToolCall) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.valid_json}}


def _join(thoughts: list[Json], piece: _Thought) -> None:
    """OpenRouter streams one thought in pieces, and its signature holds only for the whole."""
    fields = piece.model_dump(exclude_unset=True, exclude_none=True)
    last = thoughts[-1] if thoughts else {}
    same = (last.get("type"), last.get("index")) == (piece.type, piece.index)
    if not same or "data" in fields:
        thoughts.append(fields)
        return
    for name, value in fields.items():
        if name in ("text", "summary"):
            last[name] = last.get(name, "") + value
        elif value or name not in last:
            last[name] = value
