"""The server's side of Anthropic Messages. Field names follow the types of the `anthropic` SDK, 2.25."""

import base64
import json
import re

from tests.support.model_script import digest, fields, filled, pieces, require

KIND = "anthropic"
ENDING = 2
_OPTIONAL = """cache_control container diagnostics inference_geo metadata output_config service_tier speed
    stop_sequences system thinking tool_choice tools stream"""
_BLOCKS = {
    "text": ("text", "cache_control citations"),
    "image": ("source", "cache_control"),
    "thinking": ("thinking signature", ""),
    "redacted_thinking": ("data", ""),
    "tool_use": ("id name input", "cache_control caller"),
    "tool_result": ("tool_use_id", "content is_error cache_control"),
}
MEDIA_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")


def key_of(headers):
    return headers.get("x-api-key")


def read(request):
    body = request.body
    require(request.headers.get("anthropic-version") in ("2023-06-01", "2026-10-21"), "anthropic-version")
    sampling = "temperature top_p top_k" if request.headers["anthropic-version"] == "2023-06-01" else ""
    fields(body, "body", "model max_tokens messages", f"{_OPTIONAL} {sampling}")
    _check_options(body)
    require(json.dumps(body).count('"cache_control": {') <= 4, "at most 4 blocks may have cache_control")
    request.cap = body["max_tokens"]
    request.tools = [_tool_name(tool) for tool in body.get("tools", [])]
    request.system = "".join(block["text"] for block in _blocks(body["system"])) if "system" in body else ""
    request.parts = [body.get("tools"), body.get("system")]
    waiting = []
    for message in body["messages"]:
        fields(message, "message", "role content")
        require(message["role"] in ("user", "assistant"), "message.role: should be user or assistant")
        if message["role"] == "user":
            _read_user(request, _blocks(message["content"]), waiting)
            waiting = []
        else:
            require(not waiting, "tool_use ids were found without tool_result blocks immediately after")
            waiting = _read_assistant(request, _blocks(message["content"]))
        request.parts.append(_unmarked(message))
    roles = [message["role"] for message in body["messages"]]
    require(roles and roles[0] == "user", "messages: the first must be the user's")
    # A script that pauses a turn says so in its text, since the server keeps no state.
    require(roles[-1] == "user" or "pause_turn" in str(body["messages"][-1]), "prefill is not supported")


def _unmarked(message):
    """A cache mark may move without changing the conversation."""
    blocks = _blocks(message["content"])
    return message | {
        "content": [{k: v for k, v in block.items() if k != "cache_control"} for block in blocks]
    }


def _check_options(body):
    thinking = body.get("thinking", {"type": "adaptive"})
    require(thinking["type"] in ("adaptive", "enabled"), "thinking cannot be disabled")
    if thinking["type"] == "enabled":
        require(1024 <= thinking["budget_tokens"] < body["max_tokens"], "thinking.budget_tokens")
    effort = body.get("output_config", {}).get("effort", "high")
    require(effort in ("low", "medium", "high", "xhigh", "max"), "output_config.effort")
    require(body.get("tool_choice", {"type": "auto"})["type"] in ("auto", "none"), "tool_choice is forced")
    require("tool_choice" not in body or body.get("tools"), "tool_choice needs tools")


def _tool_name(tool):
    fields(tool, "tool", "name input_schema", "description strict cache_control eager_input_streaming")
    require(tool["input_schema"].get("type") == "object", "tool.input_schema.type")
    return tool["name"]


def _blocks(content):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    require(blocks, "content must be non-empty")
    for index, block in enumerate(blocks):
        require(block.get("type") in _BLOCKS, f"unknown block type {block.get('type')}")
        required, optional = _BLOCKS[block["type"]]
        fields(block, block["type"], f"type {required}", optional)
        if block["type"] == "text":
            before_a_thought = any(later["type"].endswith("thinking") for later in blocks[index:])
            require(block["text"] if before_a_thought else block["text"].strip(), "text must be non-empty")
    return blocks


