"""The built-in agent and the passing of time."""

import signal
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.agents.test_whole_runs import configured
from tests.support.model_server import Failure, ModelServer
from vibegit import Vibe
from vibegit.clock import Clock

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
