"""The server's side of OpenAI Responses. Field names follow the types of the `openai` SDK, 3.76."""

from tests.support import model_chat
from tests.support.model_script import digest, fields, filled, json_object, pieces, require

KIND = "openai-responses"
ENDING = 1
_OPTIONAL = """include instructions max_output_tokens metadata parallel_tool_calls prompt_cache_key reasoning
    service_tier store stream temperature text tool_choice tools top_p truncation user"""

key_of = model_chat.key_of
caches = model_chat.caches
error = model_chat.error


def read(request):
    body = request.body
    fields(body, "body", "model input", _OPTIONAL)
    require(body.get("reasoning", {}).get("effort", "low") in model_chat.EFFORTS, "reasoning.effort")
    require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens: below the minimum")
    require(len(body.get("prompt_cache_key", "")) <= 64, "prompt_cache_key: too long")
    for tool in body.get("tools", []):
        fields(tool, "tool", "type name parameters strict", "description")
        request.tools.append(tool["name"])
    request.cap = body.get("max_output_tokens")
    request.system = body.get("instructions", "")
    request.parts = [body.get("tools")]
    waiting, before = [], None
    for item in body["input"]:
        if _is_output(item):
            request.turn += not _is_output(before)
            require(_is_output(before) or not waiting, "No tool output found for function call")
            waiting += _read_output(request, item, before)
        else:
            require(not before or before.get("type") != "reasoning", "reasoning without its following item")
            _read_input(request, item, waiting)
        request.parts.append(item)
        before = item
    require(request.said and not waiting, "No tool output found for function call")
    if request.system and "instructions" in body:  # From GPT-6.2 on they follow the input.
        request.parts.append(body["instructions"])


def _is_output(item):
    return bool(item) and (
        item.get("type") in ("reasoning", "function_call") or item.get("role") == "assistant"
    )


def _read_input(request, item, waiting):
    if item.get("type") == "function_call_output":
        fields(item, "function_call_output", "type call_id output", "id status")
        require(waiting[:1] == [item["call_id"]], "No tool call found for function call output")
        waiting.pop(0)
        request.got(filled(item["output"], "function_call_output"))
        return
    fields(item, "message", "role content", "type")
    if item["role"] in ("system", "developer"):
        request.system += "".join(filled(part["text"], "system message") for part in item["content"])
        return
    require(item["role"] == "user" and not waiting, "No tool output found for function call")
    content = item["content"]
    for part in [{"type": "input_text", "text": content}] if isinstance(content, str) else content:
        require(part["type"] in ("input_text", "input_image"), f"invalid content type {part['type']}")
        if part["type"] == "input_text":
            request.heard(filled(part["text"], "user message"))
        else:
            fields(part, "input_image", "type image_url detail")
            request.images.append(model_chat.image(part["image_url"]))


def _read_output(request, item, before):
    if item.get("type") == "reasoning":
        fields(item, "reasoning", "type id summary encrypted_content", "content status")
        require(item["encrypted_content"] == digest(request.parts, item["summary"]), "encrypted content")
        return []
    if item.get("type") == "function_call":
        fields(item, "function_call", "type call_id name arguments", "id status")
        json_object(item["arguments"], "function_call.arguments")
        kept = any(part.get("id") == f"rs_{request.turn - 1}" for part in request.parts[1:])
        require(kept or not item["call_id"].endswith("_thought"), "a call lacks its reasoning item")
        return [item["call_id"]]
    fields(item, "assistant message", "role content", "type id status phase")
    require("id" not in item or "phase" in item, "a message lost its phase")
    content = item["content"]
    for part in [{"type": "output_text", "text": content}] if isinstance(content, str) else content:
        require(part["type"] == "output_text", f"invalid content type {part['type']}")
        require(part["text"].strip() or before["type"] == "reasoning", "assistant message: no text")
    return []


def too_long(prompt, cap, window):
    if prompt > window:
        return "Your input exceeds the context window of this model.", "context_length_exceeded"
    return model_chat.too_long(prompt, cap, window)


def error_event(failure):
    detail = {"code": failure.code or failure.type, "message": failure.message}
    return {"type": "response.failed", "response": {"status": "failed", "error": detail, "usage": None}}


def events(request, reply, counts):
    yield {"type": "response.created", "response": {"status": "in_progress", "error": None, "usage": None}}
    items = list(_output(request, reply))
    if items and reply.stop == "length":
        items[-1]["status"] = "incomplete"
    for index, item in enumerate(items):
        begun = {"type": item["type"], "id": item["id"]}
        yield {"type": "response.output_item.added", "output_index": index, "item": begun}
        kind = "function_call_arguments" if "arguments" in item else "output_text"
        for piece in pieces(item.get("arguments", reply.text if item["type"] == "message" else "")):
            yield {"type": f"response.{kind}.delta", "output_index": index, "delta": piece}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = {
        "input_tokens": counts.prompt,
        "input_tokens_details": {"cached_tokens": counts.cached, "cache_write_tokens": 0},
        "output_tokens": counts.output,
        "total_tokens": counts.prompt + counts.output,
    }
    reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(reply.stop, reply.stop)
    status = "incomplete" if reason else "completed"
    details = {"reason": reason} if reason else None
    response = {"status": status, "incomplete_details": details, "output": items, "usage": usage}
    yield {"type": f"response.{status}", "response": response}


def _output(request, reply):
    if reply.thinking:
        wanted = request.body.get("reasoning", {}).get("summary")
        summary = [{"type": "summary_text", "text": reply.thinking}] if wanted else []
        sealed = digest(request.parts, summary)
        yield {
            "type": "reasoning",
            "id": f"rs_{request.turn}",
            "summary": summary,
            "encrypted_content": sealed,
        }
    if reply.text or not reply.calls:
        yield {
            "type": "message",
            "id": f"msg_{request.turn}",
            "role": "assistant",
            "status": "completed",
            "phase": "commentary" if reply.calls else "final_answer",
            "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
        }
    for number, call in enumerate(reply.calls):
        yield {
            "type": "function_call",
            "id": f"fc_{request.turn}_{number}",
            "call_id": f"call_{request.turn}_{number}{'_thought' if reply.thinking else ''}",
            "name": call.name,
            "arguments": call.arguments,
            "status": "completed",
        }
