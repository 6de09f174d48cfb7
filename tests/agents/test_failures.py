"""Sorting a program's failures by what a person, or the engine, must do about them."""

from datetime import UTC, datetime

import pytest

from vibegit.agents.failures import Fault, Trouble


@pytest.mark.parametrize(
    ("status", "message", "trouble"),
    [
        (529, "Overloaded", Trouble.BUSY),
        (429, "You exceeded your current quota, please check your plan and billing details.", Trouble.BUSY),
        (None, "Connection failed: error sending request", Trouble.BUSY),
        (None, "We are currently experiencing high demand", Trouble.BUSY),
        (402, "Payment required", Trouble.UNPAID),
        (429, "enforced_spend_limit_reached", Trouble.UNPAID),
        (403, "Forbidden", Trouble.SET_UP),
        (400, "API key not valid. Please pass a valid API key.", Trouble.SET_UP),
        (None, "The 'x' model is not supported when using Codex with a ChatGPT account.", Trouble.SET_UP),
        (400, "prompt is too long: 429000 tokens", Trouble.FAILED),
        (None, "Codex ran out of room in the model's context window.", Trouble.FAILED),
        (None, "Segmentation fault", Trouble.FAILED),
    ],
)
def test_a_fault_is_sorted_by_its_status_and_its_words(status, message, trouble):
    assert Fault(message=message, status=status).trouble is trouble


@pytest.mark.parametrize(
    ("message", "wait_secs", "minutes"),
    [
        ("Slow down", None, 5),
        ("Please retry in 119.5s.", None, 2),
        ("Your quota will reset after 2h30m0s.", None, 150),
        ("Slow down", 600, 10),
        ("Slow down", -5, 0.5),
        ("Slow down", 1e30, 32 * 24 * 60),
    ],
)
def test_a_pause_lasts_as_long_as_was_asked_within_reason(message, wait_secs, minutes):
    now = datetime(2001, 1, 1, tzinfo=UTC)

    paused = Fault(message=message, status=429, wait_secs=wait_secs).as_error("It", "", now)

    assert (paused.until - now).total_seconds() == pytest.approx(minutes * 60, abs=10)
