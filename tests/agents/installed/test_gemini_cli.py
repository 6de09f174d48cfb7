"""What is particular to Gemini CLI."""

import tomllib

import pytest

from tests.support.installed_programs import READING
from vibegit.agents.call import Tool
from vibegit.errors import ProviderRefused


@pytest.fixture
def kind():
    return "gemini-cli"


def test_a_read_only_role_is_denied_all_but_reading(replay):
    call = replay()

    call(tools=READING | {Tool.SHELL})

    [policy] = call.seen["files"].values()
    assert [(rule["decision"], rule["toolName"]) for rule in tomllib.loads(policy)["rule"]] == [
        ("deny", "*"),
        ("allow", ["glob", "grep_search", "list_directory", "read_file"]),
    ]
    assert "yolo" not in call.seen["arguments"]


def test_when_its_output_is_cut_off_the_answer_and_usage_come_from_its_session_file(replay):
    call = replay().edit(lambda entries: [entry for entry in entries if "stdout" not in entry])

    assert call() == '{"status": "done"}'
    assert call.spent.tokens == 320


def test_an_env_file_in_the_worktree_cannot_name_its_server(replay, worktree):
    (worktree / ".env").write_text("GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:9\n")
    call = replay()

    call()

    assert call.seen["env"]["GOOGLE_GEMINI_BASE_URL"] == ""


def test_no_way_to_log_in_is_refused(replay):
    with pytest.raises(ProviderRefused, match=r"Please set an Auth method.*GEMINI_API_KEY"):
        replay().edit(lambda _: [{"stderr": "Please set an Auth method"}, {"exit": 41}])()
