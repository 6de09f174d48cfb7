"""What a program sees and keeps in the sandbox: its own login and the settings that go with it."""

import json
import os
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.installed_logins import (
    COPIES,
    FILES,
    NAMES,
    access_token,
    log_in,
    login,
    put,
    refresh_token,
)
from tests.support.installed_programs import KINDS, Caller
from vibegit.errors import AgentError, ProviderRefused

RESULT = json.dumps({"type": "result", "result": "done"})


def only(kind):
    return pytest.mark.parametrize("kind", [kind])


def renew(kind):
    return f"echo {shlex.quote(json.dumps(login(kind, 2)))} > {COPIES[kind]}"


@pytest.fixture
def look(kind, stand_in, worktree):
    """`look(script)`: what that shell script prints in the program's place."""

    def printed(script, *, unattended=False, name=None, **provider):
        stand_in(f"{{ {script}; }} > printed || true", **provider)(
            name=name or NAMES.get(kind), unattended=unattended
        )
        return (worktree / "printed").read_text()

    return printed


@pytest.mark.parametrize("unattended", [False, True])
def test_it_has_its_own_login(kind, look, home, unattended):
    log_in(home, kind)

    assert json.loads(look(f"cat {COPIES[kind]}", unattended=unattended)) == login(kind)


def test_it_sees_no_other_login_and_no_history(kind, look, home):
    for other in KINDS:
        put(log_in(home, other).with_name("history.jsonl"), "made-up-history")
    put(home / ".claude.json", {"projects": {"/other": "made-up-history"}})

    found = look(f'grep -Rh made-up- ~ "$(dirname {COPIES[kind]})/.."')

    assert refresh_token(kind, 1) in found
    assert "made-up-history" not in found
    assert not [other for other in KINDS if other != kind and refresh_token(other, 1) in found]


def test_a_login_is_found_where_the_users_variable_puts_it(kind, look, home, monkeypatch):
    variable, path = COPIES[kind].strip('"$').split("/", 1)
    monkeypatch.setenv(variable, str(home / "moved"))
    put(home / "moved/.gemini/settings.json", {"security": {"auth": {"selectedType": "oauth-personal"}}})
    put(home / "moved" / path, login(kind))

    assert json.loads(look(f"cat {COPIES[kind]}")) == login(kind)


def test_with_a_key_named_in_the_config_it_gets_no_login(kind, look, home, monkeypatch):
    monkeypatch.setenv("WORK_KEY", "made-up-for-work")
    log_in(home, kind)

    assert look(f"cat {COPIES[kind]}", api_key_env="WORK_KEY") == ""


