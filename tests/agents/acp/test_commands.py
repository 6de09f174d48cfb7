"""`vibe` itself with an ACP agent in every role."""

import json
import signal
from importlib import metadata

import psutil
import pytest

from tests.support.acp_calls import scripted
from tests.support.scratch import until
from vibegit.agents import providers
from vibegit.config import Config, Provider
from vibegit.errors import ConfigError

KEY = "made-up-key-0123456789"
LOADS = {"agentCapabilities": {"loadSession": True}, "agentInfo": {"name": "scripted", "version": "1.2"}}
WRITE = ["tool", "edit", "echo hello > hello.txt"]
DONE = ["say", json.dumps({"status": "done"})]
OTHERS = {
    "planner": [[["say", json.dumps({"subtasks": [{"title": "Write hello.txt"}]})]]],
    "reviewer": [[["say", "Fine by me."]], [["say", json.dumps({"verdict": "approved"})]]],
}


def repo_with(scratch, *turns, sandbox="off", **provider):
    provider |= {"kind": "acp", **scripted(*turns, roles=OTHERS, hello=LOADS)}
    return scratch.repo(model="mine", providers={"mine": provider}, security={"sandbox": sandbox})


def start(repo, **more):
    return repo.start("run", "Add a greeting", "--id", "t", "--complexity", "trivial", **more)


def hangs(repo):
    """Waits for the coder's long command, and gives its process."""
    here = str(repo.path.parent)
    found = (
        one
        for one in psutil.process_iter(["cmdline"])
        if one.info["cmdline"] == ["tail", "-f", "/dev/null", here]
    )
    return next(found, None)


def hang(scratch):
    return ["tool", "execute", f"exec tail -f /dev/null {scratch.folder}"]


def test_a_cost_cap_that_cannot_be_kept_pauses_and_a_time_limit_takes_its_place(scratch):
    repo = repo_with(scratch, [WRITE, DONE])

    paused = repo.vibe(
        "run", "Add a greeting", "--id", "t", "--complexity", "trivial", "--max-cost", "5", code=3
    )
    report = repo.report("resume", "t", "--max-duration", "600")

    assert "mine reports neither its cost nor all of its tokens" in paused.err
    assert "vibe resume t --max-duration" in paused.out + paused.err
    assert report["status"] == "ready"
    assert repo.show("vibe/t", "hello.txt") == "hello"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_no_process_and_the_session_goes_on(scratch, sandbox, number):
    second = [["tool", "edit", "echo resumed > second.txt"], DONE]
    repo = repo_with(scratch, [WRITE, hang(scratch)], second, sandbox="required")
    run = start(repo)
    until(lambda: hangs(repo))

    run.signal(number)
    run.wait()

    until(lambda: not hangs(repo), "the end of the agent's command")
    assert repo.report("resume", "t")["status"] == "ready"
    assert repo.code_files("vibe/t") == ["README.md", "hello.txt", "second.txt"]


def test_a_key_that_the_agent_stores_does_not_outlive_a_kill(scratch, sandbox):
    store = ["tool", "execute", "printenv MY_KEY > ~/login"]
    repo = repo_with(scratch, [store, hang(scratch)], sandbox="required", api_key_env="MY_KEY")
    run = start(repo, env={"MY_KEY": KEY})
    until(lambda: hangs(repo))
    [stored] = (repo.path / ".git/vibe").rglob("login")

    run.kill()

    until(lambda: not stored.exists(), "the deletion of the key")


def test_the_doctor_says_what_the_agent_offers_and_sends_no_prompt(scratch, home):
    checked = repo_with(scratch, [DONE]).vibe("doctor", code=None)

    assert "It is scripted 1.2. It can resume a session." in " ".join(checked.out.split())
    assert not (home / ".scripted").exists()


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch, tmp_path):
    def missing(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "version", missing)
    config = Config(providers={"mine": Provider(kind="acp", command=["true"])})

    with pytest.raises(ConfigError, match=r"agent-client-protocol.*pip install '\.\[acp\]'"):
        providers.check_ready(providers.resolve(config, "mine", tmp_path))
