"""Choosing this system's sandbox, and making it show that it confines before it is trusted."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from vibegit.errors import ConfigError
from vibegit.process.child import Launch
from vibegit.process.sandbox import bubblewrap, seatbelt
from vibegit.process.sandbox.mounts import Mount, MountKind, real
from vibegit.text import one_line

if TYPE_CHECKING:
    from vibegit.process.network.proxy import Proxy

_TRIAL_SECS = 30
_SECRET = "not-for-commands"
# Only the shell's own commands, so that a missing program cannot pass for a refusal.
_TRIAL = 'read line <../hidden/secret; echo "$line"; echo >../outside; echo >inside'


class Backend(Protocol):
    NAME: str

    def confine(
        self, launch: Launch, mounts: Sequence[Mount], *, online: bool, proxy: Proxy | None
    ) -> AbstractContextManager[Launch]:
        """The same launch inside the sandbox, valid until the context ends. Offline, `proxy` is its way out."""

    def how_to_install(self) -> str: ...

    def how_to_start(self) -> str: ...


def current() -> Backend:
    backends: dict[str, Backend] = {"linux": bubblewrap, "darwin": seatbelt}
    if sys.platform not in backends:
        raise ConfigError("The sandbox needs Linux or macOS.", "Use a Linux virtual machine.")
    return backends[sys.platform]


def why_unavailable() -> ConfigError | None:
    """Tries the sandbox. The error has the cause and the fix; None means that it works."""
    try:
        with tempfile.TemporaryDirectory(prefix="vibe-trial-") as folder:
            _try(current(), real(Path(folder)))
    except ConfigError as obstacle:
        return obstacle
    return None


def _try(backend: Backend, folder: Path) -> None:
    work, hidden = folder / "work", folder / "hidden"
    work.mkdir()
    hidden.mkdir()
    (hidden / "secret").write_text(f"{_SECRET}\n", encoding="utf-8")
    trial = Launch(["/bin/sh", "-c", _TRIAL], work, {})
    mounts = [Mount(MountKind.EMPTY, hidden), Mount(MountKind.WRITE, work)]
    with backend.confine(trial, mounts, online=False, proxy=None) as launch:
        printed = _run(backend, launch)
    if _SECRET in printed:
        fault = "let a command read a hidden file"
    elif (folder / "outside").exists():
        fault = "let a command write outside its folder"
    elif not (work / "inside").exists():
        fault = "did not run the command that it was given"
    else:
        return
    raise ConfigError(
        f"The sandbox cannot be trusted: {launch.argv[0]} {fault}.",
        f"Check that it is the real program. {backend.how_to_install()}",
    )


def _run(backend: Backend, launch: Launch) -> str:
    try:
        tried = subprocess.run(
            launch.argv,
            cwd=launch.cwd,
            env=launch.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TRIAL_SECS,
        )
    except FileNotFoundError:
        cause = f"The sandbox needs {backend.NAME}, which is not installed."
        raise ConfigError(cause, backend.how_to_install()) from None
    except OSError as error:
        failure = str(error)
    except subprocess.TimeoutExpired:
        failure = f"{backend.NAME} did not finish in {_TRIAL_SECS} seconds"
    else:
        if tried.returncode == 0:
            return tried.stdout.decode(errors="replace")
        failure = tried.stderr.decode(errors="replace").strip() or f"exit code {tried.returncode}"
    raise ConfigError(f"The sandbox cannot start ({one_line(failure)}).", backend.how_to_start())
