"""Finds the tool calls that a local model wrote in a form that its server took for text."""

import json
import re
from collections.abc import Collection

from vibegit.agents.builtin.messages import ToolCall

_TAG = r"</?(?:(?:tool|function)(?:s|_?calls?|_use|_request)?|calls?|json|xml|response)>"
"""In any other, such as a thought or a recited section, a call is a quotation."""
_WRAPPING = re.compile(rf"(?>(?:\s|[,\[\]]|{_TAG}|<think>\s*</think>|```(?:json|xml)?)*)")
_START_OF_CALL = re.compile(r'\{\s*"name"\s*:\s*"([^"]+)"')


def written_calls(text: str, tools: Collection[str], *, cut: bool) -> tuple[ToolCall, ...]:
    """Only if the text is calls of `tools` and nothing else. Among prose, a call may be a quotation.

    If the reply was `cut` off, the last call may be unfinished.
    """
    calls: list[ToolCall] = []
    position = _after_wrapping(text, 0)
    while position < len(text):
        try:
            fields, position = json.JSONDecoder().raw_decode(text, position)
        except (ValueError, RecursionError):
            start = _START_OF_CALL.match(text, position)
            if cut and start and start[1] in tools:
                return (*calls, ToolCall.of(None, start[1], text[position:], cut=True))
            return ()
        match fields:
            case {"name": str(name), "arguments": dict(given)} | {
                "name": str(name),
                "parameters": dict(given),
            }:
                if name not in tools or len(fields) > 2:
                    return ()
                calls.append(ToolCall.of(None, name, json.dumps(given, ensure_ascii=False), cut=False))
            case _:
                return ()
        position = _after_wrapping(text, position)
    return tuple(calls)


def _after_wrapping(text: str, position: int) -> int:
    found = _WRAPPING.match(text, position)
    assert found
    return found.end()
