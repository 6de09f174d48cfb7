"""Running one child process to its end, and leaving nothing of it behind."""

import os
import selectors
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from vibegit.clock import awake_seconds
from vibegit.errors import Cancelled
from vibegit.hosts import Host

Sink = Callable[[bytes], None]

_CANCEL_CHECK_SECS = 0.05
_GRACE_SECS = 0.25
_SERVICES_GRACE_SECS = 3  # only their supervisor can end those that have left the group
_LEAVING_SECS = 2  # for a child to save its state, once its feed is closed
_READ_SIZE = 64 * 1024
_READS_TO_EMPTY_A_PIPE = 17


@dataclass(frozen=True)
class Finished:
    exit_code: int
    output: str
    timed_out: bool = False
    refused: Sequence[Host] = ()
    unanswered: Sequence[Host] = ()
    """Allowed ports of this machine on which nothing listened."""
    service_failed: bool = False

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out

    @property
    def unstartable(self) -> bool:
        return self.exit_code in (126, 127)


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    descriptors: Sequence[int] = ()
    confined: bool = False
    wrapped: str = ""
    """The program that the first one starts after its services. A sandbox must show it too."""
    read_only: bool = False
    """Whether a sandbox keeps it from writing `cwd`."""


class Feed:
    """Standard input that is written while the child runs. Any thread may call it, and none has to wait."""

    def __init__(self) -> None:
        self.closed = False
        self._waiting: deque[bytes] = deque()
        self._bell: IO[bytes] | None = None
        self._mutex = threading.Lock()

    def write(self, data: bytes) -> None:
        self._waiting.append(data)
        self._ring()

    def close(self) -> None:
        """The child reads the end of its input, and is ended if it does not exit soon after."""
        self.closed = True
        self._ring()

    def take(self) -> bytes:
        return b"".join(self._waiting.popleft() for _ in range(len(self._waiting)))

    @contextmanager
    def bell(self) -> Iterator[IO[bytes]]:
        """A pipe to select on, which has a byte whenever there may be something to take."""
        readable, writable = os.pipe()
        os.set_blocking(writable, False)
        with os.fdopen(readable, "rb", buffering=0) as heard, os.fdopen(writable, "wb", buffering=0) as rung:
            self._bell = rung
            self._ring()
            try:
                yield heard
            finally:
                with self._mutex:
                    self._bell = None

    def _ring(self) -> None:
        with self._mutex:
            if self._bell:
                self._bell.write(b".")


