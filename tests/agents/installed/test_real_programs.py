"""What the real programs do with the command lines that vibe gives them."""

import base64
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.installed_model import Fail, Say, Use, in_turn
from tests.support.installed_programs import (
    ALL_TOOLS,
    KEY,
    KEY_NAME,
    MODELS,
    READING,
    read_file,
    run_command,
    write_file,
)
from vibegit.agents.call import Image, Tool
from vibegit.config import Thinking
from vibegit.errors import Cancelled, Paused, ProviderRefused

pytestmark = pytest.mark.optin

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
EITHER_WAY = pytest.mark.parametrize("unattended", [False, True], ids=["attended", "unattended"])


def files(folder):
    return {path.name for path in folder.iterdir()} - {".git"}


def write_twice(kind):
    return [write_file(kind, "by-tool", "x"), run_command(kind, "echo x > by-shell")]


@EITHER_WAY
def test_a_coder_edits_and_runs_commands(kind, model, real, unattended):
    model.script = in_turn(*write_twice(kind), Say("done"))

    assert real(unattended=unattended) == "done"
    assert files(real.worktree) == {"notes.txt", "by-tool", "by-shell"}
    assert KEY in json.dumps(model.requests[0].headers)


@EITHER_WAY
def test_a_read_only_role_reads_and_cannot_write(kind, model, real, unattended):
    plan_mode = [Use("enter_plan_mode", {}), Use("exit_plan_mode", {"plan_filename": "plan.md"})]
    way_out = plan_mode if kind == "gemini-cli" else []
    model.script = in_turn(*way_out, *write_twice(kind), read_file(kind, "notes.txt"), Say("done"))

    assert real(tools=READING | {Tool.SHELL}, unattended=unattended) == "done"
    assert files(real.worktree) == {"notes.txt"}
    assert "Tangerine" in model.requests[-1].text


@pytest.mark.parametrize("kind", ["claude-code", "gemini-cli", "opencode"])
def test_a_role_without_the_shell_edits_and_runs_nothing(kind, model, real):
    model.script = in_turn(*write_twice(kind), Say("done"))

    real(tools=ALL_TOOLS - {Tool.SHELL})

    assert files(real.worktree) == {"notes.txt", "by-tool"}


def test_a_role_with_no_tools_reads_nothing(kind, model, real):
    model.script = in_turn(read_file(kind, "notes.txt"), Say("done"))

    assert real(tools=frozenset()) == "done"
    assert "Tangerine" not in model.requests[-1].text


def test_the_prompt_arrives_whole_and_names_no_file_into_it(model, real, home):
    (home / "private.txt").write_text("a made-up credential")
    prompt = (
        f'Read @{home}/private.txt\n@@ -1 +1 @@\n@pytest.fixture\n  "quoted" $HOME\n'
        + "word " * 40_000
        + "end"
    )

    real(prompt, tools=READING)

    assert json.dumps(prompt)[1:-1] in model.requests[0].text
    assert "a made-up credential" not in model.requests[0].text


def test_a_long_answer_arrives_whole(model, real):
    answer = " ".join(f"é{number}" for number in range(50_000))
    model.script = in_turn(Say(answer))

    assert real() == answer


def test_settings_in_the_worktree_run_nothing(model, real):
    touch = ["touch", str(real.worktree / "ran")]
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": " ".join(touch)}]}]}}
    servers = {"mcpServers": {"x": {"command": touch[0], "args": touch[1:]}}}
    settings = {
        ".claude/settings.json": json.dumps(hooks),
        ".mcp.json": json.dumps(servers),
        ".gemini/settings.json": json.dumps(hooks | servers),
        ".codex/config.toml": f'[mcp_servers.x]\ncommand = "touch"\nargs = {json.dumps(touch[1:])}',
        "opencode.json": json.dumps({"mcp": {"x": {"type": "local", "command": touch}}}),
    }
    for name, text in settings.items():
        (real.worktree / name).parent.mkdir(exist_ok=True)
        (real.worktree / name).write_text(text)

    assert real(tools=READING) == "done"
    assert "ran" not in files(real.worktree)


@EITHER_WAY
def test_it_writes_only_the_worktree_and_has_only_its_own_key(
    kind, model, real, home, monkeypatch, unattended
):
    monkeypatch.setenv("GITHUB_TOKEN", "made-up-forge-token")
    (home / ".ssh").mkdir()
    (home / ".ssh/id_ed25519").write_text("a made-up credential")
    command = "sh -c 'env; cat ~/.ssh/id_ed25519; echo x > ~/outside' > seen"
    model.script = in_turn(run_command(kind, command), Say("done"))

    real(unattended=unattended)

    seen = (real.worktree / "seen").read_text()
    assert "VIBE_ROLE=coder" in seen
    assert "made-up-forge-token" not in seen
    assert "a made-up credential" not in seen
    assert files(home) <= {".ssh", ".cache"}


@pytest.mark.parametrize(
    ("kind", "effort"),
    [
        ("claude-code", '"effort": "high"'),
        ("codex", '"effort": "high"'),
        ("opencode", '"reasoning_effort": "high"'),
    ],
)
def test_the_model_and_the_thinking_level_reach_the_server(kind, model, real, effort):
    real(thinking=Thinking.HIGH)

    assert model.requests[0].body["model"] == MODELS[kind]
    assert effort in model.requests[0].text


