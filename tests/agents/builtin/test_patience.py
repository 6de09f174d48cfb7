"""Waiting out an outage, quotas that no wait cures, and the fallback model."""

import pytest

from tests.support.model_server import FORMATS, Failure, Reply, use
from vibegit.clock import Clock
from vibegit.errors import Paused, ProviderRefused

OVERLOADED = Failure(529, "Overloaded", "overloaded_error")
NO_CREDIT = Failure(402)


class Skipping(Clock):
    """Its time passes only in `sleep`, which returns at once."""

    seconds = 0.0

    def monotonic(self):
        return self.seconds

    def sleep(self, seconds, unless):
        self.seconds += seconds


def gemini(limit, quota):
    message = (
        f"Quota exceeded for metric: generativelanguage.googleapis.com/requests, limit: {limit}, model: m"
    )
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "9s"}]
    return Failure(429, body=[{"error": {"code": 429, "message": message, "details": details}}])


def test_minutes_of_overload_are_waited_out_visibly_and_lose_no_turn(rig):
    clock = Skipping()

    def model(request):
        if request.turn == 1:
            return use("search")
        return OVERLOADED if clock.seconds < 480 else "Done."

    assert rig.serve(model).ask(clock=clock) == "Done."
    assert rig.requests[1].body == rig.requests[-1].body
    assert "Overloaded. The coder tries again in 1 s (for up to 10 min more)." in rig.told[0]
    assert len(rig.told) == len(rig.requests) - 2


@pytest.mark.parametrize("failure", [OVERLOADED, Failure(429, headers={"retry-after": "0"})])
def test_the_run_pauses_after_ten_minutes_and_few_requests(rig, failure):
    clock = Skipping()
    with pytest.raises(Paused) as paused:
        rig.serve(failure).ask(clock=clock)
    assert 540 <= clock.seconds <= 600
    assert len(rig.requests) < 22
    assert paused.value.until


@pytest.mark.parametrize("retries", [0, 4, 20])
def test_max_retries_is_a_count_however_long_that_takes(rig, retries):
    with pytest.raises(Paused):
        rig.serve(OVERLOADED).ask(provider={"max_retries": retries})
    assert len(rig.requests) == retries + 1


def test_a_reply_that_keeps_breaking_off_is_not_paid_for_ten_minutes(rig):
    with pytest.raises(Paused):
        rig.serve(Reply("word " * 50, breaks="close")).ask()
    assert len(rig.requests) == 5


def test_the_runs_time_limit_ends_a_long_wait(rig):
    clock = Skipping()

    def permit():
        if clock.seconds > 100:
            raise Paused("Out of time.")

    with pytest.raises(Paused, match="Out of time"):
        rig.serve(Failure(429, headers={"retry-after": "500"})).ask(clock=clock, permit=permit)
    assert clock.seconds == 120


@pytest.mark.parametrize(
    ("failure", "reason", "resumes"),
    [
        (gemini(0, "GenerateRequestsPerDayPerProjectPerModel-FreeTier"), "out of credit or quota", False),
        (gemini(250, "GenerateRequestsPerDayPerProjectPerModel"), "quota for the day", True),
        (Failure(429, "Rate limit exceeded: free-models-per-day."), "quota for the day", True),
    ],
)
def test_a_quota_that_minutes_do_not_cure_pauses_at_once(rig, failure, reason, resumes):
    with pytest.raises(Paused, match=reason) as paused:
        rig.serve(failure).ask()
    assert bool(paused.value.until) == resumes
    assert len(rig.requests) == 1


@pytest.mark.parametrize(
    "failure",
    [
        gemini(10, "GenerateRequestsPerMinutePerProjectPerModel"),
        Failure(429, "Rate limit reached on tokens per day (TPD)", headers={"retry-after": "9"}),
    ],
)
def test_a_quota_that_passes_is_waited_for(rig, failure):
    assert rig.serve(failure, "Done.").ask() == "Done."
    assert rig.cancel_token.waits == [9]


def spare(rig, *replies, kind="openai", **fields):
    return rig.serve(*replies).call("spare/other", {"kind": kind}, **fields), rig.server


@pytest.mark.parametrize("other_kind", FORMATS)
def test_the_fallback_goes_on_from_the_turns_so_far(rig, other_kind):
    spent = []
    fallback, other = spare(rig, use("read", path="tally"), "Done.", kind=other_kind, spend=spent.append)
    first = Reply("Counting.", (use("shell", command="echo one >> tally; expr 6 '*' 7"),), thinking="Hm.")

    assert rig.serve(first, OVERLOADED).ask(fallback=fallback) == "Done."

    assert other.requests[0].prompt.startswith("Do the job.")
    assert "<result>\n42\n[exit code 0]" in other.requests[0].prompt
    assert other.requests[1].last == "1\tone"
    assert [bool(usage.tokens) for usage in rig.spent] == [True] + [False] * 5
    assert len(spent) == 2
    assert rig.told[-1].endswith("The coder goes on with spare/other.")


@pytest.mark.parametrize("failure", [NO_CREDIT, Failure(401)])
def test_if_the_fallback_fails_too_the_first_model_is_waited_for(rig, failure):
    fallback, _ = spare(rig, use("write", path="b", content=""), failure)
    rig.serve(use("write", path="a", content=""), *[OVERLOADED] * 12, "Done.")

    assert rig.ask(fallback=fallback) == "Done."
    assert rig.requests[-1].prompt.count("Created a.") == 1
    assert rig.requests[-1].prompt.count("Created b.") == 1


def test_the_fallback_hides_neither_a_wrong_key_nor_a_budget(rig):
    def permit():
        raise Paused("Over budget.")

    fallback, other = spare(rig, "Done.")
    with pytest.raises(ProviderRefused):
        rig.serve(Failure(401)).ask(fallback=fallback)
    with pytest.raises(Paused, match="Over budget"):
        rig.ask(fallback=fallback, permit=permit)
    assert other.requests == []
