"""What an ACP agent may do, by the role's tools and by the sandbox."""

import json

import pytest

from tests.support.installed_programs import ALL_TOOLS, READING
from vibegit.agents.call import Tool
from vibegit.config import McpServer
from vibegit.errors import ProviderRefused

KINDS = (
    "read",
    "search",
    "think",
    "edit",
    "delete",
    "move",
    "execute",
    "other",
    None,
    "fetch",
    "switch_mode",
)
DONE = ["say", "Done."]
NEEDS_LOGIN = {"session/new": {"code": -32000, "message": "Authentication required"}}
LOGINS = {"authMethods": [{"id": "browser", "name": "Browser"}, {"id": "my-api-key", "name": "Key"}]}


def allowed(call, **fields):
    call(**fields)
    return [line.removeprefix("[allowed] : ") for line in call.log.splitlines() if "[allowed]" in line]


@pytest.mark.parametrize(
    ("tools", "count"),
    [(ALL_TOOLS, 9), (READING | {Tool.EDIT}, 6), (READING, 3), (READING | {Tool.SHELL}, 3)],
    ids=["all", "no shell", "reading", "a read-only role's shell, with no sandbox"],
)
def test_permission_goes_by_the_roles_tools(agent, tools, count):
    call = agent([*(["tool", kind, f": {kind}"] for kind in KINDS), DONE])

    assert allowed(call, tools=tools) == [str(kind) for kind in KINDS[:count]]


def test_only_a_servers_own_tools_are_allowed_by_its_name(agent):
    asked = [
        ("other", "mcp__git__log"),
        ("other", "digit"),
        ("execute", "git push"),
        ("fetch", "git.example"),
    ]
    call = agent([*(["tool", kind, f": {title}"] for kind, title in asked), DONE])

    assert allowed(call, tools=READING, mcp_servers={"git": McpServer(command=["true"])}) == ["mcp__git__log"]


def test_with_no_sandbox_an_edit_outside_the_worktree_is_refused(agent, worktree):
    (worktree / "link").symlink_to(worktree.parent)
    paths = ("notes.txt", "../out", "link/out")
    call = agent(
        [*(["tool", "edit", f": {path}", True, {"locations": [{"path": path}]}] for path in paths), DONE]
    )

    assert allowed(call) == ["notes.txt"]


def test_a_read_only_role_cannot_write_though_the_agent_does_not_ask(confined, worktree):
    call = confined(
        [["tool", "edit", "touch unasked", False], ["tool", "execute", "cat notes.txt; touch asked"], DONE]
    )

    call(tools=READING | {Tool.SHELL})

    assert "Tangerine" in call.log
    assert [path.name for path in worktree.iterdir()] == ["notes.txt"]


def test_it_writes_the_worktree_and_sees_of_the_home_only_what_is_allowed(confined, worktree, home):
    (home / ".config/mine").mkdir(parents=True)
    (home / ".config/mine/settings").write_text("shown")
    (home / "private").write_text("hidden")
    call = confined([["tool", "execute", "cat ~/.config/mine/settings ~/private > seen"], DONE])
    call.security = call.security.but(allow_read=("~/.config/mine",))

    call()

    assert (worktree / "seen").read_text() == "shown"
    assert not (home / ".scripted").exists()


def test_login_gives_it_a_copy_of_that_programs_login(confined, worktree, home):
    (home / ".codex").mkdir()
    (home / ".codex/auth.json").write_text('{"account": "mine"}')
    call = confined(
        [["tool", "execute", 'cp "$CODEX_HOME/auth.json" seen'], DONE], provider={"login": "codex"}
    )

    call()

    assert json.loads((worktree / "seen").read_text()) == {"account": "mine"}


def test_it_is_told_to_use_its_key_but_only_in_the_sandbox(agent, confined, monkeypatch):
    monkeypatch.setenv("MINE", "k")
    script = {"errors": NEEDS_LOGIN, "hello": LOGINS, "provider": {"api_key_env": "MINE"}}

    assert ["authenticate", {"methodId": "my-api-key"}] in json.loads(confined([["report"]], **script)())[
        "seen"
    ]
    with pytest.raises(ProviderRefused, match="Set MINE to a valid key"):
        agent([["report"]], **script)()
