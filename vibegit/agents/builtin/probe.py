"""Checking that a model really calls tools. Some servers drop them from the prompt without a word."""

from vibegit.agents.builtin.client import Client, WindowFull
from vibegit.agents.builtin.limits import Watch
from vibegit.agents.builtin.messages import Request, Said, ToolSpec
from vibegit.agents.call import Call
from vibegit.errors import ProviderRefused

_SCHEMA = {
    "type": "object",
    "properties": {"path": {"type": "string", "enum": ["README.md"]}},
    "required": ["path"],
}
_TOOL = ToolSpec("read_file", "Read a file", _SCHEMA)
PROBE = Request("", (_TOOL,), (Said("Read the file README.md"),), cap=2_000)


def calls_tools(call: Call) -> bool:
    """Makes one small request and runs no tool. Raises what `Conversation.ask` raises."""
    try:
        reply = Client(call, Watch(call)).complete(PROBE)
    except WindowFull as full:
        raise ProviderRefused(
            f"{call.model} has no room for even a short prompt: {full}", "Give it a larger context window."
        ) from full
    return any(made.name == _TOOL.name and made.arguments for made in reply.calls)