def _read_user(request, blocks, waiting):
    answered = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
    require(answered == waiting, "each tool_use needs its tool_result, first in the next message")
    for block in blocks[: len(waiting)]:
        request.got(filled(block.get("content"), "tool_result"))
    if texts := [block["text"] for block in blocks if block["type"] == "text"]:
        request.heard("".join(texts))
    for block in blocks[len(waiting) :]:
        require(block["type"] in ("text", "image"), f"unexpected {block['type']} block")
        if block["type"] == "image":
            source = block["source"]
            fields(source, "image.source", "type media_type data")
            require(source["media_type"] in MEDIA_TYPES, "image.source.media_type")
            request.images.append((source["media_type"], base64.b64decode(source["data"], validate=True)))


def _read_assistant(request, blocks):
    require(blocks[-1]["type"] != "thinking", "the final block in an assistant message cannot be thinking")
    thoughts = [block for block in blocks if block["type"] == "thinking"]
    for block in thoughts:
        intact = block["signature"] == digest(request.parts, block["thinking"], blocks.index(block))
        require(intact, "thinking block is altered or bound to a different conversation")
    calls = [block for block in blocks if block["type"] == "tool_use"]
    for block in calls:
        require(isinstance(block["input"], dict), "tool_use.input: should be an object")
        require(re.fullmatch(r"[\w-]+", block["id"]), "tool_use.id")
        require(thoughts or not block["id"].endswith("_thought"), "a thinking block was left out")
    request.turn += 1
    return [block["id"] for block in calls]


def caches(request):
    return "cache_control" in request.body


def too_long(prompt, cap, window):
    if prompt > window:
        return f"prompt is too long: {prompt} tokens > {window} maximum", None
    return f"input length and `max_tokens` exceed context limit: {prompt} + {cap} > {window}", None


def error(failure):
    details = {"details": {"error_code": failure.code}} if failure.code else {}
    return {"type": "error", "error": {"type": failure.type, "message": failure.message, **details}}


error_event = error


def events(request, reply, counts):
    fresh = counts.prompt - counts.cached
    written = max(fresh - 3, 0) if caches(request) else 0
    usage = {
        "input_tokens": fresh - written,
        "cache_creation_input_tokens": written or None,
        "cache_read_input_tokens": counts.cached or None,
        "output_tokens": 1,
    }
    yield {"type": "message_start", "message": {"role": "assistant", "content": [], "usage": usage}}
    yield {"type": "ping"}
    for index, (block, deltas) in enumerate(_content(request, reply)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = {"": "tool_use" if reply.calls else "end_turn", "length": "max_tokens"}.get(reply.stop, reply.stop)
    usage = {"output_tokens": counts.output, "input_tokens": None}
    details = {"type": "refusal", "category": "cyber", "explanation": "It may enable harm."}
    delta = {"stop_reason": stop, "stop_details": details if stop == "refusal" else None}
    yield {"type": "message_delta", "delta": delta, "usage": usage}
    yield {"type": "message_stop"}


def _content(request, reply):
    if reply.thinking:
        # Claude sends only the signature, unless a summary is asked for. Local models show their thoughts.
        asked = request.body.get("thinking", {}).get("display") == "summarized"
        shown = reply.thinking if asked or "claude" not in request.model else ""
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(shown)]
        signature = {"type": "signature_delta", "signature": digest(request.parts, shown, 0)}
        yield {"type": "thinking", "thinking": "", "signature": ""}, [*deltas, signature]
    # The real API also sends text blocks that stay empty, and then refuses to take them back.
    yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in pieces(reply.text)]
    for number, call in enumerate(reply.calls):
        name = f"toolu_{request.turn}_{number}{'_thought' if reply.thinking else ''}"
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in ["", *pieces(call.arguments)]]
        yield {"type": "tool_use", "id": name, "name": call.name, "input": {}}, deltas
