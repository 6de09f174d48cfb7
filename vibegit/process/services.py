"""The private servers of one command: its folder, their logs, and what became of them."""

import json
import os
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from vibegit.config import Service
from vibegit.process.child import Launch, run_if_killed
from vibegit.process.locks import wait_for_lock
from vibegit.process.output import Output, Stream
from vibegit.process.sandbox.mounts import real
from vibegit.process.secrets import Secrets
from vibegit.text import clip, one_line

_PORT = "VIBE_SERVICE_PORT"
_READ_SIZE = 64 * 1024
_SHOWN = 1_500

_ports_in_use: set[int] = set()
_choosing_a_port = threading.Lock()


class Services(ExitStack):
    """Their output comes back on descriptors, since a command could swap a file for a link to a hidden one."""

    def __init__(self, services: Sequence[Service], *, confined: bool, required: bool) -> None:
        """Unless they are `required`, the command runs even if one fails, so that an agent can look into it."""
        super().__init__()
        self._services = services
        folder = tempfile.TemporaryDirectory(prefix="vibe-", ignore_cleanup_errors=True)
        self.folder = real(Path(self.enter_context(folder)))
        self._delete_folder_if_killed()
        self._report = self._file()
        self._logs = [self._file() for _ in services]
        entries = [
            service.model_dump() | {"log": log.fileno(), "port": self._free_port()}
            for service, log in zip(services, self._logs, strict=True)
        ]
        plan = {
            "services": entries,
            "report": self._report.fileno(),
            "confined": confined,
            "required": required,
        }
        self._plan = json.dumps(plan)

    def wrap(self, launch: Launch) -> Launch:
        python, script = real(Path(sys.executable)), real(Path(__file__).with_name("run_with_services.py"))
        # The sandbox shows the paths that variables name.
        variables = {"VIBE_SERVICES_DIR": str(self.folder), "VIBE_SERVICES_SCRIPT": str(script)}
        return Launch(
            [str(python), "-IS", str(script), self._plan, *launch.argv],
            launch.cwd,
            {**launch.env, **variables},
            [file.fileno() for file in (self._report, *self._logs)],
            wrapped=launch.argv[0],
        )

    def take_turn(self, lock: Path, cancel_token: threading.Event) -> None:
        """Without a network of their own, two commands' servers would want the same fixed ports."""
        if all(_PORT in " ".join((service.run, *service.env.values())) for service in self._services):
            return
        lock.parent.mkdir(parents=True, exist_ok=True)
        self.enter_context(wait_for_lock(lock, cancel_token))

    def finish(self, log: Path | None, secrets: Secrets) -> str:
        """Logs their output. Returns what went wrong, with the end of that service's output, or nothing."""
        states, failures = self._states(), []
        for index, (service, file) in enumerate(zip(self._services, self._logs, strict=True)):
            if index not in states:
                continue
            name = secrets.redact(service.run).strip()
            Output(log).add(f"# The output of the service `{name}`\n")
            output = Output(log)
            stream = Stream(output, secrets)
            for data in _chunks(file):
                stream.feed(data)
            stream.close()
            if states[index]:
                printed = clip(output.text().strip(), _SHOWN, head=0) or "nothing"
                state = one_line(secrets.redact(states[index]))
                failures.append(f"The service `{one_line(name)}` {state}. It printed:\n{printed}")
        return "\n".join(failures)

    def _states(self) -> dict[int, str]:
        """The last word on each service that was started. It is empty for one that is well."""
        states = {}
        for line in next(_chunks(self._report), b"").splitlines():
            with suppress(ValueError, TypeError):
                index, state = json.loads(line)
                states[index] = str(state)
        return states

    def _free_port(self) -> int:
        """Not one that another command was given, whose server may be about to listen."""
        with _choosing_a_port:
            while (port := _unused_port()) in _ports_in_use:
                pass
            _ports_in_use.add(port)
        self.callback(_ports_in_use.discard, port)
        return port

    def _delete_folder_if_killed(self) -> None:
        """A database's files are large. The servers get time to end first."""
        env = {"PATH": os.environ.get("PATH", os.defpath)}
        self.enter_context(run_if_killed('sleep 4; rm -rf -- "$0"', self.folder, env=env))

    def _file(self) -> IO[bytes]:
        return self.enter_context(tempfile.TemporaryFile("a+b"))


def _unused_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    """As far as it is written now, since a server that has escaped may write on."""
    for offset in range(0, os.fstat(file.fileno()).st_size, _READ_SIZE):
        yield os.pread(file.fileno(), _READ_SIZE, offset)
