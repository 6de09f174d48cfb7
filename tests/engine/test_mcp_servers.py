"""MCP servers from the user's config to a whole run, and what is refused before one."""

import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib import metadata

import pytest

from tests.support.mcp_servers import SDK_SERVER, TOKEN, define, has_ended, raw_server
from tests.support.model_server import ModelServer, use
from tests.support.scratch import plan, until
from vibegit.engine.mcp_servers import check_sdk
from vibegit.errors import ConfigError
from vibegit.project import user_config

URL = "http://127.0.0.1:1/mcp"


def coding(*calls):
    """A model whose coder, the only role with a server, makes these calls."""

    def model(request):
        if any(name.startswith("my__") for name in request.tools):
            return [*calls, {"status": "done"}][request.turn - 1]
        answers = {"summary": "Greet.", "acceptance": ["It greets."], "verdict": "approved"}
        return answers | plan("Greet")["answer"]

    return ModelServer(model)


def repo_for(scratch, server, **provider):
    provider = provider or {"kind": "anthropic", "base_url": server.url}
    repo = scratch.repo(model="local/model", providers={"local": provider})
    repo.write({".vibe/agents/coder.toml": 'mcp = ["my"]'})
    return repo


@pytest.mark.slow
def test_what_a_server_writes_lands_and_its_secret_is_nowhere(scratch):
    define(my={"command": [*SDK_SERVER, "{worktree}"], "pass_env": ["ACCOUNT"]})
    with coding(use("my__variable", name="ACCOUNT"), use("my__write", path="hi.txt", text="Hello")) as server:
        repo = repo_for(scratch, server)
        repo.run(env={"ACCOUNT": TOKEN})

    log = repo.vibe("logs", "t", "s1-a1").out
    assert repo.show("vibe/t", "hi.txt") == "Hello"
    assert "[redacted]" in log
    assert TOKEN not in log + json.dumps([request.body for request in server.requests])


def test_a_kill_leaves_no_process_of_a_server(scratch):
    pids = scratch.folder / "pids"
    define(my={"command": raw_server()})
    with coding(use("my__echo", hang=str(pids))) as server:
        started = repo_for(scratch, server).start("run", "Greet", "--complexity", "simple")
        processes = until(lambda: pids.exists() and pids.read_text()).split()
        started.kill()

    until(lambda: all(map(has_ended, processes)), "the end of the server")


@pytest.mark.slow
def test_a_run_that_a_server_stopped_goes_on_once_that_is_mended(scratch):
    define(my={"command": ["sh", "-c", "echo no licence >&2"]})
    with coding(use("write", path="hi.txt", content="Hello")) as server:
        repo = repo_for(scratch, server)
        stopped = repo.vibe("run", "Greet", "--id", "t", "--complexity", "simple", code=None)
        define(my={"command": raw_server()})
        repo.vibe("resume", "t")

    assert "no licence" in stopped.err + stopped.out
    assert repo.show("vibe/t", "hi.txt") == "Hello"


@pytest.mark.parametrize(
    ("servers", "words"),
    [
        ({"mx": {"url": URL}}, "names the MCP server 'my', which is not defined. Did you mean mx?"),
        ({"my": {"command": ["no-such-program"]}}, "no-such-program of the MCP server my was not found"),
        ({"my": {"url": URL, "api_key_env": "MY_TOKEN"}}, "needs the variable MY_TOKEN"),
    ],
)
def test_what_is_missing_is_said_before_any_request(scratch, servers, words):
    define(**servers)
    with coding() as server:
        ran = repo_for(scratch, server).vibe("run", "Greet", "--complexity", "simple", code=2)

    assert words in " ".join(ran.err.split())
    assert server.requests == []


def test_an_acp_agent_is_not_given_more_tools_than_the_config_lists(scratch):
    define(my={"url": URL, "tools": ["look"]})
    repo = repo_for(scratch, None, kind="acp", command=["true"])
    assert "would get all of its tools" in repo.vibe("run", "Greet", code=2).err


