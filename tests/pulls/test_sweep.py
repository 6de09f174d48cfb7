"""The schedule requeues what failed, and knows when to stop."""

import pytest

from tests.support.github.jobs import SWEEP

pytestmark = pytest.mark.slow


def test_a_failed_task_is_requeued_twice_and_then_blocked_with_one_notice(jobs, agent):
    agent.script(gatherer={"exit": 1})
    labelled = jobs.configure(pipeline={"max_phase_retries": 0}).label("Rename hello")
    jobs.run(labelled, code=1)
    jobs.run(labelled)  # an event is no sweep
    assert agent.roles == ["gatherer"]

    for code in (1, 1, 0, 0):
        jobs.run(SWEEP, code=code)

    assert jobs.status() == "blocked"
    assert agent.roles == ["gatherer"] * 3
    (notice,) = jobs.said(1, "notice")
    assert "requeued 2 times" in notice


def test_a_failed_task_whose_issue_is_closed_is_left_alone(jobs, github, agent):
    agent.script(gatherer={"exit": 1})
    jobs.configure(pipeline={"max_phase_retries": 0}).run(jobs.label("Rename hello"), code=1)
    github.maintainer.close(1)

    jobs.run(SWEEP)

    assert jobs.status() == "failed"
    assert agent.roles == ["gatherer"]


def test_what_was_said_to_a_cancelled_task_is_found_though_its_event_is_lost(jobs, github, agent):
    agent.script(gatherer={"exit": 1})
    jobs.configure(pipeline={"max_phase_retries": 0}).run(jobs.label("Rename hello"), code=1)
    jobs.run(github.writer.unlabel(1, "vibe"))
    github.writer.comment(1, "/vibe requeue Be brief\n/vibe restart spec Be kind")

    jobs.run(SWEEP, code=1)

    assert all(note in agent.prompts("gatherer")[1] for note in ("Be brief", "Be kind"))
