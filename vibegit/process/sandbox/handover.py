"""Lets vibe's proxy listen on the loopback of a sandbox that has a network namespace of its own.

A socket stays in the namespace where it was made. So `listen.py` opens the ports inside, hands them over
and exits before the command starts. Nothing else runs in there, and the command has nothing to stop or alter.
"""

import socket
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from vibegit.process.network import FIRST_UNPRIVILEGED_PORT
from vibegit.process.network.proxy import Proxy, pointed_at
from vibegit.process.sandbox import toolchains
from vibegit.process.sandbox.mounts import Mount, readable, real

_FIRST_PORT = 61_080  # above those that Linux hands out
_MAX_PORTS = 100  # each takes two of vibe's descriptors


@dataclass(frozen=True)
class Handover:
    argv: Sequence[str]
    env: Mapping[str, str]
    mounts: Sequence[Mount]
    descriptor: int


@contextmanager
def handing_over(proxy: Proxy, env: Mapping[str, str]) -> Iterator[Handover]:
    ports = _ports(proxy)
    proxy_port = next(port for port in count(_FIRST_PORT) if port not in ports)
    python, script = real(Path(sys.executable)), real(Path(__file__).with_name("listen.py"))
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    receiver = threading.Thread(target=_receive, args=(ours, proxy, proxy_port), name="handover", daemon=True)
    with ours, theirs:
        receiver.start()
        try:
            yield Handover(
                argv=[str(word) for word in (python, "-IS", script, theirs.fileno(), proxy_port, *ports)],
                env=pointed_at(env, proxy_port),
                mounts=[*toolchains.program(python), *readable(script)],
                descriptor=theirs.fileno(),
            )
        finally:
            with suppress(OSError):
                ours.shutdown(socket.SHUT_RDWR)
            receiver.join()


def _ports(proxy: Proxy) -> list[int]:
    listed = sorted(proxy.listed_ports())
    for port in listed:
        if port < FIRST_UNPRIVILEGED_PORT:
            proxy.note(f"localhost:{port} cannot be reached from the sandbox. Serve it on a port above 1023.")
    ports = [port for port in (*listed, *sorted(proxy.other_ports())) if port >= FIRST_UNPRIVILEGED_PORT]
    return ports[:_MAX_PORTS]


def _receive(channel: socket.socket, proxy: Proxy, proxy_port: int) -> None:
    """Ends at the first message without a socket, which is sent before the command starts."""
    with suppress(OSError):
        while True:
            _, descriptors, _, _ = socket.recv_fds(channel, 16, 1)
            if not descriptors:
                return
            listener = socket.socket(fileno=descriptors[0])
            if listener.family not in (socket.AF_INET, socket.AF_INET6):
                listener.close()
                return
            if listener.getsockname()[1] == proxy_port:
                proxy.serve(listener)
            else:
                proxy.forward(listener)
