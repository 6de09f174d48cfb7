"""Going on with an ACP agent's own session after a stop."""

import json
import shutil

import pytest

from vibegit.errors import Paused

LOADS = {"agentCapabilities": {"loadSession": True}}
RESUMES = {"agentCapabilities": {"loadSession": True, "sessionCapabilities": {"resume": {}}}}
STOPPED = [["tool", "read", "true"], ["cost", 1], ["fail", {"code": 429, "message": "Later"}]]
WHOLE = ["You are the coder.\n\nDo the task."]


def stopped(call, folder, **fields):
    with pytest.raises(Paused):
        call(session_folder=folder, **fields)


@pytest.mark.parametrize(("hello", "method"), [(LOADS, "session/load"), (RESUMES, "session/resume")])
def test_it_goes_on_with_only_what_is_new_and_pays_for_nothing_twice(confined, session_folder, hello, method):
    call = confined(STOPPED, [["cost", 1.5], ["report"]], hello=hello)
    stopped(call, session_folder)

    answer = json.loads(call("Do the task.\n\nUse British spelling.", session_folder=session_folder))

    assert answer["seen"][1][0] == method
    assert answer["prompts"] == [*WHOLE, "Use British spelling."]
    assert call.spent.cost_usd == 1.5


def test_an_agent_that_cannot_resume_starts_afresh(agent, session_folder):
    stopped(agent(STOPPED), session_folder)

    assert json.loads(agent([["report"]])(session_folder=session_folder))["prompts"] == WHOLE


def test_a_session_that_the_agent_has_lost_starts_afresh(agent, session_folder, home):
    stopped(agent(STOPPED, hello=LOADS), session_folder)
    shutil.rmtree(home / ".scripted")
    call = agent([["report"]], hello=LOADS)

    assert json.loads(call(session_folder=session_folder))["prompts"] == WHOLE
    assert "No such session" in call.log


def test_with_no_sandbox_a_session_is_not_taken_to_another_worktree(agent, session_folder, worktree):
    stopped(agent(STOPPED, hello=LOADS), session_folder)
    call = agent([["report"]], hello=LOADS)
    call.worktree = worktree.rename(worktree.with_name("other"))

    assert json.loads(call(session_folder=session_folder))["prompts"] == WHOLE


def test_in_the_sandbox_the_old_worktrees_path_leads_to_the_new_one(confined, session_folder, worktree):
    stopped(confined(STOPPED, hello=LOADS), session_folder)
    call = confined([], [["tool", "edit", "touch ../worktree/new"], ["report"]], hello=LOADS)
    call.worktree = worktree.rename(worktree.with_name("other"))

    prompts = json.loads(call(session_folder=session_folder))["prompts"]

    assert "The working directory is now" in prompts[1]
    assert (call.worktree / "new").exists()
    assert not worktree.exists()


@pytest.mark.parametrize(("totals", "spent"), [([300, 700], 1700), ([1300, 1700], 1700)])
def test_tokens_count_whether_or_not_a_resumed_agent_starts_its_total_anew(
    agent, session_folder, totals, spent
):
    def total(tokens):
        counts = {"totalTokens": tokens, "inputTokens": tokens, "outputTokens": 0}
        return ["update", "usage_update", {"used": 10, "size": 100, "cumulativeUsage": counts}]

    call = agent([total(1000), *STOPPED], [*map(total, totals), ["say", "Done."]], hello=LOADS)
    stopped(call, session_folder)

    assert call(session_folder=session_folder) == "Done."
    assert call.spent.tokens == spent
