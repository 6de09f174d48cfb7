"""OpenAI Responses, with nothing stored on the server."""

import hashlib
from typing import Any, ClassVar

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
)
from vibegit.models import Frozen

_SMALLEST_CAP = 16


class Responses(ModelApi):
    path = "/responses"
    extras = ("include", "prompt_cache_key", "tool_choice")
    empty_reply: ClassVar = {"type": "message", **ModelApi.empty_reply}

    def reader(self) -> Reader:
        return _Reader()

    def _fields(self, request: ModelRequest, cap: int) -> Json:
        fields: Json = {
            "max_output_tokens": max(cap, _SMALLEST_CAP),
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": hashlib.sha256(request.system.encode(errors="replace")).hexdigest()[:32],
        }
        items = self._history(request)
        if request.system:
            # Not as `instructions`: from GPT-6.2 on those follow the input, and are never cached.
            content = [{"type": "input_text", "text": request.system}]
            items.insert(0, {"type": "message", "role": "system", "content": content})
        return fields | {"input": items}

    def _tool(self, tool: ToolSpec) -> Json:
        function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
        # Strict mode, the default here, would make every optional argument a required one.
        return {"type": "function", **function, "strict": False}

    def _thinking_options(self, cap: int) -> list[Json]:
        summary = {"summary": "auto"} if self._asks_for_summary else {}
        if self.thinking is None and summary:
            return [{"reasoning": summary}]
        return [{"reasoning": {"effort": effort, **summary}} for effort in OPENAI_EFFORTS[self.thinking]]

    def _user_message(self, message: UserMessage) -> Json:
        images = [
            {"type": "input_image", "image_url": image.data_url(), "detail": "auto"}
            for image in message.images
        ]
        content = [*images, {"type": "input_text", "text": message.text}]
        return {"type": "message", "role": "user", "content": content}

    def _results(self, results: Results) -> list[Json]:
        return [
            {"type": "function_call_output", "call_id": result.call.id, "output": result.text}
            for result in results.each
        ]


class _Part(Frozen, extra="allow"):
    type: str = ""
    text: str = ""
    refusal: str = ""


class _Item(Frozen, extra="allow"):
    type: str
    status: str | None = None
    phase: str | None = None
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None

    @property
    def text(self) -> str:
        if self.content:
            return "".join(part.text or part.refusal for part in self.content)
        return "\n\n".join(part.text for part in self.summary or ())

    @property
    def is_blank(self) -> bool:
        return self.type == "message" and not self.text.strip()


class _Incomplete(Frozen):
    reason: str | None = None


class _Response(Frozen):
    output: list[_Item] | None = None
    usage: Counts | None = None
    incomplete_details: _Incomplete | None = None
    error: Any = None


class _Event(Frozen, extra="allow"):
    type: str = ""
    item: _Item | None = None
    response: _Response | None = None
    delta: Any = None
    error: Any = None


class _Reader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[_Item] = []
        self._ending = Ending.DONE

    def feed(self, data: str) -> None:
        event = _Event.model_validate_json(data)
        response = event.response or _Response()
        if response.usage:
            self.usage = response.usage.usage()
        if event.error or event.type in ("error", "response.failed"):
            raise of_error(event.error or response.error or event.model_extra)
        if isinstance(event.delta, str):
            self.chars += len(event.delta)
        if event.item and event.type == "response.output_item.done":
            self._items.append(event.item)
        if event.type == "response.incomplete":
            filtered = response.incomplete_details == _Incomplete(reason="content_filter")
            self._ending = Ending.REFUSED if filtered else Ending.CUT
        if event.type in ("response.completed", "response.incomplete"):
            self._items = self._items or response.output or []
            self.over = True

    def reply(self) -> Reply | None:
        if not self.over:
            return None
        items: list[_Item] = []
        for item in self._items:
            # A thought is refused without the item that followed it, even a blank one.
            if not item.is_blank or (items and items[-1].type == "reasoning"):
                items.append(item)
        thinking = "\n\n".join(item.text for item in items if item.type == "reasoning" and item.text)
        while items and (items[-1].type == "reasoning" or items[-1].is_blank):
            items.pop()  # A turn may not end on a thought.
        messages = [item for item in items if item.type == "message" and not item.is_blank]
        refusal = "".join(part.refusal for item in messages for part in item.content or ())
        if refusal or self._ending is Ending.REFUSED:
            return Reply(Ending.REFUSED, refusal or FILTERED, thinking)
        answers = [item for item in messages if item.phase == "final_answer"] or messages
        echo = tuple(item.model_dump(exclude_unset=True, exclude_none=True) for item in items)
        calls = tuple(
            _finish_call(item, cut=self._ending is Ending.CUT and item is echo[-1])
            for item in echo
            if item["type"] == "function_call"
        )
        text = "\n\n".join(item.text for item in answers)
        return Reply(self._ending, text, thinking, calls, echo)


def _finish_call(item: Json, *, cut: bool) -> ToolCall:
    """Also puts `item` into the shape in which it is sent back."""
    call = ToolCall.of(item.get("call_id"), item.get("name"), item.get("arguments", ""), cut=cut)
    item.update(call_id=call.id, name=call.name, arguments=call.valid_json, status="completed")
    return call