@only("claude-code")
def test_unattended_a_key_takes_the_place_of_the_login(kind, look, home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-anthropic-key")
    log_in(home, kind)

    assert look(f"cat {COPIES[kind]}", unattended=True) == ""


@pytest.mark.parametrize(("kind", "other"), [("claude-code", "mcpOAuth"), ("opencode", "openrouter")])
def test_logins_to_other_services_in_the_same_file_are_hidden_and_kept(kind, other, look, home):
    others = {other: {"key": "made-up-other-service"}}
    stored = put(home / FILES[kind], login(kind) | others)

    assert "made-up-other-service" not in look(f"cat {COPIES[kind]}; {renew(kind)}")
    assert json.loads(stored.read_text()) == login(kind, 2) | others


def test_a_login_that_it_renews_is_kept_though_the_call_fails(kind, stand_in, home):
    stored = log_in(home, kind, expired=True)

    with pytest.raises(AgentError, match="exit code 7"):
        stand_in(f"{renew(kind)}; exit 7")(name=NAMES.get(kind))

    assert json.loads(stored.read_text()) == login(kind, 2)


def test_nothing_else_that_it_writes_reaches_the_home(kind, look, home):
    folder = log_in(home, kind).parent
    before = {path: path.read_bytes() for path in folder.iterdir()}

    look(
        f'for f in settings.json config.toml; do echo x > "$(dirname {COPIES[kind]})/$f"; echo x > {folder}/$f; done'
    )

    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@only("claude-code")
def test_its_tokens_reach_neither_the_answer_nor_the_log(kind, stand_in, home):
    log_in(home, kind, expired=True)
    tokens = f"{refresh_token(kind, 1)} {access_token(kind, 2)}"
    result = json.dumps({"type": "result", "result": tokens})
    call = stand_in(f"{renew(kind)}; echo {tokens} >&2; echo '{result}'; exit")

    assert call() == "[redacted] [redacted]"
    assert "[stderr] [redacted] [redacted]" in call.log.read_text()


@only("claude-code")
def test_a_call_that_lost_the_race_to_renew_can_be_tried_again(kind, stand_in, home):
    log_in(home, kind)
    call = stand_in("true", "success")
    refusal = {"type": "result", "is_error": True, "api_error_status": 401, "result": "Token revoked"}
    *wrapper, recording, notes = call.provider["command"]
    first_step = Path(recording).read_text().splitlines()[:-2]
    ending = [json.dumps({"stdout": refusal}), '{"exit": 1}']
    edited = put(call.worktree / "edited.jsonl", "\n".join([*first_step, *ending]))
    call.provider["command"] = [*wrapper, str(edited), notes]

    with pytest.raises(AgentError) as failed:
        call(permit=lambda: log_in(home, kind, 2))

    assert failed.value.code == "login_race"


@only("claude-code")
def test_a_login_that_the_sandbox_hides_is_refused_with_the_way_out(stand_in):
    call = stand_in("echo 'Could not load credentials from any providers' >&2; exit 1")

    with pytest.raises(ProviderRefused, match=r"Bedrock.*pass_env"):
        call()


@only("claude-code")
def test_claude_code_keeps_its_gateway_and_its_deny_rules_but_no_hooks_or_sandbox(look, home):
    kept = {"env": {"ANTHROPIC_BASE_URL": "https://gateway.example"}, "permissions": {"deny": ["Bash(rm:*)"]}}
    others = {"env": kept["env"] | {"DATABASE_URL": "x"}, "hooks": {"Stop": []}, "sandbox": {"enabled": True}}
    put(home / ".claude/settings.json", kept | others)

    assert json.loads(look('cat "$CLAUDE_CONFIG_DIR/settings.json"')) == kept


@only("codex")
def test_codex_keeps_its_server_and_nothing_about_other_projects(look, home):
    kept = 'model_provider = "a.b"\n[model_providers."a.b"]\nbase_url = "https://gateway.example"\n'
    kept += 'query_params = { version = "é😀" }\nrequires_openai_auth = true\n'
    others = '[model_providers.other]\nname = "x"\n[mcp_servers.x]\ncommand = "x"\n[projects."/other"]\n'
    put(home / ".codex/config.toml", kept + others)

    assert tomllib.loads(look('cat "$CODEX_HOME/config.toml"')) == tomllib.loads(kept)


@only("gemini-cli")
def test_gemini_cli_gets_its_own_variables_from_the_users_env_file(look, home):
    put(home / ".gemini/.env", 'export GOOGLE_CLOUD_PROJECT="mine" # a comment\nDATABASE_URL=x\n')

    assert look('echo "$GOOGLE_CLOUD_PROJECT,$DATABASE_URL"') == "mine,\n"


@only("opencode")
def test_opencode_keeps_the_settings_of_the_models_vendor(look, home):
    put(home / ".keys/openai", "made-up-key-in-a-file\n")
    options = '{"baseURL": "https://gateway.example", "apiKey": "{file:~/.keys/openai}",}'
    config = f'{{"provider": {{"openai": {{"options": {options}}}, /* and */ "other": {{}}}}, "plugin": ["x"]}} // mine'
    put(home / ".config/opencode/opencode.jsonc", config)

    assert json.loads(look('cat "$XDG_CONFIG_HOME/opencode/opencode.json"')) == {
        "model": "openai/gpt-5.5",
        "provider": {
            "openai": {"options": {"baseURL": "https://gateway.example", "apiKey": "made-up-key-in-a-file"}}
        },
    }


@only("opencode")
def test_opencodes_commands_still_find_the_users_toolchains(look, home):
    put(home / ".local/share/uv/python/version", "3.13")

    assert look('cat "$XDG_DATA_HOME/uv/python/version"') == "3.13"


@only("claude-code")
def test_broken_settings_are_refused_by_name(stand_in, home):
    put(home / ".claude/settings.json", '{"env": ')

    with pytest.raises(ProviderRefused, match=r"settings\.json cannot be read"):
        stand_in("true")()


@pytest.mark.parametrize("through_its_first_line", [True, False])
def test_a_program_and_its_interpreter_can_start_from_the_home(
    sandbox, worktree, home, through_its_first_line
):
    python = home / "venv/bin/python"
    put(home / "venv/pyvenv.cfg", f"home = {Path(os.path.realpath(sys.executable)).parent}\n")
    put(home / f"venv/lib/python3.{sys.version_info.minor}/site-packages/reply.py", f"print({RESULT!r})")
    python.parent.mkdir()
    python.symlink_to(os.path.realpath(sys.executable))
    program = put(home / "tools/agent", f"#!{python}\nimport reply\n")
    program.chmod(0o755)
    command = [str(program)] if through_its_first_line else [str(python), str(program)]

    assert Caller("claude-code", worktree, {"command": command})() == "done"
