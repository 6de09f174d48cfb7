"""A process dies just after the remote has answered, and its successor in the same clone goes on at once."""

import shlex
import signal

import pytest


def resume_until_exchange(scratch, repo, fatal):
    """Kills `vibe resume` when the remote has served its fetch or push number `fatal`."""
    scratch.origin.write(
        {
            "serve": f"""
                git "$@"
                cd {shlex.quote(str(scratch.origin.path))}
                echo >>exchanges
                [ "$(wc -l <exchanges)" -eq {fatal} ] || exit 0
                until [ -s pid ]; do sleep 0.01; done
                kill -9 "$(cat pid)"
            """
        }
    )
    for service in ("upload-pack", "receive-pack"):
        command = shlex.join(["sh", str(scratch.origin.path / "serve"), service])
        repo.git("config", f"remote.origin.{service.replace('-', '')}", command)
    doomed = repo.start("resume", "t")
    scratch.origin.write({"pid": str(doomed.process.pid)})
    assert doomed.wait().code == -signal.SIGKILL


@pytest.mark.parametrize("exchange", range(1, 6))
def test_the_successor_knows_its_clones_lease_and_all_that_was_spent(scratch, agent, exchange):
    agent.script(planner=[{"answer": {"phases": "none"}}, {"signal": "planning", "wait": "never"}, {}])
    repo = scratch.shared()
    first = repo.start("run", "Greet", "--id", "t", "--push", "--complexity", "trivial")
    agent.wait("planning")
    first.kill()
    spent = repo.report("status", "t")["usage"]["input_tokens"]

    resume_until_exchange(scratch, repo, exchange)

    status = repo.report("status", "t")
    assert status["status"] == "interrupted"
    assert status["usage"]["input_tokens"] == 100
    assert spent == 100
    report = repo.report("resume", "t")
    assert report["status"] == "ready"
    assert report["usage"]["input_tokens"] == 400
