"""Runs the git program, with none of the user's hooks and none of a calling hook's variables."""

import os
import re
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from vibegit.clock import awake_seconds
from vibegit.errors import Cancelled, DiskFull, LostObject, RepositoryError
from vibegit.process.environment import without_git_variables

_OWN_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")
_TIMEOUT_SECS = 1800
_POLL_SECS = 0.1
_GRACE_SECS = 1
_CANCEL_GRACE_SECS = 5
"""How long git may still take after a cancel. The last checkpoint should reach a healthy remote."""
_DISK_FULL = re.compile("No space left on device|quota exceeded|Out of diskspace")
_LOST_OBJECT = re.compile(
    r"is corrupt|object file .* is empty|bad (tree )?object|missing (\w+ )?object|"
    r"unable to read (sha1 file|tree|[0-9a-f]{40})"
)


@dataclass(frozen=True)
class GitReply:
    code: int
    out: str
    err: str
    abandoned: bool = False
    """Git was ended before it had finished."""

    @property
    def ok(self) -> bool:
        return self.code == 0


class GracePeriod:
    """Runs out some seconds after one of the tokens is first seen to be set."""

    def __init__(self, cancel_tokens: Sequence[threading.Event]) -> None:
        self._cancel_tokens = cancel_tokens
        self._deadline: float | None = None

    def has_run_out(self) -> bool:
        if self._deadline is None and any(cancel_token.is_set() for cancel_token in self._cancel_tokens):
            self._deadline = awake_seconds() + _CANCEL_GRACE_SECS
        return self._deadline is not None and awake_seconds() > self._deadline


def failure(doing: str, detail: str) -> RepositoryError:
    if _DISK_FULL.search(detail):
        return DiskFull(f"The disk is full: {doing} failed.", "Free some space and try again.")
    if _LOST_OBJECT.search(detail):
        return LostObject(f"{doing} failed: {detail.strip()}")
    return RepositoryError(f"{doing} failed: {detail.strip()}")


@dataclass(frozen=True)
class Git:
    cwd: Path
    options: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    interactive: bool = False
    """Keeps the terminal, for a passphrase. Otherwise git is out of reach of Ctrl-C, and finishes its write."""
    give_up: Callable[[], bool] | None = None
    """Polled while git runs. True ends it."""

    def with_settings(self, *settings: str) -> "Git":
        options = (word for setting in settings for word in ("-c", setting))
        return replace(self, options=(*self.options, *options))

    def __call__(self, *arguments: str, stdin: str = "") -> str:
        reply = self.attempt(*arguments, stdin=stdin)
        if reply.abandoned and self.give_up and self.give_up():
            raise Cancelled("The run was cancelled.")
        if not reply.ok:
            raise failure(f"git {arguments[0]}", reply.err or reply.out or f"exit code {reply.code}")
        return reply.out.removesuffix("\n")

    def names(self, *arguments: str, stdin: str = "") -> list[str]:
        """Runs a command that has `-z`, and returns the fields of its output."""
        return self(*arguments, stdin=stdin).split("\0")[:-1]

    def user_config(self) -> list[tuple[str, str]]:
        """Each key and value, in git's order. Git lists last what vibe gave it on the command line."""
        lines = self.names("config", "--list", "-z")[: -len(_OWN_SETTINGS)]
        pairs = (line.partition("\n") for line in lines)
        return [(key, value if separator else "true") for key, separator, value in pairs]

    def attempt(self, *arguments: str, stdin: str = "") -> GitReply:
        prompts = self.interactive and os.isatty(0)
        environment = {
            **without_git_variables(os.environ),
            "LANGUAGE": "en",  # some of git's messages are matched
            "GIT_OPTIONAL_LOCKS": "0",
            **self.variables,
        }
        if not prompts:
            environment["GIT_TERMINAL_PROMPT"] = "0"
        try:
            process = subprocess.Popen(
                ["git", *self.with_settings(*_OWN_SETTINGS).options, *arguments],
                cwd=self.cwd,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=not prompts,
            )
        except FileNotFoundError as error:
            if error.filename == "git":
                raise RepositoryError("git is not on PATH.", "Install git 2.34 or later.") from None
            raise RepositoryError(f"The folder {self.cwd} does not exist.") from None
        except OSError as error:
            raise failure("Starting git", str(error)) from None
        return self._wait_for(process, os.fsencode(stdin), has_own_group=not prompts)

    def _wait_for(self, process: "subprocess.Popen[bytes]", stdin: bytes, *, has_own_group: bool) -> GitReply:
        output: list[bytes] = []
        # In a thread that can be left behind, since a stalled ssh keeps the pipes open after git has gone.
        reader = threading.Thread(target=lambda: output.extend(process.communicate(stdin)), daemon=True)
        deadline = awake_seconds() + _TIMEOUT_SECS
        try:
            reader.start()
            reader.join(_POLL_SECS)
            while reader.is_alive():
                if self.give_up and self.give_up():
                    return GitReply(1, "", "stopped while waiting for an answer", abandoned=True)
                if awake_seconds() > deadline:
                    return GitReply(1, "", f"no answer within {_TIMEOUT_SECS} seconds", abandoned=True)
                reader.join(_POLL_SECS)
        except KeyboardInterrupt:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECS)
            raise
        finally:
            if not output:
                _end(process, has_own_group=has_own_group)
        out, err = output
        if process.returncode < 0:
            err += f"\ngit was killed by signal {-process.returncode}".encode()
        return GitReply(process.returncode, os.fsdecode(out), err.decode(errors="replace"))


def _end(process: "subprocess.Popen[bytes]", *, has_own_group: bool) -> None:
    """SIGTERM comes first, since git then removes its lock files."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            if has_own_group:
                os.killpg(process.pid, number)
            else:
                process.send_signal(number)
            process.wait(_GRACE_SECS)
