"""The servers' tools as a model sees and calls them."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from mcp.types import Tool

from vibegit.agents.builtin.messages import Json, ToolSpec
from vibegit.agents.builtin.tools.base import ToolContext
from vibegit.agents.builtin.tools.mcp.results import as_text
from vibegit.agents.builtin.tools.mcp.schemas import portable
from vibegit.agents.builtin.tools.mcp.server import Server
from vibegit.agents.builtin.tools.paths import ToolError
from vibegit.errors import ConfigError
from vibegit.text import clip, encodable

_MOST_TOOLS = 120
"""OpenAI takes 128, the built-in ones included."""
_LONGEST_NAME = 64
_LONGEST_DESCRIPTION = 4_000


class ServerTool:
    def __init__(self, server: Server, tool: Tool, context: ToolContext) -> None:
        self._server = server
        self._name = tool.name
        self._context = context
        self.title = f"{server.name} {tool.name}"
        hints = tool.annotations
        self._can_repeat = bool(hints and (hints.read_only_hint or hints.idempotent_hint))
        redact = context.call.shell.secrets.redact
        schema = portable(json.loads(redact(json.dumps(tool.input_schema))))
        self._required = schema["required"]
        self._argument_names = {_api_name(name): name for name in schema["properties"]}
        schema["properties"] = {_api_name(name): value for name, value in schema["properties"].items()}
        schema["required"] = [_api_name(name) for name in self._required]
        described = clip(redact(tool.description or tool.title or ""), _LONGEST_DESCRIPTION, head=1)
        description = f"From the MCP server {server.name}. {described}".strip()
        # No built-in tool has a double underscore in its name.
        self.spec = ToolSpec(_api_name(f"{server.name}__{tool.name}"), description, schema)

    def run(self, arguments: Json, *, may_have_run: bool) -> str:
        context = self._context
        if may_have_run and not self._can_repeat:
            raise ToolError(
                "The job was interrupted, and this call may or may not have had its effect, so it was not "
                "sent again. Find out, and make it again if it is still needed."
            )
        if context.call.shell.secrets.find(json.dumps(arguments, ensure_ascii=False)):
            raise ToolError("The arguments hold a secret, so the tool was not called.")
        named = {self._argument_names.get(name, name): value for name, value in arguments.items()}
        # Models send null for an optional argument that they mean to leave out.
        given = {name: value for name, value in named.items() if value is not None or name in self._required}
        result = self._server.call(self._name, given)
        text = context.material(f"the MCP server {self._server.name}", as_text(result, context))
        if result.is_error:
            raise ToolError(text)
        return text


@contextmanager
def server_tools(context: ToolContext) -> Iterator[dict[str, ServerTool]]:
    """Starts the call's servers. The names and their order depend on nothing but the servers' own names."""
    call = context.call
    tools: list[ServerTool] = []
    with ExitStack() as stack:
        for name, settings in sorted(call.mcp_servers.items()):
            call.doing(f"start {name}")
            server = Server(name, settings, call.shell, call.worktree, context.deadline.check)
            stack.enter_context(closing(server))
            tools += [ServerTool(server, tool, context) for tool in server.tools()]
        if len(tools) > _MOST_TOOLS:
            raise ConfigError(
                f"The MCP servers of the {call.role} have {len(tools)} tools, and a role takes {_MOST_TOOLS}.",
                "List those that it needs as tools, under each [mcp.NAME] in your own config.",
            )
        yield {tool.spec.name: tool for tool in tools}


def _api_name(name: str) -> str:
    """One that the APIs would refuse gets a digest, which keeps it apart from all others."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if safe == name and 0 < len(name) <= _LONGEST_NAME:
        return name
    digest = hashlib.sha256(encodable(name).encode()).hexdigest()[:8]
    return f"{safe[: _LONGEST_NAME - len(digest) - 1]}_{digest}"
