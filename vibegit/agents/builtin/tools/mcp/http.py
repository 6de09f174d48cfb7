"""A server at an address, over Streamable HTTP."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from vibegit import hosts, tls
from vibegit.agents.builtin.tools.mcp.transport import MOST_MESSAGE_BYTES, TOO_LARGE
from vibegit.config import McpServer
from vibegit.text import names

# Uncompressed, since one compressed chunk can unpack to far more than the limit on a message.
_HEADERS = {"user-agent": "vibegit", "accept-encoding": "identity"}


class HttpTransport:
    def __init__(self, url: str, settings: McpServer) -> None:
        self._url = url
        self._settings = settings
        self.trouble = ""

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        """The SDK follows no redirect to another origin, so the headers go to this server alone."""
        host = hosts.of_url(self._url)
        async with (
            httpx2.AsyncClient(
                headers=_HEADERS | self._settings.all_headers(os.environ),
                timeout=None,
                verify=tls.context(),
                trust_env=not (host and host.is_loopback),
                event_hooks={"response": [self._inspect]},
            ) as client,
            streamable_http_client(
                self._url,
                http_client=client,
                max_sse_event_size=MOST_MESSAGE_BYTES,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    def close(self) -> None:
        return

    async def _inspect(self, response: httpx2.Response) -> None:
        """The SDK neither reports a status nor limits a reply that is no event stream."""
        if response.request.method == "POST":
            self.trouble = self._explain(response.status_code) if response.is_error else ""
        is_events = response.headers.get("content-type", "").lower().startswith("text/event-stream")
        if isinstance(response.stream, httpx2.AsyncByteStream) and not is_events:
            response.stream = _Limited(response.stream)

    def _explain(self, status: int) -> str:
        answered = f"It answered with HTTP status {status}."
        if status not in (401, 403):
            return answered
        if variables := self._settings.secret_names:
            return f"{answered} It does not accept {names(variables)}."
        return f"{answered} It needs a token, by api_key_env or headers_env."


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MOST_MESSAGE_BYTES:
                raise httpx2.ReadError(TOO_LARGE)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
