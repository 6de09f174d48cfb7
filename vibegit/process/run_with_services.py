"""Runs where a command runs, with only the standard library: starts its services, runs it, and stops them.

Its arguments are a plan in JSON, which `services.py` writes, and the command. The services stay in the
command's process group, so whatever ends that ends them. On Linux, those that leave it are ended from here.
"""

import ctypes
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

SERVICE_FAILED = 125

_POLL_SECS = 0.02
_WATCH_SECS = 0.5
_STOP_SECS = 3
_STOP_SECS_IN_A_HURRY = 1  # vibe follows its SIGTERM with a SIGKILL three seconds later
_CLONE_NEWUSER = 0x10000000
_PR_SET_CHILD_SUBREAPER = 36
_IS_LINUX = sys.platform == "linux"
_NOBODY = 65534
_AS_NOBODY = (
    f"--reuid={_NOBODY}",
    f"--regid={_NOBODY}",
    "--clear-groups",
    "--inh-caps=+dac_override",
    "--ambient-caps=+dac_override",
)
_VARIABLE = re.compile(r"\$(\{)?(VIBE_SERVICES_DIR|VIBE_SERVICE_PORT)\b(?(1)\})")

_children: dict[int, "subprocess.Popen[bytes]"] = {}


class _Service:
    def __init__(self, index: int, entry: dict[str, Any], plan: dict[str, Any]) -> None:
        self._index, self._entry, self._plan = index, entry, plan
        self._process: subprocess.Popen[bytes] | None = None
        self._sockets: set[str] = set()
        self._own = {"VIBE_SERVICE_PORT": str(entry["port"])}

    def variables(self) -> dict[str, str]:
        """Its `env`, which the command and every service get."""
        known = os.environ | self._own
        return {
            name: _VARIABLE.sub(lambda found: known[found[2]], value)
            for name, value in self._entry["env"].items()
        }

    def report(self, state: str) -> None:
        os.write(self._plan["report"], json.dumps([self._index, state]).encode() + b"\n")

    def start(self) -> str:
        """Returns why it is not ready, or nothing."""
        ready, deadline = self._entry["ready"], time.monotonic() + self._entry["ready_secs"]
        self.report("was not ready when the command's time ran out")
        if not ready and not _IS_LINUX:
            return "needs `ready`, since only Linux shows which ports a process listens on"
        if ready and ready != "true" and self._answers(deadline, subprocess.DEVNULL):
            return "was not started, since another server answers its `ready` already. Give it another port"
        others = _descendants()
        self._process = self._shell(self._entry["run"], self._entry["log"])
        while time.monotonic() < deadline:
            _reap()
            if self._process.returncode:
                return f"exited with {self._process.returncode} before it was ready"
            own = _descendants() - others
            self._sockets = _sockets_of(own) & _listening()
            if self._answers(deadline, self._entry["log"]) if ready else self._sockets or not own:
                _reap()
                if not self._process.returncode:
                    self._sockets = _sockets_of(_descendants() - others) & _listening()
                    self.report("")
                    return ""
            time.sleep(_POLL_SECS * 5 if ready else _POLL_SECS)
        sign = (
            "its `ready` never passed"
            if ready
            else 'it never listened. If it has no port, set ready = "true"'
        )
        return f"was not ready after {self._entry['ready_secs']:g} seconds (ready_secs): {sign}"

    def watch(self) -> None:
        if self._process and self._process.returncode:
            self.report(f"exited with {self._process.returncode} while the command ran")
        elif self._sockets and not self._sockets & _listening():
            self.report("stopped listening while the command ran")
        else:
            return
        self._process, self._sockets = None, set()

    def _answers(self, deadline: float, log: int) -> bool:
        probe = self._shell(self._entry["ready"], log)
        _wait(lambda: probe.returncode is not None, deadline - time.monotonic())
        return probe.returncode == 0

    def _shell(self, line: str, log: int) -> "subprocess.Popen[bytes]":
        argv, env = ["/bin/sh", "-c", line], os.environ | self._own

        def leave_root() -> None:
            """Databases refuse to run as root. In an empty user namespace it is `nobody`, with the same files."""
            if not _IS_LINUX or os.geteuid() != 0 or ctypes.CDLL(None).unshare(_CLONE_NEWUSER) == 0:
                return
            # Containers forbid namespaces. There it really becomes `nobody`, and keeps root's access to files.
            if not self._plan["confined"] and (setpriv := shutil.which("setpriv")):
                with suppress(OSError):
                    os.chown(env["VIBE_SERVICES_DIR"], _NOBODY, _NOBODY)
                    os.execve(setpriv, [setpriv, *_AS_NOBODY, *argv], env)

        return _spawn(argv, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, preexec_fn=leave_root)


def _spawn(argv: list[str], **how: Any) -> "subprocess.Popen[bytes]":
    process = subprocess.Popen(argv, **how)
    _children[process.pid] = process
    return process


def _reap() -> bool:
    """Also the orphans that this process has adopted. False if it has no child left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if process := _children.pop(ended[0], None):
                code = os.waitstatus_to_exitcode(ended[1])
                process.returncode = code if code >= 0 else 128 - code
    except ChildProcessError:
        return False
    return True


def _wait(done: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        _reap()
        if done():
            return
        time.sleep(_POLL_SECS)


def _descendants() -> set[int]:
    parents = {}
    for status in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            parents[int(status.name)] = int((status / "stat").read_bytes().rpartition(b")")[2].split()[1])
    found = set(_children)
    while (
        more := {pid for pid, parent in parents.items() if parent in found or parent == os.getpid()} - found
    ):
        found |= more
    return found


def _sockets_of(processes: set[int]) -> set[str]:
    found = set()
    for pid in processes:
        with suppress(OSError):
            for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                with suppress(OSError):
                    found.add(descriptor.readlink().name)
    return found


def _listening() -> set[str]:
    """The TCP sockets that listen, as a descriptor's link names them."""
    found = set()
    for table in ("tcp", "tcp6"):
        with suppress(OSError):
            rows = map(str.split, Path("/proc/net", table).read_text(encoding="ascii").splitlines()[1:])
            found |= {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}
    return found


def _stop_all(seconds: float) -> None:
    """Gives each a moment to release what outlives a process, such as shared memory."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGKILL):
        for pid in _descendants():
            with suppress(OSError):
                os.kill(pid, number)
        _wait(lambda: not _reap(), seconds)


def _on_sigterm(number: int, _frame: object) -> None:
    _stop_all(_STOP_SECS_IN_A_HURRY)
    os._exit(128 + number)


def _run(plan: dict[str, Any], argv: list[str]) -> int:
    services = [_Service(index, entry, plan) for index, entry in enumerate(plan["services"])]
    for service in services:
        os.environ.update(service.variables())
    for service in services:
        if why := service.start():
            service.report(why)
            if plan["required"]:
                return SERVICE_FAILED
            services = services[: services.index(service)]
            break
    try:
        command = _spawn(argv)
    except OSError as error:
        sys.stderr.write(f"Cannot start {argv[0]}: {error}\n")
        return 127 if isinstance(error, FileNotFoundError) else 126
    while command.returncode is None:
        _wait(lambda: command.returncode is not None, _WATCH_SECS)
        for service in services:
            service.watch()
    return command.returncode


def _main(plan: str, *argv: str) -> int:
    if _IS_LINUX:  # so that a server which detaches itself can still be found
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, _on_sigterm)
    try:
        return _run(json.loads(plan), list(argv))
    finally:
        _stop_all(_STOP_SECS)


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
