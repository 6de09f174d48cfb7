"""The one way in which vibe runs commands and agent programs."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from types import MappingProxyType

from vibegit.config import SandboxMode, Security
from vibegit.errors import ConfigError
from vibegit.process.child import Finished, Launch, Sink, supervise
from vibegit.process.environment import scrubbed
from vibegit.process.network import Network
from vibegit.process.output import Output, Stream, append
from vibegit.process.sandbox import Sandbox, why_unavailable
from vibegit.process.search_paths import SearchPaths
from vibegit.process.secrets import Secrets

_NO_VARIABLES: Mapping[str, str] = MappingProxyType({})
_TIMED_OUT = 124  # as timeout(1) has it
_CANNOT_START = 126


class Shell:
    """Runs children with a scrubbed environment, a deadline and a sandbox. Threads may share one."""

    def __init__(
        self,
        security: Security,
        secrets: Secrets,
        halt: threading.Event,
        *,
        cache: Path,
        readable: Sequence[Path] = (),
        unattended: bool = False,
        warn: Callable[[str], None],
    ) -> None:
        self.security = security
        self.secrets = secrets
        self.halt = halt
        self.unattended = unattended
        self._cache = cache
        self._readable = tuple(readable)
        self._warn = warn
        self._probing = threading.Lock()

    def preflight(self) -> None:
        """Raises ConfigError if commands must be confined and cannot be."""
        self._sandbox()

    def run(
        self,
        command: str,
        cwd: Path,
        *,
        timeout: float,
        network: Network = Network.LISTED,
        variables: Mapping[str, str] = _NO_VARIABLES,
        log: Path | None = None,
        writable: Sequence[Path] = (),
        confined: bool = True,
        may_stash: bool = False,
    ) -> Finished:
        """Runs a shell line. `confined=False` is for the user's own phase hooks.

        `may_stash` is for the repository's git hooks, which often stash and restore within one command.
        """
        online = network is not Network.LISTED or self.security.allow_network or not confined
        launch = self._launch(
            ["/bin/sh", "-c", command], cwd, variables, (), online=online, confined=confined
        )
        if log:
            self.log(log, f"$ {command}\n")
        sandbox = self._sandbox() if confined else None
        with _around(launch, sandbox, writable, online=online, may_stash=may_stash) as launch:
            return self._finish(launch, timeout, log)

    def program(
        self,
        argv: Sequence[str],
        cwd: Path,
        *,
        stdin: str,
        timeout: float,
        on_stdout: Sink,
        on_stderr: Sink | None = None,
        variables: Mapping[str, str] = _NO_VARIABLES,
        keep_env: Sequence[str] = (),
        log: Path | None = None,
        confined: bool = False,
        writable: Sequence[Path] = (),
    ) -> Finished:
        """Runs an agent program, always with the network. The callbacks get its bytes unredacted."""
        launch = self._launch(argv, cwd, variables, keep_env, online=True, confined=confined)
        sandbox = self._sandbox() if confined else None
        with _around(launch, sandbox, writable, online=True, may_stash=False) as launch:
            return self._finish(launch, timeout, log, stdin, (on_stdout, on_stderr))

    def log(self, path: Path, text: str) -> None:
        append(path, self.secrets.redact(text))

    def _launch(
        self,
        argv: Sequence[str],
        cwd: Path,
        variables: Mapping[str, str],
        kept: Sequence[str],
        *,
        online: bool,
        confined: bool,
    ) -> Launch:
        cwd = cwd.absolute()
        env = scrubbed(os.environ, self.secrets, {*self.security.pass_env, *kept}, online=online)
        if confined:  # the user's own hooks and programs must not pick up what a model wrote
            env |= self._search_paths.aimed_at(cwd, env)
        return Launch(argv, cwd, {**env, "PWD": str(cwd), **variables, "VIBE_INSIDE": "1"})

    def _sandbox(self) -> Sandbox | None:
        with self._probing:
            return self._probed

    @cached_property
    def _probed(self) -> Sandbox | None:
        mode = self.security.sandbox
        if mode is SandboxMode.OFF:
            return None
        obstacle = why_unavailable()
        if obstacle is None:
            return Sandbox(self.secrets, self._cache, self._readable)
        if mode is SandboxMode.AUTO and not self.unattended:
            self._warn(f"Commands run unconfined, with your files and network. {obstacle}")
            return None
        rule = "The config requires it." if mode is SandboxMode.REQUIRED else "An unattended run requires it."
        way_out = 'To run without it, set sandbox = "off" under [security].'
        raise ConfigError(f"{obstacle.cause} {rule}", f"{obstacle.remedy} {way_out}")

    @cached_property
    def _search_paths(self) -> SearchPaths:
        return SearchPaths(self._readable, os.environ)

    def _finish(
        self,
        launch: Launch,
        timeout: float,
        log: Path | None,
        stdin: str = "",
        listeners: Sequence[Sink | None] = (None,),
    ) -> Finished:
        """One listener takes standard output and error as one stream; two take them apart."""
        output = Output(log)
        streams = [Stream(output, self.secrets) for _ in listeners]
        sinks = [_both(stream.feed, listener) for stream, listener in zip(streams, listeners, strict=True)]
        try:
            code = supervise(
                launch,
                stdin=stdin.encode(errors="replace"),
                timeout=timeout,
                halt=self.halt,
                stdout=sinks[0],
                stderr=sinks[1] if len(sinks) > 1 else None,
            )
        finally:
            for stream in streams:
                stream.close()
        if code is None:
            return Finished(_TIMED_OUT, output.text(), timed_out=True)
        if code == 1 and launch.confined and output.text().startswith("bwrap: "):
            code = _CANNOT_START  # the sandbox failed, which is no verdict on the command
        return Finished(code, output.text())


def _around(
    launch: Launch, sandbox: Sandbox | None, writable: Sequence[Path], *, online: bool, may_stash: bool
) -> AbstractContextManager[Launch]:
    if sandbox is None:
        return nullcontext(launch)
    return sandbox.confine(launch, writable, network=online, may_stash=may_stash)


def _both(first: Sink, second: Sink | None) -> Sink:
    def sink(data: bytes) -> None:
        first(data)
        if second:
            second(data)

    return sink
