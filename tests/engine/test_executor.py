"""Retries, usage and saved answers, which every agent call gets from the executor."""

import pytest

FAILS = {"sh": "echo out of memory >&2", "exit": 9}
PANEL = """
    [[steps]]
    name = "qa"
    roles = ["reviewer", "challenger"]
    on.changes_requested = "blocked"
    on.blocked = "blocked"
"""


def events(repo, kind):
    return [event for event in repo.events() if event["kind"] == kind]


@pytest.fixture
def panel(scratch):
    repo = scratch.repo(pipeline={"flow": "panel", "max_phase_retries": 2})
    repo.write({".vibe/flows/panel.toml": PANEL})
    return repo


def test_each_retry_of_a_panels_reviewer_is_an_event(panel, agent):
    agent.script(challenger=[FAILS, FAILS, {"answer": {"verdict": "approved"}}])

    panel.run()

    retries = events(panel, "retry")
    assert [event["role"] for event in retries] == ["challenger", "challenger"]
    assert "out of memory" in retries[0]["message"]
    assert len(events(panel, "agent_usage")) == len(agent.calls) == 4


def test_a_reviewer_that_is_tried_again_is_told_why(panel, agent):
    agent.script(challenger=[FAILS, {"answer": {"verdict": "approved"}}])

    panel.run()

    first, second = agent.prompts("challenger")
    assert "out of memory" not in first
    assert "out of memory" in second


def test_when_one_reviewer_runs_out_of_retries_the_others_answer_is_not_paid_for_again(panel, agent):
    agent.script(challenger=[FAILS, FAILS, FAILS, {"answer": {"verdict": "approved"}}])
    assert panel.run(code=1)["status"] == "failed"

    panel.report("resume", "t")

    assert agent.roles.count("challenger") == 4
    assert agent.roles.count("reviewer") == 1


def test_an_inconclusive_answer_is_not_retried(panel, agent):
    agent.script(challenger={"raw": "Looks fine."})

    panel.run(code=1)

    assert events(panel, "retry") == []
