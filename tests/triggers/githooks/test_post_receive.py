"""A bare repository runs the tasks that are pushed to it."""

import os
import shutil

import pytest

from vibegit.process.sandbox import why_unavailable

pytestmark = pytest.mark.slow


def test_a_task_is_queued_approved_and_merged_with_only_the_server_running_it(scratch, agent, hooked):
    author = scratch.shared(pipeline={"approvals": ["plan"], "auto_merge": True})
    hooked.script(scratch.origin.path / "hooks" / "post-receive", "cat >>heard")
    server = hooked.install(scratch.origin)
    agent.script(coder={"signal": "building", "wait": "go", "write": {"hello.txt": "hello\n"}})

    author.run("--queue", "--push")
    hooked.worked(server.path, "t", "waiting")
    mate = scratch.clone("mate")
    assert mate.report("status", "t")["next"] == "vibe approve t"
    mate.vibe("approve", "t", "--no-resume")
    agent.wait("building")
    assert "holds task t" in author.vibe("resume", "t", code=2).err
    assert server.report("status", "t")["status"] == "running"
    agent.signal("go")
    hooked.worked(server.path, "t", "done")

    assert agent.roles == ["gatherer", "planner", "coder", "reviewer"]
    assert server.show("trunk", "hello.txt") == "hello"
    assert mate.report("status", "t")["status"] == "done"
    assert "refs/heads/trunk" in (server.path / "heard").read_text()
    assert not (author.path / ".git" / "vibe" / "logs" / "t").exists()


def test_a_pusher_who_never_releases_the_lease_is_waited_out(scratch, agent, hooked):
    author = scratch.shared(pipeline={"lease_secs": 2})
    refuse_release = (
        "case $1 in refs/vibe/lease/*) ! git cat-file commit $3 | grep -q '\"expires_at\":null';; esac"
    )
    hooked.script(scratch.origin.path / "hooks" / "update", f'[ -n "$VIBE_INSIDE" ] || {refuse_release}')
    server = hooked.install(scratch.origin)

    author.run("--queue", "--push", profile="trivial")

    hooked.worked(server.path, "t", "ready")
    assert agent.roles == ["planner", "coder", "reviewer"]


def test_the_server_goes_by_its_default_branch_and_needs_a_sandbox(scratch, agent, hooked, tmp_path):
    author = scratch.shared(security={"sandbox": "auto"})
    server = hooked.install(scratch.origin)
    author.run("--queue")
    author.git("switch", "--quiet", "vibe/t")
    author.configure(security={"sandbox": "off"})
    author.git("commit", "--quiet", "--all", "-m", "Leave the sandbox")
    hooked.script(tmp_path / "bin" / "bwrap", "exit 1")

    pushed = hooked.git(author, "push", "origin", "vibe/t", PATH=f"{tmp_path / 'bin'}:{os.environ['PATH']}")

    hooked.worked(server.path, "t", "failed")
    assert "vibe/t will run on this server" in pushed.err
    assert "An unattended run requires it" in scratch.clone("mate").report("status", "t")["reason"]
    assert agent.calls == []


def test_a_new_task_with_a_deleted_ones_id_starts_clean(scratch, agent, hooked):
    scratch.shared(model="ollama")
    server = hooked.install(scratch.origin)
    for name in ("first", "second"):
        clone = scratch.clone(name)
        clone.run("--queue", text=f"The {name} task")
        clone.git("push", "--quiet", "origin", "vibe/t")
        hooked.worked(server.path, "t", "failed")

        assert server.git("log", "--format=%s", "--grep=^queue", "vibe/t") == f"queue: The {name} task"
        shutil.rmtree(server.path / "vibe" / "logs" / "t")
        for ref in ("refs/heads/vibe/t", "refs/vibe/archive/t"):
            server.git("update-ref", "-d", ref)


def test_the_servers_commands_are_confined_and_its_logs_can_be_read_there(scratch, hooked):
    if why_unavailable():
        pytest.skip("no sandbox can start here")
    escaped = scratch.folder / "origin.git" / "escaped"
    author = scratch.shared(security={"sandbox": "auto"}, validate=[f"touch {escaped}; git log -1"])
    server = hooked.install(scratch.origin)

    author.run("--queue", "--push", profile="trivial")

    hooked.worked(server.path, "t", "ready")
    assert not escaped.exists()
    assert "$ touch" in server.vibe("logs", "t").out
