"""The cause of a failure, from its status and its text."""

import pytest

from vibegit.agents.failures import Cause, Failure
from vibegit.agents.installed.program import pause_for


@pytest.mark.parametrize(
    ("status", "message", "cause"),
    [
        (529, "Overloaded", Cause.TEMPORARY),
        (
            429,
            "You exceeded your current quota, please check your plan and billing details.",
            Cause.TEMPORARY,
        ),
        (None, "Connection failed: error sending request", Cause.TEMPORARY),
        (None, "We are currently experiencing high demand", Cause.TEMPORARY),
        (402, "Payment required", Cause.NO_CREDIT),
        (429, "enforced_spend_limit_reached", Cause.NO_CREDIT),
        (403, "Forbidden", Cause.SETUP),
        (400, "API key not valid. Please pass a valid API key.", Cause.SETUP),
        (None, "The 'x' model is not supported when using Codex with a ChatGPT account.", Cause.SETUP),
        (400, "prompt is too long: 429000 tokens", Cause.PROMPT_TOO_LONG),
        (None, "Codex ran out of room in the model's context window.", Cause.PROMPT_TOO_LONG),
        (None, "Segmentation fault", Cause.UNKNOWN),
        (400, "You have reached your specified workspace API usage limits.", Cause.NO_CREDIT),
        (429, "Request too large for this model on tokens per min", Cause.PROMPT_TOO_LONG),
        (429, "Too many input tokens per minute for this context window", Cause.TEMPORARY),
        (504, "The request took too long", Cause.TEMPORARY),
        (400, "The tool's name is too long", Cause.UNKNOWN),
        (None, "ContextOverflowError: connection failed", Cause.UNKNOWN),
        (400, "max_tokens is too large: 32000", Cause.OUTPUT_CAP_TOO_HIGH),
    ],
)
def test_the_cause_follows_from_the_status_and_the_message(status, message, cause):
    assert Failure(message=message, status=status).cause is cause


@pytest.mark.parametrize(
    ("status", "retry", "cause"),
    [(400, True, Cause.TEMPORARY), (500, False, Cause.SETUP), (429, False, Cause.NO_CREDIT)],
)
def test_a_server_that_says_whether_to_retry_overrules_its_status(status, retry, cause):
    assert Failure("No", status, retry=retry).cause is cause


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
    pause = pause_for(Failure(message, 429, wait_secs=wait_secs))

    assert pause.total_seconds() == pytest.approx(minutes * 60, abs=10)
