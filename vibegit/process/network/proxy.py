"""One command's only way out of the sandbox: a proxy that connects to allowed hosts and notes the others."""

import asyncio
import socket
import threading
from collections.abc import Callable, Collection, Coroutine, Mapping
from contextlib import suppress
from functools import partial
from typing import Self

from vibegit.config import PATH
from vibegit.hosts import LOOPBACK, Host
from vibegit.process.network import NOTHING_LISTENS, relay
from vibegit.process.network.loopback import listening_ports
from vibegit.process.network.registries import proxy_in_settings
from vibegit.process.network.relay import Upstreams

_Handler = Callable[[relay.Peer], Coroutine[None, None, None]]

_MAX_NOTES = 20
_MAX_CONNECTIONS = 100  # each takes two of vibe's descriptors, and macOS gives a process 256
_RETRY_SECS = 0.1

# The package managers' own variables outrank a proxy in their settings files, which is out of reach.
_PROXY_VARIABLES = """
    HTTP_PROXY HTTPS_PROXY http_proxy https_proxy npm_config_proxy npm_config_https_proxy
    YARN_HTTP_PROXY YARN_HTTPS_PROXY CARGO_HTTP_PROXY
"""
_NO_PROXY_VARIABLES = "NO_PROXY no_proxy npm_config_noproxy"


class Proxy:
    """Serves the listening sockets that a sandbox's back end gives it, on a thread of its own."""

    def __init__(self, allowed: Collection[Host], env: Mapping[str, str], *, guards_loopback: bool) -> None:
        """With `guards_loopback`, a connection to one of this machine's unlisted servers is noted too.

        That occupies the server's port inside the sandbox, so it is not for tests, which may want the port.
        """
        self._allowed = allowed
        self._guards_loopback = guards_loopback
        self._upstreams = Upstreams(env)
        self._notes: list[str] = []
        self.refused: list[Host] = []
        self.unanswered: list[Host] = []
        """Allowed ports of this machine on which nothing listened."""
        self._listeners: list[socket.socket] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._loop = asyncio.new_event_loop()
        self._ended = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="proxy", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._ended.set)
        self._thread.join()
        self._loop.close()
        for listener in self._listeners:
            listener.close()

    @property
    def notes(self) -> list[str]:
        """What the command was refused or could not reach, a sentence for each host."""
        return list(self._notes)

    def note(self, note: str) -> str:
        if note not in self._notes and len(self._notes) < _MAX_NOTES:
            self._notes.append(note)
        return note

    def allows(self, target: Host) -> bool:
        return any(host.covers(target) for host in self._allowed)

    def listed_ports(self) -> set[int]:
        """The ports of this machine that are allowed one by one."""
        return {host.port for host in self._allowed if host.is_loopback and host.port}

    def other_ports(self) -> set[int]:
        """More of this machine's ports to answer on: to forward if all are allowed, or to refuse by name."""
        if self._guards_loopback or self.allows(Host("localhost")):
            return listening_ports() - self.listed_ports()
        return set()

    def serve(self, listener: socket.socket) -> None:
        """Answers proxy requests on it."""
        self._listen(listener, self._answer)

    def forward(self, listener: socket.socket) -> None:
        """Joins its connections to the same port of this machine, for clients that know no proxy."""
        address, port, *_ = listener.getsockname()
        target = Host(address if listener.family == socket.AF_INET else "localhost", port)
        self._listen(listener, partial(self._pass_on, target))

    def _listen(self, listener: socket.socket, handler: _Handler) -> None:
        self._listeners.append(listener)
        listener.setblocking(False)
        self._loop.call_soon_threadsafe(lambda: self._spawn(self._accept(listener, handler)))

    def _run(self) -> None:
        self._loop.run_until_complete(self._until_ended())

    async def _until_ended(self) -> None:
        await self._ended.wait()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _accept(self, listener: socket.socket, handler: _Handler) -> None:
        while True:
            while len(self._tasks) - len(self._listeners) >= _MAX_CONNECTIONS:
                await asyncio.sleep(_RETRY_SECS)
            try:
                connection, _ = await self._loop.sock_accept(listener)
            except OSError:  # out of descriptors, or the client has gone already
                await asyncio.sleep(_RETRY_SECS)
            else:
                self._spawn(self._handle(connection, handler))

    async def _handle(self, connection: socket.socket, handler: _Handler) -> None:
        with connection, suppress(*relay.BROKEN):
            async with relay.Peer(*await asyncio.open_connection(sock=connection)) as client:
                await handler(client)

    async def _answer(self, client: relay.Peer) -> None:
        request = await relay.read_request(client)
        if request is None:
            await client.reply(400, "This is the sandbox's proxy. It takes CONNECT and http:// requests.")
        elif not self.allows(request.target):
            await self._refuse(client, request.target)
        else:
            try:
                upstream = self._upstreams.choose(request.target, request.scheme)
                server = await relay.connect(request, upstream)
            except relay.BROKEN as error:
                reason = str(error) or "no answer"
                await client.reply(502, self.note(f"{request.target} is allowed, but failed: {reason}."))
                return
            async with server:
                await relay.carry(request, client, server, upstream)

    async def _pass_on(self, target: Host, client: relay.Peer) -> None:
        if not self.allows(target):
            await self._refuse(client, target)
            return
        for address in LOOPBACK[1:]:
            try:
                server = await relay.dial(Host(address, target.port))
            except OSError:
                continue
            async with server:
                await relay.join(client, server)
            return
        _add(self.unanswered, target)
        self.note(f"{target} {NOTHING_LISTENS}.")

    async def _refuse(self, client: relay.Peer, target: Host) -> None:
        _add(self.refused, target)
        note = (
            f"The sandbox refused a connection to {target}. "
            f'To allow it, add "{target}" to allow_hosts under [security] in {PATH}.'
        )
        await client.reply(403, self.note(note))


def _add(hosts: list[Host], host: Host) -> None:
    if host not in hosts and len(hosts) < _MAX_NOTES:
        hosts.append(host)


def pointed_at(env: Mapping[str, str], port: int) -> dict[str, str]:
    """`env` with the proxy on that loopback port in place of the user's. A command's own servers skip it."""
    inside = {name: value for name, value in env.items() if not name.upper().endswith(("_PROXY", "_NOPROXY"))}
    inside |= dict.fromkeys(_PROXY_VARIABLES.split(), f"http://127.0.0.1:{port}")
    inside |= dict.fromkeys(_NO_PROXY_VARIABLES.split(), ",".join((*LOOPBACK, "0.0.0.0")))
    if proxy_in_settings(env):  # only then, since it makes pip ignore NO_PROXY
        inside["PIP_PROXY"] = inside["HTTP_PROXY"]
    inside["NODE_USE_ENV_PROXY"] = "1"
    java = " ".join(f"-D{kind}.proxyHost=127.0.0.1 -D{kind}.proxyPort={port}" for kind in ("http", "https"))
    for name in ("GRADLE_OPTS", "MAVEN_OPTS"):  # Java reads no proxy variable
        inside[name] = f"{inside.get(name, '')} {java} -Daether.connector.http.useSystemProperties=true"
    return inside
