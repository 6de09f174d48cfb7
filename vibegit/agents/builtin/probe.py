"""Checks that a model really calls tools. Some servers silently drop them from the prompt."""

from vibegit.agents.builtin.client import ModelClient, WindowFull
from vibegit.agents.builtin.messages import ModelRequest, ToolSpec, UserMessage
from vibegit.agents.call import Call
from vibegit.errors import ProviderRefused

_SCHEMA = {
    "type": "object",
    "properties": {"path": {"type": "string", "enum": ["README.md"]}},
    "required": ["path"],
}
_TOOL = ToolSpec("read_file", "Read a file", _SCHEMA)
PROBE = ModelRequest("", (_TOOL,), (UserMessage("Read the file README.md"),), cap=2_000)


def calls_tools(call: Call) -> bool:
    """Makes one small request and runs no tool. Raises what `Conversation.ask` raises."""
    try:
        reply = ModelClient(call).complete(PROBE)
    except WindowFull as full:
        raise ProviderRefused(
            f"{call.model} has no room for even a short prompt: {full}", "Give it a larger context window."
        ) from full
    return any(made.name == _TOOL.name and made.arguments for made in reply.calls)
