"""The macOS back end: starting a command under Seatbelt, with `sandbox-exec`."""

from __future__ import annotations

import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from vibegit.hosts import Host
from vibegit.process.child import Launch
from vibegit.process.network.loopback import listening_ports
from vibegit.process.sandbox import mount_points
from vibegit.process.sandbox.mounts import Mount, MountKind, real
from vibegit.process.sandbox.profile import SeatbeltProfile
from vibegit.process.sandbox.substitutes import Substitutes

if TYPE_CHECKING:
    from vibegit.process.network.proxy import Proxy

NAME = "sandbox-exec"

_PROGRAM = "/usr/bin/sandbox-exec"


def how_to_install() -> str:
    return f"{_PROGRAM} comes with macOS, so reinstall that, or use a Linux virtual machine."


def how_to_start() -> str:
    return "macOS allows no sandbox inside another, so start vibe from a plain terminal."


@contextmanager
def confine(
    launch: Launch, mounts: Sequence[Mount], *, online: bool, proxy: Proxy | None
) -> Iterator[Launch]:
    # Not in the user's own temporary folder, whose long name leaves no room for a socket's.
    with (
        tempfile.TemporaryDirectory(prefix="vibe-", dir="/tmp", ignore_cleanup_errors=True) as name,
        mount_points.cleared(mounts) as mounts,
    ):
        scratch = real(Path(name))
        substitutes = Substitutes(scratch, mounts)
        env = substitutes.redirected(launch.env)
        profile = SeatbeltProfile()
        profile.add_files([*substitutes.mounts, Mount(MountKind.WRITE, scratch)])
        if online:
            profile.allow_network()
        else:
            profile.allow_loopback(but=_closed_ports(proxy))
        if proxy:
            from vibegit.process.network.proxy import pointed_at

            listener = socket.create_server(("127.0.0.1", 0))
            env = pointed_at(env, listener.getsockname()[1])
            proxy.serve(listener)
        if online or proxy:
            profile.allow_certificate_checks()
        # The shell gives a missing program the usual exit code.
        argv = [_PROGRAM, *profile.options(), "--", "/bin/sh", "-c", 'exec "$@"', "sh", *launch.argv]
        yield Launch(argv, launch.cwd, env, launch.descriptors, confined=True)


def _closed_ports(proxy: Proxy | None) -> list[int]:
    """The loopback is shared, so every port that listens before the command starts counts as the user's."""
    return sorted(port for port in listening_ports() if not (proxy and proxy.allows(Host("localhost", port))))
