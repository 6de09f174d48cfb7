"""The commands of the two test servers, and the SDK's one over HTTP."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import tomli_w

from vibegit.project import user_config

SDK_SERVER = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]
TOKEN = "made-up-token-0123456789"


def define(**servers):
    user_config.path().parent.mkdir(parents=True, exist_ok=True)
    user_config.path().write_text(tomli_w.dumps({"mcp": servers}))


def has_ended(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def raw_server(*pages):
    script = Path(__file__).with_name("mcp_raw_server.py")
    return [sys.executable, "-IS", str(script), json.dumps(pages or [["echo"]])]


@contextmanager
def over_http():
    """Yields its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, descriptor = listener.getsockname()[1], listener.fileno()
        command = [*SDK_SERVER, "--fd", str(descriptor), TOKEN]
        process = subprocess.Popen(command, pass_fds=[descriptor], env={})
    with process:
        try:
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()
