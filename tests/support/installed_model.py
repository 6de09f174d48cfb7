"""A scripted model on loopback, in the four APIs that the installed agent programs speak."""

import itertools
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FRESH, CACHED, OUTPUT, THOUGHT = 100, 40, 20, 5
"""The tokens of every reply. THOUGHT is part of OUTPUT."""

_RESULT_MARKS = ('"type": "tool_result"', '_call_output"', '"role": "tool"', '"functionResponse"')


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Use:
    tool: str
    arguments: dict
    text: str = ""


@dataclass(frozen=True)
class Fail:
    status: int
    error: dict
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        return json.dumps(self.body)

    @property
    def step(self):
        """How many tool results the conversation holds."""
        return sum(self.text.count(mark) for mark in _RESULT_MARKS)

    @property
    def tools(self):
        offered = self.body.get("tools", [])
        flat = [tool for entry in offered for tool in entry.get("functionDeclarations", [entry])]
        return {tool.get("function", tool).get("name") or tool["type"] for tool in flat}


def in_turn(*replies):
    """A script that gives the next reply after each tool result, and then repeats the last."""
    return lambda request: replies[min(request.step, len(replies) - 1)]


@dataclass
class ScriptedModel:
    url: str = ""
    script: Callable = field(default_factory=lambda: in_turn(Say("done")))
    requests: list = field(default_factory=list)
    numbers: Iterator = field(default_factory=lambda: itertools.count(1))
    """For ids. Claude Code drops a tool use whose id its session has already."""


def _anthropic(reply, number, model):
    usage = {"input_tokens": FRESH, "cache_read_input_tokens": CACHED, "cache_creation_input_tokens": 0}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage | {"output_tokens": 1}}}
    blocks = (
        [({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text})] if reply.text else []
    )
    if isinstance(reply, Use):
        start = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.tool, "input": {}}
        blocks.append((start, {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}))
    for index, (start, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if isinstance(reply, Use) else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT}}
    yield {"type": "message_stop"}


def _responses(reply, number, model):
    yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
    if reply.text:
        content = [{"type": "output_text", "text": reply.text}]
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
        yield {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}}
        yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": reply.text}
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    if isinstance(reply, Use):
        item = {"type": "function_call", "arguments": json.dumps(reply.arguments)}
        if reply.tool == "apply_patch":
            item = {"type": "custom_tool_call", **reply.arguments}
        call = {"call_id": f"call_{number}", "name": reply.tool, "id": f"fc_{number}", "status": "completed"}
        yield {"type": "response.output_item.added", "output_index": 1, "item": item | call}
        yield {"type": "response.output_item.done", "output_index": 1, "item": item | call}
    usage = {
        "input_tokens": FRESH + CACHED,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": THOUGHT},
        "total_tokens": FRESH + CACHED + OUTPUT,
    }
    yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}


def _chat(reply, number, model):
    chunk = {"id": f"chat_{number}", "object": "chat.completion.chunk", "model": model}
    delta = {"role": "assistant", "content": reply.text}
    if isinstance(reply, Use):
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        delta["tool_calls"] = [{"index": 0, "id": f"call_{number}", "type": "function", "function": function}]
    yield chunk | {"choices": [{"index": 0, "delta": delta}]}
    usage = {
        "prompt_tokens": FRESH + CACHED,
        "prompt_tokens_details": {"cached_tokens": CACHED},
        "completion_tokens": OUTPUT,
        "completion_tokens_details": {"reasoning_tokens": THOUGHT},
    }
    reason = "tool_calls" if isinstance(reply, Use) else "stop"
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}


def _gemini(reply, number, model):
    parts = [{"text": reply.text}] if reply.text else []
    if isinstance(reply, Use):
        parts.append({"functionCall": {"name": reply.tool, "args": reply.arguments}})
    usage = {
        "promptTokenCount": FRESH + CACHED,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": OUTPUT - THOUGHT,
        "thoughtsTokenCount": THOUGHT,
        "totalTokenCount": FRESH + CACHED + OUTPUT,
    }
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    yield {"candidates": [candidate], "usageMetadata": usage}


_FORMATS = {
    "/messages": _anthropic,
    "/responses": _responses,
    "/chat/completions": _chat,
    ":streamGenerateContent": _gemini,
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = self.path.partition("?")[0]
        encode = next((encode for end, encode in _FORMATS.items() if path.endswith(end)), None)
        if encode is None:
            return self.other_post(path, body)
        model = self.server.model
        request = Request(path, {k.lower(): v for k, v in self.headers.items()}, json.loads(body))
        model.requests.append(request)
        reply = model.script(request)
        if isinstance(reply, Fail):
            error = json.dumps({"type": "error", "error": reply.error})
            return self._send(reply.status, {"content-type": "application/json"} | reply.headers, error)
        events = encode(reply, next(model.numbers), request.body.get("model"))
        if "v1internal" in path:  # the API behind a Google login
            events = ({"response": event} for event in events)
        return self._send(200, {"content-type": "text/event-stream"}, "".join(map(_sse, events)))

    def other_post(self, _path, _body):
        self.do_GET()

    def do_GET(self):
        self._send(404, {}, "")

    def _send(self, status, headers, text):
        self.send_response(status)
        for name, value in (headers | {"content-length": str(len(text.encode()))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _sse(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


@contextmanager
def serve(handler=Handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.model = ScriptedModel(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.model
        finally:
            server.shutdown()