def test_the_user_is_told_of_a_provider_that_takes_no_server(scratch):
    define(my={"url": URL, "api_key_env": "UNSET_TOKEN"})
    repo = scratch.repo()
    repo.write({".vibe/agents/coder.toml": 'mcp = ["my"]'})
    told = repo.vibe("run", "Greet", "--complexity", "simple").err

    assert told.count("The coder works without its MCP servers (my)") == 1


@pytest.mark.parametrize("version", [None, "1.30.0"])
def test_a_missing_or_old_sdk_is_explained(monkeypatch, version):
    def installed(name):
        if version is None:
            raise metadata.PackageNotFoundError(name)
        return version

    monkeypatch.setattr(metadata, "version", installed)
    with pytest.raises(ConfigError, match=r"pip install '\.\[mcp\]'"):
        check_sdk("my")


def test_a_repository_cannot_define_a_server(scratch):
    repo = scratch.repo(mcp={"my": {"command": ["true"]}})
    assert "cannot be defined by a repository" in repo.vibe("run", "Greet", code=2).err


@pytest.mark.parametrize(
    ("server", "words"),
    [
        ({}, "give either command"),
        ({"command": ["a"], "url": URL}, "give either command"),
        ({"command": ["a"], "api_key_env": "KEY"}, "api_key_env is only for a server with a url"),
        ({"url": URL, "sandbox": False}, "sandbox is only for a server with a command"),
        ({"url": "example.com/mcp"}, "write an http or https address"),
        ({"url": "https://me:made-up@example.com"}, "cannot hold a login"),
        ({"url": URL, "headers": {"Authorization": "Bearer made-up"}}, "name that in headers_env"),
        ({"command": ["a"], "env": {"GITHUB_TOKEN": "made-up"}}, "name that in pass_env"),
        ({"url": URL, "tools": []}, "mcp.my.tools"),
    ],
)
def test_a_wrong_definition_is_explained(server, words):
    define(my=server)
    with pytest.raises(ConfigError, match=words) as refused:
        user_config.read()
    assert "made-up" not in str(refused.value)


def test_a_relative_program_is_never_the_repository_s():
    define(my={"command": ["./serve"]})
    assert user_config.read().mcp["my"].command == (str(user_config.path().parent / "serve"),)


def test_the_doctor_starts_each_server_that_a_role_names(scratch):
    define(
        my={"command": raw_server(["b", "a"])}, broken={"command": ["false"]}, spare={"command": ["false"]}
    )
    repo = scratch.repo()
    repo.write({".vibe/agents/coder.toml": 'mcp = ["my"]', ".vibe/agents/planner.toml": 'mcp = ["broken"]'})
    findings = [one for one in repo.report("doctor", code=1) if one["topic"] == "mcp"]

    assert [(one["level"], one["text"]) for one in findings] == [
        ("problem", "The MCP server broken did not start. It exited with code 1."),
        ("ok", "my gives 2 tools to coder: a, b."),
        ("ok", "No role here names spare, so it was not started."),
    ]


def test_the_researcher_fetches_from_an_allowed_host(scratch):
    def model(request):
        if request.role != "researcher":
            return {"summary": "Greet.", "acceptance": ["It greets."], "verdict": "approved"}
        return [use("fetch", url=f"http://{host}/page.html"), {"summary": "Read."}][request.step - 1]

    (scratch.folder / "page.html").write_text("<h1>Greetings</h1>")
    pages = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=scratch.folder))
    with pages, ModelServer(model) as server:
        threading.Thread(target=pages.handle_request, daemon=True).start()
        host = f"127.0.0.1:{pages.server_port}"
        repo = scratch.repo(
            model="local/model",
            providers={"local": {"kind": "anthropic", "base_url": server.url}},
            security={"allow_hosts": [host]},
            pipeline={"approvals": ["spec"]},
        )
        repo.run(profile="complex", code=3)

    [fetched] = [request for request in server.requests if request.results and request.role == "researcher"]
    assert "You are the researcher" in fetched.system + "".join(fetched.said)
    assert "# Greetings" in fetched.results[0]
