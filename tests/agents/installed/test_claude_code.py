"""What is particular to Claude Code."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.installed_programs import READING
from vibegit.agents.call import Image, Tool
from vibegit.errors import AgentError, Paused, ProviderRefused


@pytest.fixture
def kind():
    return "claude-code"


def test_a_read_only_role_is_offered_no_tool_that_writes(replay):
    call = replay()

    call(tools=READING | {Tool.SHELL})

    arguments = call.seen["arguments"]
    assert arguments[arguments.index("--tools") + 1] == "Glob,Grep,Read"


def test_images_go_in_the_message_and_the_text_is_taken_as_it_is(replay):
    call = replay()

    call(images=(Image(media_type="image/png", data=b"png"),))

    message = json.loads(call.seen["stdin"])
    assert message["client_composed"]
    assert message["message"]["content"][1]["source"]["data"] == "cG5n"


def test_its_own_cost_counts_where_vibe_has_no_price(replay):
    call = replay()

    call(name="")

    assert call.spent.cost_usd == 0.000808


def test_a_model_with_a_known_price_is_left_to_the_engine_to_price(replay):
    call = replay()

    call(name="claude-sonnet-4-6", priced=True)

    assert [usage.cost_usd for usage in call.spends] == [None, None]


def test_a_call_cut_short_keeps_its_tokens_and_has_an_unknown_cost(replay):
    call = replay().edit(lambda entries: [*entries[:4], {"exit": 137}])

    with pytest.raises(AgentError, match="137"):
        call(name="")

    assert call.spent.input_tokens == 100
    assert call.spent.cost_usd is None


def test_a_wrong_key_is_not_retried_for_minutes(replay):
    def two_retries_and_no_end(entries):
        [retry] = [entry["stdout"] for entry in entries if "api_retry" in str(entry)]
        return [{"stdout": retry}, {"stdout": retry | {"attempt": 2}}]

    with pytest.raises(ProviderRefused, match="401"):
        replay("401").edit(two_retries_and_no_end)()


def test_a_plans_limit_pauses_until_it_resets(replay):
    limit = {"status": "rejected", "resetsAt": int(time.time()) + 7200}
    event = {"stdout": {"type": "rate_limit_event", "rate_limit_info": limit}}

    with pytest.raises(Paused) as paused:
        replay("429").edit(lambda entries: [event, *entries])()

    assert abs(paused.value.until - datetime.fromtimestamp(limit["resetsAt"], UTC)) < timedelta(minutes=1)
