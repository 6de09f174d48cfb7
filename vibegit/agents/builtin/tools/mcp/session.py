"""One connection to a server, for code that is not asynchronous."""

import asyncio
import logging
from concurrent import futures

from mcp import Client
from mcp.types import Tool

from vibegit.agents.builtin.tools.background import Background
from vibegit.agents.builtin.tools.mcp.transport import Transport

_GOODBYE_SECS = 2

# With no handler, what the SDK logs would reach the terminal as tracebacks, and unredacted.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class Session:
    def __init__(self, transport: Transport, background: Background) -> None:
        self.transport = transport
        self.opened: futures.Future[tuple[Client, list[Tool]]] = futures.Future()
        self.opened.set_running_or_notify_cancel()
        self._ended = futures.Future[None]()
        self._holding = background.start(self._hold())

    def close(self) -> None:
        self._holding.cancel()
        futures.wait([self._ended], _GOODBYE_SECS)
        self.transport.close()

    async def _hold(self) -> None:
        """The SDK's client must be entered and left by one task. It offers a server no model and no person."""
        try:
            async with Client(self.transport.streams(), cache=None, validate_tool_results=False) as client:
                self.opened.set_result((client, await _all_tools(client)))
                await asyncio.Event().wait()
        except Exception as error:  # noqa: BLE001 (once it is open, each call reports its own failure)
            if not self.opened.done():
                self.opened.set_exception(error)
        finally:
            self._ended.set_result(None)


async def _all_tools(client: Client) -> list[Tool]:
    page = await client.list_tools()
    tools, seen = list(page.tools), set[str]()
    while (cursor := page.next_cursor) and cursor not in seen:
        seen.add(cursor)
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
    return tools
