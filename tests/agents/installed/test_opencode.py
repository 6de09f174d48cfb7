"""What is particular to OpenCode."""

import json

import pytest

from tests.support.installed_programs import READING
from vibegit.agents.call import Tool
from vibegit.errors import Paused, ProviderRefused


@pytest.fixture
def kind():
    return "opencode"


def test_a_read_only_role_is_denied_all_but_reading(replay):
    call = replay()

    call(tools=READING | {Tool.SHELL})

    [agent] = json.loads(call.seen["env"]["OPENCODE_CONFIG_CONTENT"])["agent"].values()
    first, *rest = agent["permission"].items()
    assert first == ("*", "deny")
    assert rest == [(name, "allow") for name in ("glob", "grep", "list", "read")]


def test_a_model_with_no_vendor_is_refused_before_it_starts(replay):
    with pytest.raises(ProviderRefused, match="opencode/VENDOR/MODEL"):
        replay()(name="sonnet")


def test_its_cost_of_zero_means_that_it_knows_no_price(replay):
    call = replay()
    call()
    assert call.spent.cost_usd is None


def test_the_cost_that_it_reports_is_counted(replay):
    call = replay().edit(lambda entries: json.loads(json.dumps(entries).replace('"cost": 0', '"cost": 0.25')))
    call()
    assert call.spent.cost_usd == 0.5


def test_a_deadline_that_passes_while_it_waits_to_retry_is_a_pause(replay):
    call = replay("429", timeout_secs=1.5).edit(
        lambda entries: [entry for entry in entries if "stderr" in entry][:1]
    )

    with pytest.raises(Paused, match="Not now"):
        call()
