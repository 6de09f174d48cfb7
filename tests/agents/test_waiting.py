"""The built-in agent and the passing of time."""

import re
import signal
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.agents.test_whole_runs import configured
from tests.support.model_server import Failure, ModelServer, use
from vibegit import Vibe
from vibegit.clock import Clock
from vibegit.process.sandbox import why_unavailable

DEADLINE_SECS = 6


def test_an_answer_that_came_while_vibe_was_stopped_is_no_timeout(scratch):
    asked, stopped = threading.Event(), threading.Event()

    def model(request):
        asked.set()
        stopped.wait(60)
        return {"subtasks": [{"title": "Greet"}]}

    with ModelServer(model) as server:
        provider = {"kind": "openai", "base_url": server.url, "timeout_secs": DEADLINE_SECS}
        repo = scratch.repo(model="local/model", providers={"local": provider})
        running = repo.start("run", "Greet", "--complexity", "trivial", "--dry-run")
        assert asked.wait(60)
        running.signal(signal.SIGSTOP)
        stopped.set()
        time.sleep(DEADLINE_SECS)
        running.signal(signal.SIGCONT)

        assert running.wait().code == 0
    assert len(server.requests) == 1


def test_the_time_to_resume_after_an_outage_goes_by_the_injected_clock(scratch, monkeypatch):
    then = datetime(2001, 2, 3, tzinfo=UTC)

    class Stopped(Clock):
        def now(self):
            return then

    monkeypatch.setenv("LOCAL_KEY", "made-up-key-0123")
    with ModelServer(lambda request: Failure(429, headers={"retry-after": "3600"})) as server:
        report = Vibe(configured(scratch, server).path, clock=Stopped()).run("Greet")

    assert report.resume_at == then + timedelta(hours=1)


def test_a_fallback_is_priced_and_reported_as_the_model_that_it_is(scratch):
    events = []
    with ModelServer(lambda _: Failure(402)) as broke, ModelServer(lambda _: {"question": "Who?"}) as spare:
        repo = scratch.repo(
            model="first/a",
            pipeline={"fallback_model": "spare/b"},
            providers={
                "first": {"kind": "anthropic", "base_url": broke.url},
                "spare": {"kind": "openai", "base_url": spare.url},
            },
            prices={"first/a": {"input": 900, "output": 900}, "spare/b": {"input": 2, "output": 2}},
        )
        vibe = Vibe(repo.path)
        vibe.subscribe(events.append)
        report = vibe.run("Greet")

    used = {event.model: event.usage.tokens for event in events if event.kind == "agent_usage"}
    assert used == {"first/a": 0, "spare/b": report.usage.tokens}
    assert report.usage.cost_usd == pytest.approx(report.usage.tokens * 2 / 1_000_000)
    assert report.usage.tokens > 0


@pytest.mark.slow
def test_no_fallback_stands_in_for_the_second_opinion(scratch):
    def works(request):
        turns = {
            "gatherer": [{"summary": "Greet.", "acceptance": ["It greets."]}],
            "planner": [{"subtasks": [{"title": "Greet"}]}],
            "coder": [use("write", path="greet.txt", content="Hello\n"), {"status": "done"}],
            "reviewer": [{"verdict": "approved"}],
        }
        return turns[request.role][request.step - 1]

    with ModelServer(works) as main, ModelServer(lambda _: Failure(402)) as broke:
        repo = scratch.repo(
            model="main/a",
            pipeline={"second_opinion": "broke/b", "fallback_model": "main/spare"},
            providers={
                "main": {"kind": "openai", "base_url": main.url},
                "broke": {"kind": "openai", "base_url": broke.url},
            },
        )
        report = repo.run(code=None)

    assert report["status"] == "paused"
    assert "broke/b is out of credit" in report["reason"]
    assert {request.body["model"] for request in main.requests} == {"a"}


@pytest.mark.slow
@pytest.mark.skipif(bool(why_unavailable()), reason="needs the sandbox")
def test_long_output_is_readable_in_the_sandbox_and_is_not_left_by_a_kill(scratch):
    reached, killed = threading.Event(), threading.Event()

    def model(request):
        if request.role == "planner":
            return {"subtasks": [{"title": "Count"}]}
        if request.turn == 1:
            return use("shell", command="seq 9000")
        if request.turn == 2:
            return use("shell", command='grep -x 4500 "$VIBE_OUTPUT"/*; touch "$VIBE_OUTPUT/a"')
        reached.set()
        killed.wait(60)
        return {"status": "done"}

    with ModelServer(model) as server:
        provider = {"kind": "openai", "base_url": server.url}
        repo = scratch.repo(model="local/m", providers={"local": provider}, security={"sandbox": "required"})
        running = repo.start("run", "Count", "--complexity", "trivial")
        assert reached.wait(60)
        running.kill()
        killed.set()

    whole = Path(re.findall(r"whole output is in (\S+)", server.requests[-2].last)[0])
    assert re.match("4500\n.*(Read-only|not permitted)", server.requests[-1].last)
    assert whole.exists()
    repo.vibe("clean")
    assert not whole.parent.exists()
