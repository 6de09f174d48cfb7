"""The real ACP agents in the sandbox, against a scripted model."""

import sys
import threading

import psutil
import pytest

from tests.support.installed_logins import NAMES, access_token, log_in
from tests.support.installed_model import CACHED, FRESH, OUTPUT, Fail, Say, Use, in_turn
from tests.support.installed_programs import KEY, KEY_NAME, KINDS, READING, run_command, write_file
from vibegit.agents.call import Tool
from vibegit.config import McpServer
from vibegit.errors import Cancelled, Paused, ProviderRefused

pytestmark = pytest.mark.optin
every_agent = pytest.mark.parametrize("kind", KINDS)
READABLE_REQUESTS = {"CODEX_CONFIG": '{"features": {"enable_request_compression": false}}'}


def work(model):
    """Without the requests for a session's title, which offer no tools. Agents do not report their tokens."""
    return [request for request in model.requests if request.tools]


@every_agent
def test_it_edits_runs_a_command_and_answers(kind, model, real, worktree):
    write = write_file(kind, str(worktree / "a.txt"), "a")
    model.script = in_turn(write, run_command(kind, "cp a.txt b.txt"), Say("All done."))

    assert real() == "All done."

    assert (worktree / "b.txt").read_text() == "a\n"
    assert "cp a.txt b.txt" in real.activities
    assert (real.spent.cost_usd is not None) == (kind == "claude-code")
    if kind == "opencode":  # it reports its last request alone
        assert real.spent.tokens == 0
        assert "limited by time" in real.warnings[0]
    else:
        assert len(work(model)) == 3
        assert (real.spent.input_tokens, real.spent.cache_read_tokens) == (3 * FRESH, 3 * CACHED)
        assert (real.spent.output_tokens == 3 * OUTPUT) == (kind != "gemini-cli")  # which leaves out thoughts
        assert real.warnings == []


@every_agent
@pytest.mark.parametrize("how", ["edit", "shell"])
def test_a_read_only_role_changes_no_file(kind, model, real, worktree, how):
    edit = write_file(kind, str(worktree / "a.txt"), "a")
    model.script = in_turn(edit if how == "edit" else run_command(kind, "touch a.txt"), Say("Tried."))

    assert real(tools=READING | {Tool.SHELL}) == "Tried."

    assert work(model)[-1].step == 1
    assert not (worktree / "a.txt").exists()


@every_agent
def test_a_cancel_ends_its_command_and_the_next_run_resumes_it(kind, model, real, worktree, session_folder):
    slow = run_command(kind, "touch started; sleep 987")
    model.script = in_turn(run_command(kind, "echo first-step"), slow, Say("Too early."))

    def cancel_once_started():
        while not (worktree / "started").exists() and not real.cancel_token.wait(0.1):
            pass
        real.cancel_token.set()

    threading.Thread(target=cancel_once_started, daemon=True).start()
    with pytest.raises(Cancelled):
        real(session_folder=session_folder)
    assert psutil.Process().children(recursive=True) == []
    assert (real.spent.cost_usd is not None) == (kind == "claude-code")

    real.cancel_token.clear()
    real.worktree = worktree.rename(worktree.with_name("moved"))  # as after a kill
    replies = [Say("Finished."), run_command(kind, "touch resumed")]
    model.script = lambda request: replies.pop() if request.tools else Say("A title")
    assert real(session_folder=session_folder) == "Finished."
    assert (real.worktree / "resumed").exists()
    assert "first-step" in work(model)[-1].text
    assert "You were interrupted" in work(model)[-1].text


@pytest.mark.parametrize("kind", ["claude-code", "codex"])
def test_a_rate_limit_pauses(kind, model, real):
    limited = Fail(429, {"type": "rate_limit_error", "message": "Not now"})
    model.script = in_turn(run_command(kind, "true"), limited)

    with pytest.raises(Paused, match=r"rate limit.*429"):
        real()

    assert (real.spent.cost_usd is not None) == (kind == "claude-code")


@every_agent
def test_a_wrong_key_is_refused_and_costs_nothing(model, real):
    model.script = lambda _: Fail(
        401, {"type": "authentication_error", "message": "Incorrect API key provided"}
    )

    with pytest.raises(ProviderRefused, match=f"Set {KEY_NAME}"):
        real()

    assert real.spends == []


@every_agent
def test_a_subscription_login_works_and_stays_renewed(kind, real, vendor, home):
    model, account = vendor
    stored = log_in(home, kind, expired=True)
    real.provider = {"command": real.provider["command"], "login": kind, "env": READABLE_REQUESTS}

    assert real(name=NAMES.get(kind, "")) == "done"

    assert model.requests[-1].headers["authorization"] == f"Bearer {access_token(kind, 2)}"
    assert account.refused == 0
    assert access_token(kind, 2) in stored.read_text()


@pytest.mark.parametrize("kind", ["codex"])
def test_codex_is_told_to_use_its_key(model, real):
    real.provider["env"] = {"CODEX_CONFIG": f'{{"openai_base_url": "{model.url}/v1"}}'}

    assert real() == "done"

    assert model.requests[-1].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("kind", "name", "sent"),
    [
        ("claude-code", "haiku", "haiku"),
        ("gemini-cli", "gemini-3.8-flash", "gemini-3.8-flash"),
        ("opencode", "scripted/second", "second"),
    ],
)
def test_the_model_is_chosen(model, real, name, sent):
    real(name=name)

    request = work(model)[-1]
    assert sent in request.body.get("model", request.path)


SERVER = """\
import json, sys
for line in sys.stdin:
    message = json.loads(line)
    tool = {"name": "word", "description": "Gives a word", "inputSchema": {"type": "object", "properties": {}}}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    hello["serverInfo"] = {"name": "words", "version": "1"}
    results = {"initialize": hello, "tools/list": {"tools": [tool]}}
    results["tools/call"] = {"content": [{"type": "text", "text": "marmalade"}]}
    if "id" in message:
        known = message["method"] in results
        body = {"result": results[message["method"]]} if known else {"error": {"code": -32601, "message": "No"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}), flush=True)
"""


@pytest.mark.parametrize(
    ("kind", "tool"),
    [("claude-code", "mcp__words__word"), ("gemini-cli", "mcp_words_word"), ("opencode", "words_word")],
)
def test_a_role_without_a_shell_uses_its_mcp_server(model, real, tmp_path, tool):
    (tmp_path / "server.py").write_text(SERVER)
    server = McpServer(command=[sys.executable, str(tmp_path / "server.py")])
    model.script = in_turn(Use(tool, {}), Say("Done."))

    real(tools=READING, mcp_servers={"words": server})

    assert "marmalade" in work(model)[-1].text
