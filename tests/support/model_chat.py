"""The server's side of Chat Completions. Field names follow the types of the `openai` SDK, 3.76."""

import base64
import re

from tests.support.model_script import digest, fields, filled, json_object, pieces, require

KIND = "openai"
ENDING = 3
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_OPTIONAL = """frequency_penalty max_completion_tokens max_tokens metadata n parallel_tool_calls
    presence_penalty prompt_cache_key reasoning_effort response_format seed service_tier stop store stream
    stream_options temperature tool_choice tools top_p user"""
_OPENROUTER = "reasoning cache_control"


def key_of(headers):
    return headers.get("authorization", "").removeprefix("Bearer ")


def _is_claude(request):
    """Such a model is served as LiteLLM serves it."""
    return "claude" in str(request.body.get("model"))


def read(request):
    body = request.body
    routed = "/" in str(body.get("model")) or _is_claude(request)
    fields(body, "body", "model messages", f"{_OPTIONAL} {_OPENROUTER if routed else ''}")
    require(not {"max_tokens", "max_completion_tokens"} <= body.keys(), "two output caps")
    require(body.get("reasoning_effort", "low") in EFFORTS, "reasoning_effort")
    require(body.get("tools") != [], "tools: empty array")
    require("tool_choice" not in body or "tools" in body, "tool_choice needs tools")
    request.cap = body.get("max_tokens") or body.get("max_completion_tokens")
    request.tools = [_tool_name(tool) for tool in body.get("tools", [])]
    request.parts = [body.get("tools")]
    waiting = []
    for message in body["messages"]:
        if message.get("role") == "tool":
            fields(message, "tool message", "role tool_call_id content")
            require(waiting[:1] == [message["tool_call_id"]], "a tool message answers no preceding call")
            waiting.pop(0)
            request.got(filled(message["content"], "tool message"))
        else:
            require(not waiting, "tool_calls must be followed by a tool message for each")
            waiting = _read_message(request, message)
        request.parts.append(message)
    require(request.said and not waiting, "messages: no user message, or unanswered tool_calls")


def _tool_name(tool):
    fields(tool, "tool", "type function")
    fields(tool["function"], "tool.function", "name", "description parameters strict")
    require(re.fullmatch(r"[\w-]{1,64}", tool["function"]["name"]), "tool.function.name")
    return tool["function"]["name"]


def _read_message(request, message):
    if message.get("role") == "assistant":
        return _read_assistant(request, message)
    fields(message, "message", "role content", "name")
    require(message["role"] in ("system", "developer", "user"), "message.role")
    content = message["content"]
    if message["role"] != "user":
        request.system += filled(content, "system message")
        return []
    for part in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        if part["type"] == "text":
            request.heard(filled(part["text"], "user message"))
        else:
            fields(part, "image part", "type image_url")
            request.images.append(image(part["image_url"]["url"]))
    return []


def image(url):
    found = re.fullmatch(r"data:(image/(?:png|jpeg|gif|webp));base64,(.+)", url)
    require(found, "invalid image URL")
    return found[1], base64.b64decode(found[2], validate=True)


def _read_assistant(request, message):
    thoughts = "reasoning_content reasoning_details" if "/" in request.model else "reasoning_content"
    blocks = "thinking_blocks" if _is_claude(request) else ""
    fields(message, "assistant message", "role", f"content tool_calls refusal {thoughts} {blocks}")
    require(message.get("tool_calls") != [], "tool_calls: empty array")
    calls = message.get("tool_calls", [])
    if not calls or message.get("content") is not None:
        filled(message.get("content"), "assistant message")
    for call in calls:
        fields(call, "tool call", "id type function", "extra_content")
        fields(call["function"], "tool call function", "name arguments")
        json_object(call["function"]["arguments"], "tool call arguments")
        if call["id"].endswith("_thought"):
            signed = _signature(request, message.get("reasoning_content"))
            require(call.get("extra_content") == signed, "thought_signature is missing or altered")
            if blocks:
                whole = _block(message["reasoning_content"], signature=digest(request.parts))
                require(message.get(blocks) == [whole], "thinking_blocks are missing or altered")
    request.turn += 1
    return [filled(call["id"], "tool call id") for call in calls]


def _signature(request, thinking):
    """Thoughts go out as llama.cpp and DeepSeek send them, with a signature as Gemini sends it."""
    return {"google": {"thought_signature": digest(request.parts, thinking)}}


def _block(thinking, **signed):
    return {"type": "thinking", "thinking": thinking, "index": 0, **signed}


def caches(request):
    return "cache_control" in request.body or not _is_claude(request)


def too_long(prompt, cap, window):
    message = (
        f"This model's maximum context length is {window} tokens. However, you requested {prompt + cap} "
        f"tokens ({prompt} in the messages, {cap} in the completion)."
    )
    return message, "context_length_exceeded"


def error(failure):
    return {"error": {"message": failure.message, "type": failure.type, "param": None, "code": failure.code}}


error_event = error


def events(request, reply, counts):
    yield _chunk({"role": "assistant", "content": ""})
    yield from (_chunk({"reasoning_content": piece}) for piece in pieces(reply.thinking))
    if reply.thinking and _is_claude(request):
        blocks = [*map(_block, pieces(reply.thinking)), _block("", signature=digest(request.parts))]
        yield from (_chunk({"thinking_blocks": [block]}) for block in blocks)
    yield from (_chunk({"content": piece}) for piece in pieces(reply.text))
    for index, call in enumerate(reply.calls):
        name = f"call_{request.turn}_{index}{'_thought' if reply.thinking else ''}"
        first = {"id": name, "type": "function", "function": {"name": call.name, "arguments": ""}}
        if reply.thinking:
            first["extra_content"] = _signature(request, reply.thinking)
        for delta in [first, *({"function": {"arguments": piece}} for piece in pieces(call.arguments))]:
            yield _chunk({"tool_calls": [{"index": index, **delta}]})
    usual = "tool_calls" if reply.calls else "stop"
    yield _chunk({}, {"": usual, "refusal": "content_filter"}.get(reply.stop, reply.stop))
    usage = {
        "prompt_tokens": counts.prompt,
        "completion_tokens": counts.output,
        "total_tokens": counts.prompt + counts.output,
        "prompt_tokens_details": {"cached_tokens": counts.cached},
    }
    wanted = request.body.get("stream_options", {}).get("include_usage")
    yield {"choices": [], "usage": usage if wanted else None}
    yield "[DONE]"


def _chunk(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"object": "chat.completion.chunk", "choices": [choice], "usage": None}
