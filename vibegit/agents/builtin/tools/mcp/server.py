"""One MCP server during one agent call: started, asked, and started again after it fails."""

import os
from collections.abc import Callable
from pathlib import Path

from mcp import Client, ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types import CallToolResult, Tool
from pydantic import ValidationError

from vibegit.agents.builtin.messages import Json
from vibegit.agents.builtin.tools.background import Background, result_of
from vibegit.agents.builtin.tools.mcp.http import HttpTransport
from vibegit.agents.builtin.tools.mcp.session import Session
from vibegit.agents.builtin.tools.mcp.stdio import StdioTransport
from vibegit.agents.builtin.tools.mcp.transport import Transport
from vibegit.agents.builtin.tools.paths import ToolError
from vibegit.config import McpServer
from vibegit.errors import ConfigError, Stop, VibeError
from vibegit.models import explain
from vibegit.process.shell import Shell
from vibegit.text import names, one_line, suggest

_MOST_STARTS = 4


class Server:
    def __init__(
        self, name: str, settings: McpServer, shell: Shell, worktree: Path, check: Callable[[], None]
    ) -> None:
        """`check` raises when all waiting must end."""
        self.name = name
        self._settings = settings
        self._shell = shell
        self._worktree = worktree
        self._check = check
        self._session: Session | None = None
        self._starts = 0
        self._background = Background()
        # A server may quote a header's value without a scheme such as "Bearer".
        values = (os.environ.get(variable, "") for variable in settings.headers_env.values())
        last_words = (word for value in values for word in value.split()[-1:])
        shell.secrets.learn_values(last_words, "an MCP server's header")

    def tools(self) -> list[Tool]:
        """Starts it. Those that the config allows, sorted by name. Raises ConfigError."""
        try:
            offered = {tool.name: tool for tool in self._open()[1]}
        except ToolError as error:
            raise ConfigError(str(error), self._advice(), code="mcp_server") from error
        wanted = sorted(set(self._settings.tools or offered))
        if missing := [name for name in wanted if name not in offered]:
            raise ConfigError(
                f"mcp.{self.name}.tools names {missing[0]!r}, which that server does not have.",
                one_line(suggest(missing[0], offered)) or f"It has: {names(offered, 50) or 'none'}.",
            )
        return [offered[name] for name in wanted]

    def call(self, tool: str, arguments: Json) -> CallToolResult:
        """Raises ToolError. A call is never sent twice, since the first may have had its effect."""
        client, _ = self._open()
        try:
            calling = self._background.start(client.call_tool(tool, arguments))
            return result_of(calling, self._settings.timeout_secs, self._check)
        except (Stop, VibeError):
            raise
        except Exception as error:  # the SDK passes on whatever a server or its connection causes
            is_lost = isinstance(error, (ConnectionClosedError, SessionNotFoundError))
            if isinstance(error, (MCPError, ValidationError)) and not is_lost:
                raise ToolError(f"The call failed. {self._describe(error)}") from error
            reason = self._give_up(error)
            self._shell.warn(f"The MCP server {self.name} failed in a call. {one_line(reason, 400)}")
            raise ToolError(
                f"The server failed, and the call may or may not have had its effect. {reason} "
                "Another call connects afresh, without what the server held in memory."
            ) from error

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._background.close()

    def _open(self) -> tuple[Client, list[Tool]]:
        if self._session is None:
            if self._starts == _MOST_STARTS:
                raise ToolError(
                    f"The MCP server {self.name} has failed {_MOST_STARTS} times. Go on without it."
                )
            self._starts += 1
            self._session = Session(self._transport(), self._background)
        try:
            return result_of(self._session.opened, self._settings.timeout_secs, self._check)
        except (Stop, VibeError):
            raise
        except Exception as error:
            verb = "could not be reached" if self._settings.url else "did not start"
            raise ToolError(f"The MCP server {self.name} {verb}. {self._give_up(error)}") from error

    def _transport(self) -> Transport:
        if self._settings.url:
            return HttpTransport(self._settings.url, self._settings)
        return StdioTransport(self.name, self._settings, self._shell, self._worktree, self._background)

    def _give_up(self, error: Exception) -> str:
        """Ends the session, so that nothing goes on unseen, and says why it failed."""
        assert self._session
        session, self._session = self._session, None
        session.close()
        self._check()  # a cancel ends the process too, and is no fault of the server
        trouble = self._shell.secrets.redact(session.transport.trouble)
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        # Of a closed pipe or an HTTP status, the SDK's error says less than the transport does.
        is_explained = self._settings.url or isinstance(cause, ConnectionClosedError)
        if trouble and is_explained and not isinstance(cause, TimeoutError):
            return trouble
        return f"{self._describe(cause)} {trouble}".strip(" ")

    def _describe(self, error: BaseException) -> str:
        if isinstance(error, TimeoutError):
            return f"It gave no answer within {self._settings.timeout_secs:g} seconds."
        if isinstance(error, ValidationError):
            text = f"Its reply is malformed: {explain(error)}"
        elif isinstance(error, ConnectionClosedError) and error.__cause__:
            text = str(error.__cause__) or str(error)
        else:
            text = str(error) or type(error).__name__
        return one_line(self._shell.secrets.redact(text), 2_000).removesuffix(".") + "."

    def _advice(self) -> str:
        table = f"[mcp.{self.name}] in your own config"
        if self._settings.command and self._settings.sandbox and self._shell.confines:
            return f"Check {table}. If it needs your home folder or a socket, set sandbox = false there."
        return f"Check {table}."
