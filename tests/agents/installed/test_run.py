"""What holds for every program: its environment, its limits, and output that is not as expected."""

import json
import re
import sys
import tracemalloc
from pathlib import Path

import pytest

from tests.support.installed_programs import KINDS, READING, Caller
from vibegit.agents.call import MAX_ANSWER_BYTES, Image, Tool
from vibegit.agents.providers import executable_of
from vibegit.config import Provider, Security
from vibegit.errors import AgentError, Paused, ProviderRefused

ANSWER = '{"status": "done"}'
OWN_KEYS = {
    "claude-code": "ANTHROPIC_API_KEY",
    "codex": "CODEX_API_KEY",
    "gemini-cli": "GEMINI_API_KEY",
    "opencode": "OPENROUTER_API_KEY",
}
NAME = "openrouter/some/model"
ONE_KIND = pytest.mark.parametrize("kind", ["claude-code"])


def script(kind, worktree, code, **provider):
    return Caller(
        kind, worktree, {"command": [sys.executable, "-ISc", code]} | provider, Security(sandbox="off")
    )


def with_answer(text):
    old, new = json.dumps(ANSWER), json.dumps(text)
    return lambda entries: json.loads(json.dumps(entries).replace(old, new))


def test_each_kind_names_its_executable():
    assert [executable_of(Provider(kind=kind)) for kind in KINDS] == ["claude", "codex", "gemini", "opencode"]


def test_a_command_in_the_config_names_the_executable():
    assert executable_of(Provider(kind="codex", command=["npx", "codex"])) == "npx"


def test_a_missing_program_is_refused_with_its_install_line(kind, worktree):
    with pytest.raises(ProviderRefused, match=r"no-such-program.*npm install -g"):
        Caller(kind, worktree, {"command": [str(worktree / "no-such-program")]}, Security(sandbox="off"))()


def test_a_program_gets_the_prompt_the_model_and_its_own_key_alone(kind, replay, monkeypatch):
    for name in (*OWN_KEYS.values(), "GITHUB_TOKEN"):
        monkeypatch.setenv(name, f"made-up-{name}")
    call = replay()

    call("Mend the gate.", name=NAME)

    env = call.seen["env"]
    assert [name for name, value in env.items() if "made-up" in value] == [OWN_KEYS[kind]]
    assert env["PWD"] == str(call.worktree)
    assert env["VIBE_ROLE"] == "coder"
    assert "Mend the gate." in call.seen["stdin"]
    assert f"--model={NAME}" in call.seen["arguments"]


@pytest.mark.parametrize("tools", [READING, frozenset()], ids=["reading", "alone"])
def test_the_tool_fetch_gives_a_program_nothing(replay, tools):
    def start(tools):
        call = replay()
        call(tools=tools)
        seen = call.seen
        told = [seen["arguments"], list(seen["files"].values()), seen["env"].get("OPENCODE_CONFIG_CONTENT")]
        return re.sub(r"vibe-agent-\w+|[0-9a-f-]{36}", "", json.dumps(told))

    assert start(tools | {Tool.FETCH}) == start(tools)


def test_with_no_model_named_the_program_chooses(replay):
    call = replay()

    assert call(name="") == ANSWER
    assert not [word for word in call.seen["arguments"] if word.startswith("--model")]


def test_the_key_that_the_config_names_takes_the_place_of_the_usual_one(kind, replay, monkeypatch):
    monkeypatch.setenv(OWN_KEYS[kind], "made-up-usual")
    monkeypatch.setenv("WORK_KEY", "made-up-for-work")
    call = replay(api_key_env="WORK_KEY")

    call(name=NAME)

    assert call.seen["env"][OWN_KEYS[kind]] == "made-up-for-work"
    assert "made-up" not in " ".join(call.seen["arguments"])


@ONE_KIND
def test_a_named_key_that_is_not_set_is_refused(replay):
    with pytest.raises(ProviderRefused, match="WORK_KEY is not set"):
        replay(api_key_env="WORK_KEY")()


def test_unattended_a_program_gets_a_home_of_its_own_that_is_then_removed(kind, replay, home):
    homes = dict(
        zip(KINDS, ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_DATA_HOME"), strict=True)
    )
    call = replay()

    call(unattended=True, images=(Image(media_type="image/png", data=b"png"),))

    own = Path(call.seen["env"][homes[kind]])
    assert not own.is_relative_to(home)
    assert not own.exists()
    assert call.spent.tokens == 320


def test_a_spent_budget_ends_the_program_before_it_answers(replay):
    def permit():
        raise Paused("The budget is spent.")

    call = replay("endless")

    with pytest.raises(Paused, match="budget"):
        call(permit=permit)

    assert call.spent.tokens >= 160


def test_noise_and_new_kinds_of_event_are_passed_over(replay):
    noise = ["Update available!", "[1, 2]", '{"type": "novelty"}', '{"type": 7}', "[" * 100_000]
    call = replay().edit(lambda entries: [*({"stdout": line} for line in noise), *entries])

    assert call() == ANSWER
    assert "Update available!" in call.log.read_text()


def test_an_empty_answer_is_a_failure_and_no_earlier_message_replaces_it(replay):
    with pytest.raises(AgentError) as failed:
        replay().edit(with_answer(""))()

    assert failed.value.code == "no_answer"


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        ("claude-code", "unable to respond to this request, which appears to violate our Usage Policy"),
        ("codex", "This content was flagged for possible cybersecurity risk"),
    ],
)
def test_a_refusal_waits_for_a_person_and_gives_its_reason(replay, said):
    call = replay("400").edit(
        lambda entries: json.loads(json.dumps(entries).replace("Garbled history", said))
    )

    with pytest.raises(Paused, match=f"declined.*{said}") as paused:
        call()

    assert paused.value.until is None


def test_half_a_character_does_not_lose_the_answer(replay):
    assert replay().edit(with_answer("cut \ud83d here"))() == "cut ? here"


@pytest.mark.parametrize("kind", ["gemini-cli", "opencode"])
def test_an_answer_over_the_limit_is_a_failure(replay):
    with pytest.raises(AgentError, match="longer than 4,000,000 bytes"):
        replay().edit(with_answer("x" * (MAX_ANSWER_BYTES + 1)))()


@pytest.mark.slow
@ONE_KIND
def test_an_endless_line_takes_bounded_memory(kind, worktree):
    call = script(kind, worktree, "import os\nfor _ in range(80): os.write(1, b'x' * 1_000_000)")
    tracemalloc.start()
    try:
        with pytest.raises(AgentError, match="longer than"):
            call(name="")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert peak < 30_000_000


@ONE_KIND
def test_a_silent_program_is_ended_at_the_deadline(kind, worktree):
    with pytest.raises(AgentError, match=r"did not finish in 0\.2 seconds"):
        script(kind, worktree, "import time; time.sleep(60)", timeout_secs=0.2)()


@ONE_KIND
def test_a_crash_is_reported_with_its_stderr_and_no_key(kind, worktree, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-anthropic-key")
    code = "import os, sys; print('rate limit'); sys.exit('Broke on ' + os.environ['ANTHROPIC_API_KEY'])"
    call = script(kind, worktree, code)

    with pytest.raises(AgentError, match=r"exit code 1\. Broke on \[redacted\]"):
        call()

    assert "made-up-anthropic-key" not in call.log.read_text()


@ONE_KIND
def test_a_program_too_old_for_an_option_is_refused(kind, worktree):
    with pytest.raises(ProviderRefused, match="up to date"):
        script(kind, worktree, """raise SystemExit("error: unknown option '--effort'")""")()
