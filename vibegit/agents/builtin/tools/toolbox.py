"""Running a model's tool calls. Whatever goes wrong with one becomes a result that the model can act on."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from pydantic import ValidationError

from vibegit.agents.builtin.messages import Json, Result, ToolCall
from vibegit.agents.builtin.tools.base import ToolContext, ToolInput
from vibegit.agents.builtin.tools.edit import EditFile
from vibegit.agents.builtin.tools.fetch import FetchPage
from vibegit.agents.builtin.tools.files import ReadFile, WriteFile
from vibegit.agents.builtin.tools.paths import ToolError
from vibegit.agents.builtin.tools.search import Search
from vibegit.agents.builtin.tools.shell import RunCommand
from vibegit.agents.call import Tool
from vibegit.agents.transcript import record
from vibegit.models import explain
from vibegit.text import clip, one_line

if TYPE_CHECKING:
    from vibegit.agents.builtin.tools.mcp.tools import ServerTool

_TOOLS: dict[str, type[ToolInput]] = {
    Tool.READ: ReadFile,
    Tool.SEARCH: Search,
    Tool.EDIT: EditFile,
    Tool.WRITE: WriteFile,
    Tool.SHELL: RunCommand,
    Tool.FETCH: FetchPage,
}
_ACTIVITY_CHARS = 60
_LOGGED_CHARS = 4_000


class Toolbox:
    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._redact = context.call.shell.secrets.redact
        call = context.call
        working = {str(name): tool for name, tool in _TOOLS.items() if tool.can_work(call)}
        self._tools = {name: tool for name, tool in working.items() if name in call.tools}
        listed = working if call.lists_all_tools else self._tools
        self.specs = tuple(tool.spec(name, call) for name, tool in listed.items())
        """What the model is shown."""
        self.interrupted: Sequence[ToolCall] = ()
        """Calls that may have run before a stop. The files are as before them, but a server is not."""
        self._servers = ExitStack()
        self._server_tools: dict[str, ServerTool] = {}
        if context.call.mcp_servers:
            from vibegit.agents.builtin.tools.mcp.tools import server_tools

            self._server_tools = self._servers.enter_context(server_tools(context))
            self.specs += tuple(tool.spec for tool in self._server_tools.values())

    @property
    def usable(self) -> list[str]:
        return [*self._tools, *self._server_tools]

    def run(self, call: ToolCall, arguments: Json) -> Result:
        context = self._context
        context.deadline.check()
        self._record(call.name, "\n".join(f"{name}: {value}" for name, value in arguments.items()))
        try:
            text, failed = self._perform(call, arguments), False
        except ToolError as error:
            text, failed = str(error), True
        except OSError as error:
            text, failed = f"That failed: {error.strerror or error}.", True
        text = clip(self._redact(text), context.window.tool_chars, head=0.3)
        # A command's whole output is in the transcript already.
        logged = text.rpartition("\n")[2] if call.name == Tool.SHELL else text
        self._record("failed" if failed else "result", logged)
        return Result(call, text, failed)

    def close(self) -> None:
        self._servers.close()

    def _perform(self, call: ToolCall, arguments: Json) -> str:
        if server_tool := self._server_tools.get(call.name):
            self._announce(server_tool.title)
            return server_tool.run(arguments, may_have_run=any(call is each for each in self.interrupted))
        tool = self._parse(call.name, arguments)
        self._announce(f"{call.name} {tool.subject}")
        return tool.run(self._context)

    def _announce(self, activity: str) -> None:
        self._context.call.doing(one_line(self._redact(activity), _ACTIVITY_CHARS))

    def _parse(self, name: str, arguments: Json) -> ToolInput:
        if name not in self._tools:
            yours = ", ".join(self.usable) or "none"
            raise ToolError(f"You have no tool named {name}. Yours are: {yours}.")
        tool = self._tools[name]
        # Models send null for an optional argument that they mean to leave out.
        given = {key: value for key, value in arguments.items() if value is not None}
        try:
            return tool.model_validate(given)
        except ValidationError as error:
            known = ", ".join(tool.model_fields)
            raise ToolError(f"Wrong arguments: {explain(error)}. {name} takes: {known}.") from error

    def _record(self, heading: str, text: str) -> None:
        record(self._context.call, heading, clip(self._redact(text), _LOGGED_CHARS))
