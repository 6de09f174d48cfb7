"""Finds the connections that a failed command was refused, by running it again with the proxy listening."""

import re
import sys
from collections.abc import Iterator

from vibegit import hosts
from vibegit.hosts import Host
from vibegit.process.child import Finished
from vibegit.process.network import FIRST_UNPRIVILEGED_PORT, NOTHING_LISTENS, Network
from vibegit.process.network.loopback import listening_ports
from vibegit.text import names
from vibegit.verdict.faults.failure import Failure, list_setting

_PORT_TAKEN = re.compile(r"already in use|EADDRINUSE", re.IGNORECASE)
_LOCAL_PORT = re.compile(r"""(?:localhost|127\.0\.0\.1|::1)[\]'")]*(?::|,? port[ =]|, )(\d{1,5})\b""")
_PRE_COMMIT_INSTALLS = re.compile(r"\[INFO\] (?:Initializing|Installing) environment for ")
_UNKNOWN_HOST = re.compile(
    r"(?:getaddrinfo (?:ENOTFOUND|EAI_AGAIN) |resolve host(?:name)?:? |Failed to resolve '|dial tcp: lookup )"
    r"([\w-]+(?:\.[\w-]+)+)"
)
_SECS_AFTER_TIMEOUT = 30


def is_suspected(failure: Failure) -> bool:
    """A command that fails in silence may be a probe, such as `curl -s`."""
    if failure.run.timed_out:  # clients retry without a word
        return True
    if NOTHING_LISTENS in failure.run.result.output:  # the user said that the tests need it
        return True
    return not failure.reasons or failure.is_about_the_network


def causes(failure: Failure) -> Iterator[str]:
    shell = failure.checks.workspaces.shell
    if not is_suspected(failure):
        return
    allowed = [hosts.parse(host) for host in shell.security.allow_hosts]
    named = {Host("localhost", int(port)) for port in _LOCAL_PORT.findall("\n".join(failure.lines))}
    listening = listening_ports()
    down = [host for host in allowed if host.port not in listening and any(map(host.covers, named))]
    refused: list[Host] = []
    if shell.confines and not shell.security.allow_network:
        watched = _run_watched(failure)
        refused = _refused(watched)
        down += watched.unanswered
        for host in sorted(named, key=str):
            if host.port in listening and host.port < FIRST_UNPRIVILEGED_PORT and sys.platform == "linux":
                yield (
                    f"It needs {host}, and the sandbox can forward no port below {FIRST_UNPRIVILEGED_PORT}. "
                    "Serve it on a higher one, and add that to security.allow_hosts."
                )
            elif host.port in listening and sys.platform == "darwin":  # where no refusal can be seen
                refused += [] if any(entry.covers(host) for entry in allowed) else [host]
    if refused and _PRE_COMMIT_INSTALLS.search(failure.run.result.output):
        yield "pre-commit cannot download its hooks in the sandbox. Run `pre-commit install-hooks` in your checkout."
    elif refused:
        yield _how_to_allow(refused, allowed)
    if ports := sorted({host.port for host in down if host.port}):
        yield (
            f"It needs {names(Host('localhost', port) for port in ports)}, which security.allow_hosts lists, "
            "and nothing listens there. Start that server, or let commands.services start a private one."
        )


def unknown_hosts(failure: Failure) -> list[str]:
    """For set-up on the base, which the sandbox lets reach every host."""
    found = list(dict.fromkeys(_UNKNOWN_HOST.findall("\n".join(failure.lines))))
    if not found:
        return []
    return [
        f"It could not look up {names(found)}. Check that this machine reaches it, "
        "and set HTTPS_PROXY if that takes a proxy."
    ]


def _run_watched(failure: Failure) -> Finished:
    """Nothing more is allowed than before, so a test cannot touch a database that the user did not list."""
    checks = failure.checks
    shell, commands = checks.workspaces.shell, checks.workspaces.commands
    timeout = commands.timeout_secs
    if failure.run.timed_out:
        timeout = min(timeout, _SECS_AFTER_TIMEOUT)
    shell.log(checks.log, "# The same again, to see what it connects to\n")
    return shell.run(
        failure.line,
        checks.worktree.path,
        timeout=timeout,
        network=Network.WATCHED,
        variables=failure.variables,
        log=checks.log,
        services=commands.services,
    )


def _refused(watched: Finished) -> list[Host]:
    # The proxy holds the ports of the user's servers, so a command that wants one for its own reaches the proxy.
    wants_a_port = watched.service_failed or bool(_PORT_TAKEN.search(watched.output))
    refused = []
    for host in watched.refused:
        if host.is_loopback:
            if not wants_a_port and host.port in listening_ports():
                refused.append(Host("localhost", host.port))
        elif not host.name.endswith(".invalid"):  # no such host exists, so the test means to fail
            refused.append(host)
    return list(dict.fromkeys(refused))


def _how_to_allow(refused: list[Host], allowed: list[Host]) -> str:
    cause = f"The sandbox refused its connection to {names(refused)}."
    if any(host.is_loopback for host in refused):
        cause += (
            " A server listens there on this machine. commands.services could start a private one instead."
        )
    else:
        cause += " Hosts are reached through a proxy: tests that cannot use one need security.allow_network."
    entries = [str(host) for host in (*allowed, *refused)]
    return f"{cause} To allow it, {list_setting('security', 'allow_hosts', entries)}"
