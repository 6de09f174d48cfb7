"""The tokens and the cost of an ACP agent, where it reports them and where it does not."""

import pytest

from vibegit.agents.call import Model
from vibegit.agents.prices import price_of
from vibegit.config import Price, Provider
from vibegit.errors import Paused
from vibegit.usage import Usage

DONE, TOOL = ["say", "Done."], ["tool", "read", "true"]
COUNTS = {"totalTokens": 160, "inputTokens": 140, "cachedReadTokens": 40, "outputTokens": 20}
SPENT = Usage(input_tokens=100, cache_read_tokens=40, output_tokens=20, cost_usd=None)


def context(used, **more):
    return ["update", "usage_update", {"used": used, "size": 1000, **more}]


def test_a_cost_is_a_total_for_the_session_and_the_user_is_told_once_of_the_missing_tokens(agent):
    call = agent([["cost", 0.25], ["cost", 0.5], DONE], [["cost", 0.75], DONE])

    with call.converse() as conversation:
        conversation.ask("Do it.")
        conversation.ask("Correct it.")

    assert [usage.cost_usd for usage in call.spends] == [0.25, 0.25, 0.25]
    assert str(call.spent) == "tokens unknown, $0.75"
    assert len(call.warnings) == 1
    assert "--max-cost or --max-duration" in call.warnings[0]


@pytest.mark.parametrize("step", [context(50), ["cost", 0], ["cost", -1], ["cost", 3, "credits"]])
def test_without_a_cost_in_dollars_it_is_unknown_and_the_user_is_told(agent, step):
    call = agent([step, DONE])

    call()

    assert call.spent == Usage(cost_usd=None)
    assert "limited by time" in call.warnings[0]


def test_tokens_that_come_in_three_ways_count_once(agent):
    steps = [["update", "token_usage", {"usage": COUNTS}], context(50, cumulativeUsage=COUNTS), DONE]
    call = agent(steps, usage=COUNTS)

    call()

    assert call.spent == SPENT
    assert call.warnings == []


@pytest.mark.parametrize(
    "counts",
    [
        COUNTS | {"inputTokens": 100, "thoughtTokens": 5},
        COUNTS | {"inputTokens": 100, "outputTokens": 15, "thoughtTokens": 5},
    ],
)
def test_agents_that_split_their_tokens_differently_spend_the_same(agent, counts):
    call = agent([DONE], usage=counts)

    call()

    assert call.spent == SPENT


@pytest.mark.parametrize(("steps", "tokens"), [([context(80)], 160), ([context(140)], 0), ([], 0)])
def test_the_answers_tokens_count_only_if_they_are_more_than_one_requests(agent, steps, tokens):
    call = agent([TOOL, *steps, DONE], usage=COUNTS)

    call()

    assert call.spent.tokens == tokens


def test_a_configured_price_and_a_stated_cost_are_never_added(agent):
    tokens_first = agent([["update", "token_usage", {"usage": COUNTS}], ["cost", 2], DONE])
    cost_first = agent([["cost", 2], DONE], usage=COUNTS)

    tokens_first(priced=True)
    cost_first(priced=True)

    assert tokens_first.spends == [SPENT]
    assert cost_first.spent == SPENT.but(cost_usd=2)


@pytest.mark.parametrize(("dollars", "cost"), [(1, None), (0, 0)])
def test_a_price_does_not_make_unreported_tokens_free(dollars, cost):
    model = Model(provider_name="mine", provider=Provider(kind="acp", command=["a"]), name="")

    assert price_of(model, {"mine": Price(input=dollars, output=dollars)})(Usage(cost_usd=None)) == cost


def test_a_budget_stops_the_agent_after_a_tool(agent, worktree):
    call = agent([["cost", 5], TOOL, ["tool", "edit", "touch late"], ["stop", "cancelled"]])

    def permit():
        if call.spent.cost_usd:
            raise Paused("Spent.")

    with pytest.raises(Paused, match="Spent"):
        call(permit=permit)

    assert not (worktree / "late").exists()
