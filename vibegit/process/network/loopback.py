"""Which ports this machine's own servers listen on."""

import re
import subprocess
import sys
from pathlib import Path

from vibegit.errors import ConfigError
from vibegit.process.sandbox.config_copies import read

_PROC_LISTENER = re.compile(r"^ *\d+: [0-9A-F]+:([0-9A-F]{4}) \S+ 0A ", re.MULTILINE)
_NETSTAT_LISTENER = re.compile(r"^tcp\S* +\d+ +\d+ +\S+\.(\d+) +\S+ +LISTEN", re.MULTILINE)


def listening_ports() -> set[int]:
    if sys.platform == "darwin":
        return {int(port) for port in _NETSTAT_LISTENER.findall(_netstat())}
    tables = read(Path("/proc/net/tcp")) + read(Path("/proc/net/tcp6"))
    return {int(port, 16) for port in _PROC_LISTENER.findall(tables)}


def _netstat() -> str:
    argv = ["/usr/sbin/netstat", "-an", "-p", "tcp"]
    try:
        return subprocess.run(argv, capture_output=True, text=True, check=True, timeout=30).stdout
    except (OSError, subprocess.SubprocessError) as error:
        raise ConfigError(
            f"The sandbox cannot tell which of your servers to keep from commands ({error}).",
            f"Check that `{' '.join(argv)}` works.",
        ) from error