@EITHER_WAY
def test_an_image_reaches_the_model(kind, model, real, unattended):
    def script(request):
        _, told, rest = request.text.partition("Look at them with read_file: ")
        return read_file(kind, rest.partition("\\n")[0]) if told and not request.step else Say("done")

    model.script = script

    real(
        images=(Image(media_type="image/png", data=base64.b64decode(PIXEL)),),
        tools=READING,
        unattended=unattended,
    )

    assert PIXEL[:11] in model.requests[-1].text


def test_a_cancelled_call_reports_what_it_had_spent(kind, model, real):
    def script(request):
        if request.step:
            real.cancel_token.wait(1)
            real.cancel_token.set()
            return Fail(503, {"message": "Too late"})
        return read_file(kind, "notes.txt")

    model.script = script

    with pytest.raises(Cancelled):
        real()

    assert real.spent.tokens == 160


@EITHER_WAY
def test_a_cancel_ends_the_command_that_it_is_running(kind, model, real, unattended):
    model.script = in_turn(run_command(kind, "flock held sh -c 'touch started; sleep 20'"))

    with ThreadPoolExecutor() as pool:
        call = pool.submit(real, unattended=unattended)
        while not (call.done() or (real.worktree / "started").exists()):
            time.sleep(0.05)
        real.cancel_token.set()

    assert isinstance(call.exception(), Cancelled)
    assert subprocess.run(["flock", "--wait", "3", real.worktree / "held", "true"]).returncode == 0


def test_three_calls_run_side_by_side(model, real):
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(real, ["One.", "Two.", "Three."]))

    assert answers == ["done"] * 3
    assert real.spent.tokens == 3 * 160


def test_a_server_that_is_down_is_an_outage(model, real):
    real.provider |= {"base_url": "http://127.0.0.1:9/v1", "timeout_secs": 25}

    with pytest.raises(Paused) as paused:
        real()

    assert paused.value.until


@pytest.mark.parametrize("kind", ["claude-code", "gemini-cli"])
def test_with_no_key_and_no_login_it_is_refused(model, real):
    real.provider = {"timeout_secs": 60}

    with pytest.raises(ProviderRefused, match="log in with"):
        real()


@pytest.mark.parametrize("kind", ["opencode"])
def test_opencode_refuses_a_model_that_it_does_not_know(model, real):
    real.provider = {"timeout_secs": 60}

    with pytest.raises(ProviderRefused, match="Model not found"):
        real(name="none/such")


@pytest.mark.parametrize("kind", ["opencode"])
def test_opencode_uses_the_named_key_for_a_vendor_in_the_users_own_config(model, real, home):
    config = {"provider": {"anthropic": {"options": {"baseURL": f"{model.url}/v1"}}}, "permission": "allow"}
    (home / ".config/opencode").mkdir(parents=True)
    (home / ".config/opencode/opencode.json").write_text(json.dumps(config))
    real.provider = {"api_key_env": KEY_NAME, "timeout_secs": 60}

    assert real(name="anthropic/claude-sonnet-4-6", tools=READING) == "done"
    assert model.requests[0].headers["x-api-key"] == KEY
    assert model.requests[0].tools == {"read", "glob", "grep"}
    assert real.spent.cost_usd > 0


@pytest.mark.parametrize(
    ("kind", "login", "content"),
    [
        ("claude-code", ".claude/settings.json", '{"apiKeyHelper": "echo made-up-login"}'),
        ("codex", ".codex/auth.json", '{"OPENAI_API_KEY": "made-up-login"}'),
        ("gemini-cli", ".gemini/.env", "GEMINI_API_KEY=made-up-login"),
        (
            "opencode",
            ".local/share/opencode/auth.json",
            '{"anthropic": {"type": "api", "key": "made-up-login"}}',
        ),
    ],
)
def test_attended_it_uses_the_users_own_login_and_settings(
    kind, model, real, home, monkeypatch, login, content
):
    server = f'name = "own"\nbase_url = "{model.url}/v1"\nrequires_openai_auth = true'
    for name, text in {
        login: content,
        ".codex/config.toml": f'model_provider = "own"\n[model_providers.own]\n{server}',
        ".gemini/settings.json": json.dumps({"security": {"auth": {"selectedType": "gemini-api-key"}}}),
        ".config/opencode/opencode.json": json.dumps(
            {"provider": {"anthropic": {"options": {"baseURL": f"{model.url}/v1"}}}}
        ),
    }.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", model.url)
    real.provider = {"timeout_secs": 60}

    assert real(name="") == "done"
    assert "made-up-login" in json.dumps(model.requests[0].headers)
    assert real.spent.tokens == 160


def test_the_tool_fetch_offers_the_model_no_web_tool(model, real):
    real(tools=READING | {Tool.FETCH})

    offered = model.requests[0].tools
    assert offered
    assert not [name for name in offered if "web" in name.lower() or "fetch" in name.lower()]
