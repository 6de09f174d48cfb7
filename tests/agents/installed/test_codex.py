"""What is particular to Codex."""

from datetime import datetime, timedelta

import pytest

from tests.support.installed_programs import ALL_TOOLS, READING
from vibegit.config import SandboxMode, Security
from vibegit.errors import ConfigError, Paused, ProviderRefused
from vibegit.process.sandbox import consent


@pytest.fixture
def kind():
    return "codex"


@pytest.fixture
def broken_sandbox(replay, monkeypatch):
    monkeypatch.setenv("REPLAY_SANDBOX_FAULT", "bwrap: setting up uid map: Operation not permitted")
    call = replay()
    call.security = Security(sandbox="off", pass_env=["REPLAY_SANDBOX_FAULT"])
    return call


def sandbox_of(call):
    arguments = call.seen["arguments"]
    return arguments[arguments.index("--sandbox") + 1]


@pytest.mark.parametrize(("tools", "mode"), [(READING, "read-only"), (ALL_TOOLS, "workspace-write")])
def test_its_sandbox_follows_the_role(replay, tools, mode):
    call = replay()

    call(tools=tools)

    assert sandbox_of(call) == mode


def test_where_its_sandbox_cannot_start_vibes_keeps_a_read_only_role_from_writing(stand_in, monkeypatch):
    monkeypatch.setenv("REPLAY_SANDBOX_FAULT", "sandbox_apply: Operation not permitted")
    call = stand_in('cat "$VIBE_WORKTREE/notes.txt" >&2; touch "$VIBE_WORKTREE/written" || true')
    call.security = Security(pass_env=["REPLAY_SANDBOX_FAULT"])

    call(tools=READING)

    assert "--sandbox danger-full-access" in call.log.read_text()
    assert "Tangerine" in call.log.read_text()
    assert not (call.worktree / "written").exists()


def test_it_goes_without_its_broken_sandbox_if_the_config_turns_the_sandbox_off(broken_sandbox):
    broken_sandbox()

    assert sandbox_of(broken_sandbox) == "danger-full-access"


def test_it_is_refused_when_its_sandbox_fails_and_the_user_agreed_to_go_without_vibes(
    broken_sandbox, monkeypatch
):
    obstacle = ConfigError("No sandbox here.")
    monkeypatch.setattr("vibegit.process.shell.why_unavailable", lambda: obstacle)
    consent.require(obstacle, SandboxMode.AUTO, unattended=False, confirm=lambda _: True)
    broken_sandbox.security = Security(pass_env=["REPLAY_SANDBOX_FAULT"])

    with pytest.raises(ProviderRefused) as refused:
        broken_sandbox()

    assert refused.value.code == "no_sandbox"
    assert not (broken_sandbox.worktree / "seen.json").exists()


@pytest.mark.parametrize(("unattended", "key"), [(False, None), (True, "made-up-openai-key")])
def test_an_openai_key_stands_in_for_the_login_only_when_unattended(replay, monkeypatch, unattended, key):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-openai-key")
    call = replay()

    call(unattended=unattended)

    assert call.seen["env"].get("CODEX_API_KEY") == key


def test_errors_that_it_gets_over_are_no_failure(replay):
    retry = {"type": "error", "message": "Reconnecting... 1/5 (unexpected status 401 Unauthorized)"}

    assert replay().edit(lambda entries: [{"stdout": retry}, *entries])() == '{"status": "done"}'


def test_without_its_session_file_usage_still_comes_at_the_end(replay):
    call = replay().edit(lambda entries: [entry for entry in entries if "session" not in entry])

    call()

    assert [usage.tokens for usage in call.spends] == [320]


def test_a_plans_limit_pauses_until_the_local_time_that_it_gives(replay):
    reset = (datetime.now() + timedelta(days=3)).replace(second=0, microsecond=0)
    message = f"You have hit your usage limit. Upgrade, or try again at {reset:%b %-dth, %Y %-I:%M %p}."
    failed = {"stdout": {"type": "turn.failed", "error": {"message": message}}}

    with pytest.raises(Paused) as paused:
        replay().edit(lambda _: [failed, {"exit": 1}])()

    assert timedelta() <= paused.value.until - reset.astimezone() < timedelta(minutes=2)
