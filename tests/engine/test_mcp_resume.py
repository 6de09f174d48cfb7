"""A call with MCP servers that is stopped: what reaches the remote, and how it goes on."""

import json
import re
import shutil
import socket

import pytest

from tests.support.mcp_servers import define, raw_server
from tests.support.model_server import Failure, ModelServer, Reply, use
from tests.support.scratch import plan, until
from vibegit.process import worktree_folder

LIMIT = Failure(429, "Slow down", headers={"retry-after": "7200"})
DONE = {"status": "done"}
WRITE = Reply("A remark of the coder.", (use("write", path="a.txt", content="Kept."),))
PRIVATE = "The customer is Example Ltd"
START = ("run", "Greet", "--id", "t", "--complexity", "trivial")


class Coder:
    """Plays `turns`, and pauses once in place of the last."""

    def __init__(self, *turns, pauses=True):
        self.turns, self.pauses, self.requests = [*turns, DONE], pauses, []

    def __call__(self, request):
        if request.role != "coder":
            return {"verdict": "approved"} | plan("Greet")["answer"]
        self.requests.append(request)
        if "begun before" in "".join(request.said):
            return DONE
        if request.turn == len(self.turns) and self.pauses:
            self.pauses = False
            return LIMIT
        return self.turns[request.turn - 1]


def shared(scratch, server, servers=("my",)):
    provider = {"kind": "anthropic", "base_url": server.url, "max_retries": 0}
    files = {".vibe/agents/coder.toml": f"mcp = {list(servers)}"}
    return scratch.shared(files, model="local/model", providers={"local": provider})


def blobs(repo):
    listed = repo.git("cat-file", "--batch-all-objects", "--batch-check=%(objecttype) %(objectname)")
    oids = [line.split()[1] for line in listed.splitlines() if not line.startswith("tree")]
    return repo.git("show", "--no-patch", *oids)


@pytest.mark.parametrize(
    ("calls", "words"),
    [
        ([use("my__echo", text=PRIVATE)], PRIVATE),
        pytest.param(
            [use("my__echo", reply={"error": {"code": -32602, "message": PRIVATE}})],
            PRIVATE,
            marks=pytest.mark.slow,
        ),
        pytest.param([use("my__echo", exit=1, last_words=PRIVATE)], PRIVATE, marks=pytest.mark.slow),
        ([], "For staff only."),
    ],
    ids=["a result", "an error", "a crash", "a description"],
)
def test_a_server_s_text_stays_in_the_clone_and_the_files_travel(scratch, calls, words):
    define(my={"command": raw_server()})
    with ModelServer(Coder(WRITE, *calls)) as server:
        repo = shared(scratch, server)
        repo.vibe(*START, "--push", code=3)
        assert words in blobs(repo)
        other = scratch.clone("other")
        other.vibe("resume", "t")

    assert words not in blobs(scratch.origin)
    assert WRITE.text not in blobs(scratch.origin)
    assert other.show("vibe/t", "a.txt") == "Kept."


def test_the_conversation_of_a_role_without_servers_travels(scratch):
    define(my={"command": raw_server()})
    with ModelServer(Coder(WRITE)) as server:
        shared(scratch, server, servers=()).vibe(*START, "--push", code=3)

    assert WRITE.text in blobs(scratch.origin)


def test_a_missing_server_stops_a_resume_and_loses_no_turn(scratch):
    define(my={"command": raw_server()})
    coder = Coder(WRITE, use("my__echo", text=PRIVATE))
    with ModelServer(coder) as server, socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        repo = shared(scratch, server)
        repo.vibe(*START, "--push", code=3)

        define()
        undefined = scratch.clone("other").vibe("resume", "t", code=2)
        define(my={"url": f"http://127.0.0.1:{unused.getsockname()[1]}/mcp"})
        unreachable = repo.vibe("resume", "t", code=1)
        define(my={"command": raw_server()})
        repo.vibe("resume", "t")

    assert "names the MCP server 'my', which is not defined" in " ".join(undefined.err.split())
    assert "The MCP server my could not be reached" in " ".join(unreachable.err.split())
    assert [request.turn for request in coder.requests] == [1, 2, 3, 3]
    assert PRIVATE in coder.requests[-1].results[-1]
    assert repo.show("vibe/t", "a.txt") == "Kept."


@pytest.mark.parametrize(
    ("tool", "sent", "result"), [("post", 1, "may or may not have had its effect"), ("look", 2, '"look"')]
)
def test_after_a_kill_only_a_tool_that_is_safe_to_repeat_is_called_again(scratch, tool, sent, result):
    pids, calls = scratch.folder / "pids", scratch.folder / "calls"
    define(my={"command": raw_server([tool])})
    coder = Coder(WRITE, use(f"my__{tool}", hang=str(pids), count=str(calls)), pauses=False)
    with ModelServer(coder) as server:
        repo = shared(scratch, server)
        run = repo.start(*START)
        until(pids.exists)
        run.kill()
        repo.vibe("resume", "t")

    assert calls.read_text().split() == [tool] * sent
    assert result in coder.requests[-1].results[-1]
    assert len(coder.requests) == 3


def test_the_model_is_told_the_folder_that_a_server_has_now(scratch):
    define(my={"command": [*raw_server(), "{worktree}"]})
    coder = Coder(WRITE, use("my__echo"))
    with ModelServer(coder) as server:
        repo = shared(scratch, server)
        repo.vibe(*START, code=3)
        coder.turns[2:] = [use("my__echo"), DONE]
        shutil.rmtree(worktree_folder.current())
        repo.vibe("resume", "t")

    last = coder.requests[-1]
    told = re.findall(r"The project is now at (\S+)\.", " ".join(last.said))
    given = [json.loads(last.results[n].partition("\n")[2])["argv"][-1] for n in (1, -1)]
    assert told == given
    assert told[0] != told[1]


def test_a_task_s_branch_gives_no_role_a_server(scratch):
    define(my={"command": raw_server()})
    coder = Coder(WRITE)
    with ModelServer(coder) as server:
        repo = shared(scratch, server, servers=())
        repo.vibe(*START, code=3)
        planted = '[mcp.other]\ncommand = ["false"]\n'
        repo.commit_on(
            "vibe/t", {".vibe/agents/coder.toml": 'mcp = ["my", "other"]', ".vibe/config.toml": planted}
        )
        repo.vibe("resume", "t", code=None)

    assert len(coder.requests) == 3
    assert not [name for name in coder.requests[-1].tools if "__" in name]
