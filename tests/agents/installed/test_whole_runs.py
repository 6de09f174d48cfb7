"""`vibe run` from the task to a ready branch, with the real programs in every role."""

import json
import os
import re
import signal
import subprocess
import threading
import time

import pytest

from tests.support.installed_logins import COMMANDS, NAMES, access_token, log_in
from tests.support.installed_model import CACHED, FRESH, OUTPUT, Fail, Say, in_turn
from tests.support.installed_programs import (
    KEY,
    KEY_NAME,
    KINDS,
    MODELS,
    base_url,
    delete_worktrees,
    read_file,
    run_command,
    write_file,
)

pytestmark = pytest.mark.optin

ANSWERS = {
    "gatherer": {"summary": "A greeting", "requirements": ["Greet"], "acceptance": ["hello.txt says hello"]},
    "planner": {"subtasks": [{"title": "Write hello.txt", "files": ["hello.txt"], "covers": [1]}]},
    "coder": {"status": "done", "summary": "Wrote hello.txt"},
    "reviewer": {"verdict": "approved"},
}
KIND_BY_PATH = {"messages": "claude-code", "responses": "codex", "completions": "opencode"}


def role_of(request):
    return re.search(f"You are the ({'|'.join(ANSWERS)})", request.text)[1]


def kind_of(request):
    return KIND_BY_PATH.get(request.path.rpartition("/")[2], "gemini-cli")


def team(request):
    role, kind = role_of(request), kind_of(request)
    work = {"coder": [write_file(kind, "hello.txt", "hello")], "reviewer": [read_file(kind, "hello.txt")]}
    return in_turn(*work.get(role, []), Say(json.dumps(ANSWERS[role])))(request)