def supervise(
    launch: Launch,
    *,
    stdin: bytes | Feed,
    timeout: float,
    cancel_token: threading.Event,
    stdout: Sink,
    stderr: Sink | None,
) -> int | None:
    """The exit code as a shell gives it, or None after a timeout. With no `stderr`, both are one stream."""
    if cancel_token.is_set():
        raise Cancelled("The run was cancelled.")
    try:
        process = subprocess.Popen(
            launch.argv,
            cwd=launch.cwd,
            env=launch.env,
            bufsize=0,
            stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if stderr is None else subprocess.PIPE,
            pass_fds=launch.descriptors,
            start_new_session=True,  # a process group of its own, and no terminal to prompt on
        )
    except (OSError, ValueError) as error:  # ValueError: a NUL in an argument
        (stderr or stdout)(f"Cannot start {launch.argv[0]}: {error}\n".encode(errors="replace"))
        return 127 if isinstance(error, FileNotFoundError) else 126
    with process, _group_ends(process, launch), closing(_Pipes(process, stdin, stdout, stderr)) as pipes:
        try:
            in_time = pipes.pump(timeout, lambda: pipes.exited or cancel_token.is_set() or pipes.dismissed)
            if pipes.dismissed:
                pipes.pump(_LEAVING_SECS, lambda: pipes.exited or cancel_token.is_set())
        finally:
            _signal_group(process, signal.SIGTERM)
        exited = pipes.exited
        pipes.pump(_SERVICES_GRACE_SECS if launch.wrapped else _GRACE_SECS, lambda: pipes.all_closed)
        _signal_group(process, signal.SIGKILL)
        pipes.drain()
    if cancel_token.is_set() and not (exited and process.returncode == 0):
        raise Cancelled("The run was cancelled.")
    if not in_time:
        return None
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def _signal_group(process: subprocess.Popen[bytes], number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies
        os.killpg(process.pid, number)


@contextmanager
def _group_ends(process: subprocess.Popen[bytes], launch: Launch) -> Iterator[None]:
    """Kills the group on the way out, or when vibe is killed."""
    ask_first = f"kill -s TERM -- -{process.pid} && sleep {_SERVICES_GRACE_SECS}; " if launch.wrapped else ""
    with ExitStack() as stack:
        stack.callback(_signal_group, process, signal.SIGKILL)
        stack.enter_context(run_if_killed(f"{ask_first}kill -s KILL -- -{process.pid}"))
        yield


@contextmanager
def run_if_killed(line: str, *arguments: str | Path, env: Mapping[str, str] | None = None) -> Iterator[None]:
    """A watcher runs the shell line if vibe dies inside this block, which it sees by its pipe closing."""
    with subprocess.Popen(
        ["/bin/sh", "-c", f"read _; {line}", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=env or {},
        start_new_session=True,
    ) as watcher:
        try:
            yield
        finally:
            watcher.kill()


class _Pipes:
    """Moves bytes to and from a child, and notices its exit, without blocking on any one of them."""

    def __init__(
        self, process: subprocess.Popen[bytes], stdin: bytes | Feed, stdout: Sink, stderr: Sink | None
    ) -> None:
        self.exited = False
        self._opened = ExitStack()
        self._selector = self._opened.enter_context(selectors.DefaultSelector())
        self._stdin = process.stdin
        self._feed = stdin if isinstance(stdin, Feed) else None
        self._unsent = memoryview(b"" if isinstance(stdin, Feed) else stdin)
        self._sinks = {
            pipe: sink for pipe, sink in ((process.stdout, stdout), (process.stderr, stderr)) if pipe and sink
        }
        for pipe in self._sinks:
            self._watch(pipe, selectors.EVENT_READ, self._read)
        if process.stdin:
            self._watch(process.stdin, selectors.EVENT_WRITE, self._write)
        if self._feed:
            self._watch(self._opened.enter_context(self._feed.bell()), selectors.EVENT_READ, self._wake)
        at_exit = self._opened.enter_context(_closes_at_exit(process))
        self._watch(at_exit, selectors.EVENT_READ, self._note_exit)

    def close(self) -> None:
        self._opened.close()

    @property
    def dismissed(self) -> bool:
        return self._feed is not None and self._feed.closed

    @property
    def all_closed(self) -> bool:
        return self.exited and not self._sinks

    def pump(self, seconds: float, done: Callable[[], bool]) -> bool:
        """Works until `done`; False if the time ran out first."""
        deadline = awake_seconds() + seconds
        while not done():
            left = deadline - awake_seconds()
            for key, _ in self._selector.select(min(left, _CANCEL_CHECK_SECS)):
                key.data(key.fileobj)
            if left <= 0:  # only after one more look, since the child may have ended in time
                return done()
        return True

    def drain(self) -> None:
        """Takes what the pipes still hold. A process that left the group may keep them open for ever."""
        for pipe in list(self._sinks):
            for _ in range(_READS_TO_EMPTY_A_PIPE):
                if not self._read(pipe):
                    break

    def _watch(self, pipe: IO[bytes], event: int, handler: Callable[[IO[bytes]], object]) -> None:
        os.set_blocking(pipe.fileno(), False)
        self._selector.register(pipe, event, handler)

    def _read(self, pipe: IO[bytes]) -> bool:
        data: bytes | None = pipe.read(_READ_SIZE)  # None: nothing yet
        if data:
            self._sinks[pipe](data)
        elif data is not None:
            self._selector.unregister(pipe)
            del self._sinks[pipe]
        return bool(data)

    def _write(self, pipe: IO[bytes]) -> None:
        is_complete = self._feed is None or self._feed.closed  # asked first, so that no late write is lost
        if self._feed and not self._unsent:
            self._unsent = memoryview(self._feed.take())
        if not self._unsent:
            self._selector.unregister(pipe)
            if is_complete:
                pipe.close()
            return
        try:
            self._unsent = self._unsent[pipe.write(self._unsent[:_READ_SIZE]) or 0 :]
        except BrokenPipeError:  # a program need not read its input
            self._unsent = memoryview(b"")

    def _wake(self, bell: IO[bytes]) -> None:
        bell.read(_READ_SIZE)
        if self._stdin and not self._stdin.closed and self._stdin not in self._selector.get_map():
            self._watch(self._stdin, selectors.EVENT_WRITE, self._write)

    def _note_exit(self, pipe: IO[bytes]) -> None:
        self._selector.unregister(pipe)
        self.exited = True


def _closes_at_exit(process: subprocess.Popen[bytes]) -> IO[bytes]:
    """A pipe to select on, since a child's own pipes can close before it exits, or long after."""
    readable, writable = os.pipe()

    def wait() -> None:
        process.wait()
        os.close(writable)

    threading.Thread(target=wait, name=f"child-{process.pid}", daemon=True).start()
    return os.fdopen(readable, "rb", buffering=0)
