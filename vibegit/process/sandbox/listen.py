"""Runs inside the sandbox, with only the standard library: opens ports there and hands them to vibe.

Its arguments are the descriptor to send them on, and the ports.
"""

import socket
import sys
from contextlib import suppress


def _hand_over(channel: socket.socket, address: str, port: int, family: socket.AddressFamily) -> None:
    with socket.create_server((address, port), family=family, backlog=1024) as listener:
        socket.send_fds(channel, [b"port"], [listener.fileno()])


def _main(descriptor: int, *ports: int) -> None:
    with socket.socket(fileno=descriptor) as channel:
        for port in ports:
            _hand_over(channel, "127.0.0.1", port, socket.AF_INET)
            with suppress(OSError):  # there may be no IPv6
                _hand_over(channel, "::1", port, socket.AF_INET6)
        channel.send(b"end")


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
