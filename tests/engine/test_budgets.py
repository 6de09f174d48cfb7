"""Limits on tokens, cost and time, and pauses for a provider's sake."""

import pytest

from tests.support.scratch import plan

PRICES = {"script": {"input": 10_000, "output": 0}}  # a dollar a call


def test_tokens_add_up_across_invocations_and_the_run_waits_for_a_higher_limit(scratch, agent):
    agent.script(planner=plan("a", "b", parallel=False))
    repo = scratch.repo(pipeline={"max_tokens": 300})

    paused = repo.run(code=3)
    assert paused["status"] == "paused"
    assert paused["next"] == "vibe resume t --max-tokens 660"
    assert [subtask["status"] for subtask in paused["subtasks"]] == ["done", "pending"]
    repo.vibe("resume", "t", code=3)
    assert len(agent.calls) == 3

    report = repo.report("resume", "t", "--max-tokens", "660")
    assert report["status"] == "ready"
    assert report["usage"]["input_tokens"] == 500


def test_a_cost_cap_pauses_the_run(scratch, agent):
    repo = scratch.repo(prices=PRICES, pipeline={"max_cost_usd": 2})

    paused = repo.run(code=3)

    assert paused["usage"]["cost_usd"] == 2
    assert len(agent.calls) == 2
    assert repo.report("resume", "t", "--max-cost", "9")["usage"]["cost_usd"] == 4


def test_a_cost_cap_that_cannot_be_computed_is_refused(scratch, agent):
    error = scratch.repo(pipeline={"max_cost_usd": 2}).vibe("run", "Greet", code=2).err

    assert '[prices."script"]' in error
    assert agent.calls == []
    assert "drop max_cost_usd in .vibe/config.toml" in error


def test_a_refused_cost_cap_from_the_command_line_is_named_as_the_flag(scratch):
    assert "drop --max-cost" in scratch.repo().vibe("run", "Greet", "--max-cost", "2", code=2).err


def test_a_cost_cap_on_a_run_whose_cost_is_unknown_is_refused_and_can_go_on_with_a_token_limit(scratch):
    repo = scratch.repo(pipeline={"max_tokens": 1})
    repo.run(code=3)

    assert "drop --max-cost" in repo.vibe("resume", "t", "--max-cost", "2", code=2).err
    assert repo.report("resume", "t", "--max-tokens", "9999999")["status"] == "ready"


def test_active_time_has_a_limit_too(scratch, agent):
    agent.script(gatherer={"sh": "sleep 1"})
    repo = scratch.repo(pipeline={"max_duration_secs": 1})

    paused = repo.run(code=3)

    assert paused["pause"] == "max_duration_secs"
    assert "planner" not in agent.roles
    assert repo.report("resume", "t", "--max-duration", "600")["seconds"] > paused["seconds"] >= 1


def test_what_a_killed_process_spent_since_its_last_checkpoint_still_counts(scratch, agent):
    unfit = {"raw": '{"usage": {"input_tokens": 7000}}'}
    agent.script(planner=[unfit, {"signal": "asked again", "wait": "never"}, {}])
    repo = scratch.repo()
    running = repo.start("run", "Greet", "--id", "t", "--complexity", "trivial")
    agent.wait("asked again")
    running.kill()

    assert repo.report("resume", "t")["usage"]["input_tokens"] == 7300


def test_a_programs_usage_counts_in_any_letter_case_and_beside_a_null(scratch, agent):
    usage = '"Usage": {"Input_Tokens": 500, "output_tokens": null}'
    agent.script(planner={"raw": f'{{"subtasks": [{{"title": "a"}}], {usage}}}'})

    assert scratch.repo().run("--dry-run", profile="trivial")["usage"]["input_tokens"] == 500


def spending(**usage):
    return {"answer": {"subtasks": [{"title": "hello"}], "usage": usage}}


def follow(repo, paused, code=0):
    return repo.report(*paused["next"].split()[1:], code=code)


@pytest.mark.parametrize("pipeline", [{}, {"max_duration_secs": 3600}], ids=["no limit", "time alone"])
def test_a_task_pauses_at_ten_dollars_by_default(scratch, agent, pipeline):
    agent.script(planner=spending(input_tokens=1000))
    repo = scratch.repo(prices=PRICES, pipeline=pipeline)

    paused = repo.run(profile="trivial", code=3)

    assert "the default limit is $10.00" in paused["reason"]
    assert agent.roles == ["planner"]
    assert follow(repo, paused)["status"] == "ready"


def test_a_task_with_no_price_pauses_at_twenty_million_tokens_by_default(scratch, agent):
    agent.script(planner=spending(input_tokens=20_000_000))
    repo = scratch.repo()

    paused = repo.run(profile="trivial", code=3)

    assert "the default limit is 20,000,000" in paused["reason"]
    assert follow(repo, paused)["status"] == "ready"


def test_cheap_tokens_are_not_limited_by_default(scratch, agent):
    agent.script(planner=spending(input_tokens=30_000_000))
    repo = scratch.repo(prices={"script": {"input": 0.1, "output": 0.1}})

    assert repo.run(profile="trivial")["status"] == "ready"


def test_a_limit_on_tokens_replaces_the_default_cost(scratch, agent):
    agent.script(planner=spending(input_tokens=5000))
    repo = scratch.repo(prices=PRICES, pipeline={"max_tokens": 10_000})

    assert repo.run(profile="trivial")["usage"]["cost_usd"] > 50


def test_each_next_command_works_when_the_cost_becomes_unknown_after_the_default_pause(scratch, agent):
    agent.script(planner=spending(input_tokens=1000, cost_usd=11))
    agent.script(
        gatherer={"answer": {"summary": "Greet.", "acceptance": ["It does."], "usage": {"cost_usd": 0}}}
    )
    repo = scratch.repo()

    at_default = repo.run(code=3)
    at_unknown = follow(repo, at_default, code=3)

    assert "--max-cost" in at_default["next"]
    assert "--max-cost cannot be kept to" in at_unknown["reason"]
    assert follow(repo, at_unknown)["status"] == "ready"
