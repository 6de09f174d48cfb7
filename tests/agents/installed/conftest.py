"""The real programs, kept off the network, and the recordings that stand in for them."""

import json
import os
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import installed_model, installed_programs, installed_replay
from tests.support.installed_programs import KEY, KEY_NAME, KINDS, VERSIONS, Caller, base_url
from tests.support.installed_recorder import recording_shell
from tests.support.installed_vendor import serve_vendor
from tests.support.machine import MACHINE_ENV
from vibegit.agents.installed.conversation import InstalledConversation
from vibegit.config import Security
from vibegit.process.sandbox import why_unavailable

RECORDINGS = Path(__file__).with_name("recordings")
INSIDE = "VIBE_TEST_INSIDE_NAMESPACE" in MACHINE_ENV


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Hands each opt-in test to another pytest, in a network namespace that has only loopback."""
    if INSIDE or not pyfuncitem.get_closest_marker("optin"):
        return None
    if "VIBE_TEST_AGENT_PROGRAMS" not in MACHINE_ENV:
        pytest.skip("VIBE_TEST_AGENT_PROGRAMS is not set; see docs/contributing/testing.md")
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
    loopback_up = ["sh", "-c", 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"', "sh"]
    again = [sys.executable, "-m", "pytest", "-q", "-m", "optin", "-p", "no:cacheprovider", pyfuncitem.nodeid]
    done = subprocess.run(
        [*unshare, *loopback_up, *again, f"--basetemp={Path.home() / 'inner'}"],
        cwd=pyfuncitem.config.rootpath,
        env=MACHINE_ENV | {"HOME": str(Path.home()), "VIBE_TEST_INSIDE_NAMESPACE": "1"},
        capture_output=True,
        text=True,
    )
    if done.returncode or "1 passed" not in done.stdout:
        pytest.fail(done.stdout + done.stderr, pytrace=False)
    return True


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def worktree(tmp_path):
    path = tmp_path / "worktree"
    path.mkdir()
    (path / "notes.txt").write_text("the cat is called Tangerine\n")
    return path


@pytest.fixture
def folder(tmp_path):
    """A call's session folder."""
    path = tmp_path / "session"
    path.mkdir()
    return path


@pytest.fixture
def conversation_with(monkeypatch):
    """`conversation_with(caller, **fields)`: a conversation for the call that the caller would make."""

    def converse(caller, **fields):
        with monkeypatch.context() as patch:
            patch.setattr(installed_programs, "run_installed", lambda call, _: InstalledConversation(call))
            return closing(caller(**fields))

    return converse


def use_pinned_programs(monkeypatch, versions):
    assert [name for _, name in socket.if_nameindex() if not name.startswith(("sit", "tunl", "ip6"))] == [
        "lo"
    ]
    modules = Path(MACHINE_ENV["VIBE_TEST_AGENT_PROGRAMS"], "node_modules").resolve()
    installed = {
        name: json.loads((modules / name / "package.json").read_text())["version"] for name in versions
    }
    assert installed == versions
    monkeypatch.setenv("PATH", f"{modules / '.bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv(KEY_NAME, KEY)


@pytest.fixture
def model(monkeypatch):
    """A scripted model, with the pinned programs first on PATH."""
    if not INSIDE:
        yield None
        return
    use_pinned_programs(monkeypatch, VERSIONS)
    monkeypatch.setenv("OPENCODE_DISABLE_MODELS_FETCH", "1")
    with installed_model.serve() as served:
        yield served


@pytest.fixture
def real(kind, model, worktree):
    if not INSIDE:
        return None
    subprocess.run(["git", "init", "-q", worktree], check=True)
    provider = {
        "base_url": base_url(kind, model),
        "api_key_env": KEY_NAME,
        "max_retries": 1,
        "timeout_secs": 120,
    }
    return Caller(kind, worktree, provider)


@pytest.fixture
def vendor(kind, model, tmp_path, monkeypatch):
    """A scripted model behind the vendor's own addresses, and the account that a login belongs to."""
    if not INSIDE:
        yield None
        return
    with serve_vendor(kind, tmp_path) as (served, account, variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield served, account


class Replayed(Caller):
    def edit(self, change):
        """Plays `change(entries)` in place of the recording."""
        *player, recording, notes = self.provider["command"]
        entries = change([json.loads(line) for line in Path(recording).read_text().splitlines()])
        edited = self.worktree.parent / "edited.jsonl"
        edited.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
        self.provider["command"] = [*player, str(edited), notes]
        return self

    @property
    def seen(self):
        """The program's `arguments`, `env` and `stdin`, and the `files` that it was pointed at."""
        return json.loads((self.worktree / "seen.json").read_text())


@pytest.fixture
def replay(kind, worktree):
    def caller(name="success", **provider):
        recording = RECORDINGS / kind / f"{name}.jsonl"
        command = [sys.executable, "-IS", installed_replay.__file__, str(recording), "seen.json"]
        provider = {"command": command, "max_retries": 1, "timeout_secs": 30} | provider
        return Replayed(kind, worktree, provider, Security(sandbox="off"))

    return caller


@pytest.fixture(scope="session")
def sandbox():
    if obstacle := why_unavailable():
        pytest.skip(str(obstacle))


@pytest.fixture
def stand_in(kind, worktree, replay, sandbox):
    """`stand_in(script)`: a confined program that runs a shell script and then plays a recording."""

    def caller(script, name="success", **provider):
        call = replay(name, **provider)
        # Codex's own sandbox is tried first, which is no call.
        wrapper = f'case "$*" in *" sandbox -- true") ;; *) set -e; {script}\n;; esac; exec "$@"'
        call.provider["command"] = ["/bin/sh", "-c", wrapper, "sh", *call.provider["command"]]
        call.security = Security()
        return call

    return caller


@pytest.fixture(params=["replayed", pytest.param("real", marks=pytest.mark.optin)])
def stage(request, kind):
    """`stage(name, *replies)`: the real program and a model with those replies, or their recording."""
    if request.param == "replayed":
        return lambda name, *_: request.getfixturevalue("replay")(name)

    def caller(name, *replies):
        request.getfixturevalue("model").script = installed_model.in_turn(*replies)
        real = request.getfixturevalue("real")
        if "VIBE_TEST_RECORD" in MACHINE_ENV:
            real.shell_type = recording_shell(RECORDINGS / kind / f"{name}.jsonl")
        return real

    return caller
