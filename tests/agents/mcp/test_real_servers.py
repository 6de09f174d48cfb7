"""The MCP project's reference servers in a whole run, in the sandbox, with a scripted model."""

import os
import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.machine import MACHINE_ENV
from tests.support.mcp_servers import define
from tests.support.model_server import FORMATS, ModelServer, use
from tests.support.scratch import plan, until

pytestmark = pytest.mark.optin

PROGRAMS = Path(MACHINE_ENV.get("VIBE_TEST_AGENT_PROGRAMS", ""))
PORT = 3001


def is_listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", PORT)) == 0


@contextmanager
def everything_over_http():
    command = [PROGRAMS / "node_modules/.bin/mcp-server-everything", "streamableHttp"]
    with subprocess.Popen(command, env=os.environ | {"PORT": str(PORT)}) as process:
        try:
            until(is_listening)
            yield f"http://127.0.0.1:{PORT}/mcp"
        finally:
            process.kill()


def model(request):
    if not any("__" in name for name in request.tools):
        return {"summary": "Greet.", "acceptance": ["It greets."]} | plan("Greet")["answer"]
    [folder] = re.findall(r"The project is now at (\S+)\.", " ".join(request.said))
    if "files__edit_file" not in request.tools:
        return [use("git__git_log", repo_path=folder), {"verdict": "approved"}][request.turn - 1]
    edits = [{"oldText": "A project.", "newText": "Hello."}]
    calls = [
        use("files__edit_file", path=f"{folder}/README.md", edits=edits),
        use("git__git_diff_unstaged", repo_path=folder),
        use("demo__get-sum", a=20, b=22),
        use("demo__get-tiny-image"),
    ]
    return [calls, {"status": "done"}][request.turn - 1]


@pytest.mark.parametrize("kind", FORMATS)
def test_three_servers_take_part_in_a_run(scratch, kind):
    with everything_over_http() as url, ModelServer(model) as server:
        define(
            git={"command": [str(PROGRAMS / "mcp-git/bin/mcp-server-git"), "--repository", "{worktree}"]},
            files={"command": [str(PROGRAMS / "node_modules/.bin/mcp-server-filesystem"), "{worktree}"]},
            demo={"url": url},
        )
        provider = {"kind": kind, "base_url": server.url}
        repo = scratch.repo(
            model="local/model", providers={"local": provider}, security={"sandbox": "required"}
        )
        repo.write({".vibe/agents/coder.toml": 'mcp = ["files", "git", "demo"]'})
        repo.write({".vibe/agents/reviewer.toml": 'mcp = ["git"]'})
        repo.run("--merge")

    coder, reviewer = (request for request in server.requests if request.results)
    assert repo.show("trunk", "README.md") == "Hello."
    assert "+Hello." in coder.results[1]
    assert "42" in coder.results[2]
    assert [media_type for media_type, _ in coder.images] == ["image/png"]
    assert "Message: Start" in reviewer.results[0].replace("'", "")
