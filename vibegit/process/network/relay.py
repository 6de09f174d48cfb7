"""The HTTP of a proxy: reading a request, reaching its server, and carrying the bytes."""

import asyncio
import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Self
from urllib.parse import unquote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import h11

from vibegit import hosts
from vibegit.hosts import Host
from vibegit.process.network.registries import proxy_in_settings

BROKEN = (OSError, EOFError, asyncio.LimitOverrunError, h11.ProtocolError)
"""The ways in which the other end of a connection can fail."""

_READ_SIZE = 64 * 1024
_CONNECT_SECS = 30
_LINGER_SECS = 1
_ABSOLUTE = re.compile(r"http://(?:[^/?#]*@)?(?P<authority>[^/?#]+)/?(?P<rest>.*)", re.IGNORECASE)
_NOT_PASSED_ON = (b"host", b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection")


@dataclass(frozen=True)
class Peer:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def __aenter__(self) -> Self:
        self.writer.transport.set_write_buffer_limits(0)  # so nothing is unsent when `send` returns
        return self

    async def __aexit__(self, *_: object) -> None:
        self.writer.transport.abort()

    async def send(self, data: bytes) -> None:
        self.writer.write(data)
        await self.writer.drain()

    async def reply(self, status: int, text: str) -> None:
        body = f"{text}\n".encode(errors="replace")
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Type: text/plain; charset=utf-8\r\n"
            f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
        )
        await self.send(head.encode() + body)
        self.writer.write_eof()
        # Closing with input unread would reset the connection and lose the reply.
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECS):
                while await self.reader.read(_READ_SIZE):
                    pass


@dataclass(frozen=True)
class Request:
    target: Host
    head: h11.Request
    parser: h11.Connection

    @property
    def is_tunnel(self) -> bool:
        return self.head.method == b"CONNECT"

    @property
    def scheme(self) -> str:
        return "https" if self.is_tunnel else "http"


@dataclass(frozen=True)
class Upstream:
    """The user's own proxy, through which vibe's passes what it allows."""

    host: Host
    uses_tls: bool
    headers: tuple[tuple[bytes, bytes], ...]
    """Its password, which commands never see."""


class Upstreams:
    def __init__(self, env: Mapping[str, str]) -> None:
        fallback = _variable(env, "all_proxy") or proxy_in_settings(env)
        self._urls = {scheme: _variable(env, f"{scheme}_proxy") or fallback for scheme in ("http", "https")}
        self._exempt = _variable(env, "no_proxy")

    def choose(self, target: Host, scheme: str) -> Upstream | None:
        """None is a direct connection. Raises ConnectionError for a proxy that cannot be used."""
        url = self._urls[scheme]
        if not url or target.is_loopback or proxy_bypass_environment(str(target), {"no": self._exempt}):
            return None
        if "://" not in url:
            url = f"http://{url}"
        host = hosts.of_url(url)
        if host is None:
            raise ConnectionError(f"set {scheme.upper()}_PROXY to an http:// or https:// address")
        parts = urlsplit(url)
        if parts.username is None:
            return Upstream(host, parts.scheme == "https", ())
        login = base64.b64encode(f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode())
        return Upstream(host, parts.scheme == "https", ((b"Proxy-Authorization", b"Basic " + login),))


def _variable(env: Mapping[str, str], name: str) -> str:
    return env.get(name) or env.get(name.upper(), "")


async def read_request(client: Peer) -> Request | None:
    """None if it is no request for a proxy."""
    parser = h11.Connection(h11.SERVER)
    try:
        head = await _next_event(parser, client)
    except h11.ProtocolError:
        return None
    if not isinstance(head, h11.Request):
        return None
    address = head.target.decode()
    if head.method == b"CONNECT":
        target = hosts.of_url(f"https://{address}")
    else:
        target = hosts.of_url(address) if _ABSOLUTE.fullmatch(address) else None
    return Request(target, head, parser) if target else None


async def dial(host: Host, *, tls: bool = False) -> Peer:
    async with asyncio.timeout(_CONNECT_SECS):
        return Peer(*await asyncio.open_connection(host.name, host.port, ssl=tls or None))


async def connect(request: Request, upstream: Upstream | None) -> Peer:
    if upstream is None:
        return await dial(request.target)
    server = await dial(upstream.host, tls=upstream.uses_tls)
    if request.is_tunnel:
        try:
            await _open_tunnel(server, request.target, upstream)
        except BaseException:
            server.writer.transport.abort()
            raise
    return server


async def carry(request: Request, client: Peer, server: Peer, upstream: Upstream | None) -> None:
    if request.is_tunnel:
        await client.send(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await server.send(request.parser.trailing_data[0])
        await join(client, server)
        return
    # One request to a connection: the user's proxy would take a second one to any host.
    sending = asyncio.create_task(_send_request(request, client, server, upstream))
    try:
        await _copy(server, client)
    finally:
        sending.cancel()
        await asyncio.gather(sending, return_exceptions=True)


async def join(first: Peer, second: Peer) -> None:
    await asyncio.gather(_copy(first, second), _copy(second, first))


async def _copy(source: Peer, sink: Peer) -> None:
    try:
        while data := await source.reader.read(_READ_SIZE):
            await sink.send(data)
        if sink.writer.can_write_eof():
            sink.writer.write_eof()
        else:
            sink.writer.close()
    except OSError:
        sink.writer.transport.abort()  # which ends the other direction too


async def _open_tunnel(server: Peer, target: Host, upstream: Upstream) -> None:
    head = h11.Request(
        method="CONNECT", target=str(target), headers=[(b"Host", str(target).encode()), *upstream.headers]
    )
    await server.send(h11.Connection(h11.CLIENT).send(head))
    async with asyncio.timeout(_CONNECT_SECS):
        answer = await server.reader.readuntil(b"\r\n\r\n")
    status = re.match(rb"HTTP/1\.\d (\d{3})", answer)
    if not status or not status[1].startswith(b"2"):
        raise ConnectionError(f"your proxy answered {status[1].decode() if status else 'with no HTTP'}")


async def _send_request(request: Request, client: Peer, server: Peer, upstream: Upstream | None) -> None:
    # The address is built again from the host that was checked, so nobody can read another out of it.
    authority = str(request.target).removesuffix(":80")
    address = _ABSOLUTE.sub(r"/\g<rest>", request.head.target.decode(), count=1)
    headers = [(b"Host", authority.encode()), (b"Connection", b"close")]
    dropped = set(_NOT_PASSED_ON)
    if any(name == b"transfer-encoding" for name, _ in request.head.headers):
        dropped.add(b"content-length")  # with both, a body could pass for a second request
    headers += [pair for pair in request.head.headers.raw_items() if pair[0].lower() not in dropped]
    if upstream:
        address = f"http://{authority}{address}"
        headers += upstream.headers
    writer = h11.Connection(h11.CLIENT)
    try:
        await server.send(
            writer.send(h11.Request(method=request.head.method, target=address, headers=headers))
        )
        while isinstance(event := await _next_event(request.parser, client), h11.Data):
            await server.send(writer.send(event))
        await server.send(writer.send(h11.EndOfMessage()) or b"")
    except h11.ProtocolError:
        server.writer.transport.abort()


async def _next_event(parser: h11.Connection, client: Peer) -> object:
    while (event := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(await client.reader.read(_READ_SIZE))
    return event