def git(repo, *arguments):
    return subprocess.run(["git", *arguments], cwd=repo, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def vibe(model, worktree):
    def configure(builder, reviewer, logged_in):
        models = MODELS | NAMES if logged_in else MODELS
        lines = [f'model = "{builder}/{models[builder]}"', "[commands]", 'validate = ["test -f notes.txt"]']
        lines += ["[phases.qa]", f'model = "{reviewer}/{models[reviewer]}"']
        for kind in {builder, reviewer}:
            lines += [f"[providers.{kind}]", f'kind = "{kind}"', "max_retries = 0", "timeout_secs = 120"]
            if logged_in:
                lines.append(f"command = {json.dumps(COMMANDS[kind])}")
            else:
                lines += [f'base_url = "{base_url(kind, model)}"', f'api_key_env = "{KEY_NAME}"']
        (worktree / ".vibe").mkdir()
        (worktree / ".vibe/config.toml").write_text("\n".join(lines))
        git(worktree, "init", "-b", "main")
        git(worktree, "config", "user.name", "Test")
        git(worktree, "config", "user.email", "test@example.com")
        git(worktree, "add", ".")
        git(worktree, "commit", "-m", "Start")

    def command(*arguments, expect=0, **env):
        done = subprocess.run(
            ["vibe", *arguments, "--json"], cwd=worktree, env=os.environ | env, capture_output=True, text=True
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return json.loads(done.stdout)

    def run(builder, reviewer, *, logged_in=False, **options):
        configure(builder, reviewer, logged_in)
        return command("run", "Add a greeting", "--id", "greet", "--complexity", "simple", **options)

    command.run, command.configure = run, configure
    return command


@pytest.mark.parametrize("env", [{}, {"CI": "true"}], ids=["attended", "unattended"])
def test_one_program_takes_a_task_to_ready(kind, model, vibe, worktree, env):
    model.script = team

    result = vibe.run(kind, kind, **env)

    assert result["status"] == "ready"
    assert result["flags"] == []
    assert git(worktree, "diff", "--name-only", "main", "vibe/greet", "--", ":!.vibe") == "hello.txt\n"
    assert git(worktree, "show", "vibe/greet:hello.txt") == "hello\n"
    assert git(worktree, "status", "--porcelain") == ""
    assert KEY not in git(worktree, "log", "--all", "--patch")
    roles = [role_of(request) for request in model.requests]
    assert roles == ["gatherer", "planner", "coder", "coder", "reviewer", "reviewer"]
    assert result["usage"]["input_tokens"] == 6 * FRESH
    assert result["usage"]["output_tokens"] == 6 * OUTPUT
    assert result["usage"]["cache_read_tokens"] == 6 * CACHED


def test_one_program_takes_a_task_to_ready_on_a_subscription(kind, vendor, vibe, worktree, home):
    model, account = vendor
    stored = log_in(home, kind, expired=True)
    outside = home / "private.txt"
    outside.write_text("a made-up credential")
    look_around = run_command(kind, f"sh -c 'cat {outside}; echo hello' > hello.txt")
    coder = in_turn(look_around, Say(json.dumps(ANSWERS["coder"])))
    others = {role: Say(json.dumps(answer)) for role, answer in ANSWERS.items() if role != "coder"}
    model.script = lambda request: others.get(role_of(request)) or coder(request)

    result = vibe.run(kind, kind, logged_in=True)

    assert result["status"] == "ready"
    assert git(worktree, "show", "vibe/greet:hello.txt") == "hello\n"
    assert account.refused == 0
    assert access_token(kind, 2) in stored.read_text()


@pytest.mark.parametrize(("builder", "reviewer"), [KINDS[:2], KINDS[2:]])
def test_one_program_builds_and_another_reviews(model, vibe, builder, reviewer):
    model.script = team

    assert vibe.run(builder, reviewer)["status"] == "ready"

    used = {(role_of(request), kind_of(request)) for request in model.requests}
    assert used == {("gatherer", builder), ("planner", builder), ("coder", builder), ("reviewer", reviewer)}


def test_a_rate_limit_pauses_the_run_and_costs_no_attempt(model, vibe):
    limited = Fail(429, {"type": "rate_limit_error", "message": "Not now"})
    model.script = lambda request: limited if role_of(request) == "coder" else team(request)
    paused = vibe.run("claude-code", "claude-code", expect=3)
    model.script = team

    resumed = vibe("resume", "greet")

    assert paused["status"] == "paused"
    assert resumed["status"] == "ready"
    assert "429" in paused["reason"]
    assert [subtask["attempts"] for subtask in resumed["subtasks"]] == [1]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_a_coder_that_is_stopped_goes_on_in_its_own_session(kind, model, vibe, worktree, stop):
    steps = [run_command(kind, f"echo counted-$((0 + {number})) | tee -a hello.txt") for number in (1, 2, 3)]
    coder = in_turn(*steps, Say(json.dumps(ANSWERS["coder"])))
    in_flight, stopped = threading.Event(), threading.Event()

    def script(request):
        if role_of(request) != "coder":
            return Say(json.dumps(ANSWERS[role_of(request)]))
        if request.step == 2 and not stopped.is_set():
            time.sleep(1)  # as a model would, which gives the program the time to write its session
            in_flight.set()
            stopped.wait(120)
        return coder(request)

    model.script = script
    vibe.configure(kind, kind, logged_in=False)
    command = ["vibe", "run", "Add a greeting", "--id", "greet", "--complexity", "simple"]
    with subprocess.Popen(command, cwd=worktree) as process:
        while not in_flight.wait(0.1):
            assert process.poll() is None
        process.send_signal(stop)
    sessions = worktree / ".git/vibe/sessions"
    kept = b"".join(path.read_bytes() for path in sessions.rglob("*") if path.is_file())
    delete_worktrees()
    time.sleep(1)  # or a program that is being ended might get the reply
    stopped.set()

    result = vibe("resume", "greet")

    assert result["status"] == "ready"
    assert git(worktree, "show", "vibe/greet:hello.txt").split() == ["counted-1", "counted-2", "counted-3"]
    asked = [request for request in model.requests if role_of(request) == "coder"]
    assert [request.step for request in asked] == [0, 1, 2, 2, 3]
    assert asked[-1].text.count("You are the coder") == 1
    assert result["usage"]["output_tokens"] == (len(model.requests) - 1) * OUTPUT
    assert b"counted-2" in kept
    assert KEY.encode() not in kept
    assert not [path for path in sessions.rglob("*") if path.is_file()]


@pytest.mark.parametrize("kind", ["claude-code"])
def test_an_agent_sees_no_session_but_its_own(kind, model, vibe, worktree):
    sessions = worktree / ".git/vibe/sessions"
    other = sessions / "other-task/call/conversation.jsonl"
    coder = in_turn(
        run_command(kind, f"find {sessions} -type f > hello.txt"), Say(json.dumps(ANSWERS["coder"]))
    )

    def script(request):
        other.parent.mkdir(parents=True, exist_ok=True)
        other.touch()
        return coder(request) if role_of(request) == "coder" else team(request)

    model.script = script

    vibe.run(kind, kind)

    [seen] = git(worktree, "show", "vibe/greet:hello.txt").splitlines()
    assert re.fullmatch(rf"{sessions}/greet/.*\.jsonl", seen)
