"""Failed requests: waiting, pausing, and refusing with a remedy."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from tests.support.model_server import Failure, Raw, Reply, Silence, use
from vibegit.agents.builtin import limits
from vibegit.errors import AgentError, Cancelled, Paused, ProviderRefused
from vibegit.usage import Usage

OVERLOADED = Failure(529, "Overloaded", "overloaded_error")
KEY = "made-up-key-8f3a1c9e77"


def limited(**headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Failure(429, "Slow down", "rate_limit_error", headers=headers)


def minutes_until(paused):
    return round((paused.value.until - datetime.now(UTC)).total_seconds() / 60)


def test_an_outage_and_then_a_rate_limit_are_waited_out(rig, kind):
    assert rig.serve(OVERLOADED, limited(retry_after="7"), "Done.").ask() == "Done."
    assert 0.75 <= rig.cancel_token.waits[0] <= 1
    assert rig.cancel_token.waits[1:] == [7]
    assert rig.spent[:2] == [Usage(), Usage()]
    assert rig.requests[0].body == rig.requests[2].body


def test_an_outage_that_lasts_pauses_the_run(rig, kind):
    with pytest.raises(Paused, match=r"unavailable at http://127.*Overloaded") as paused:
        rig.serve(OVERLOADED).ask(provider={"max_retries": 3})
    assert len(rig.requests) == 4
    assert rig.cancel_token.waits[0] < rig.cancel_token.waits[1] < rig.cancel_token.waits[2]
    assert minutes_until(paused) == 5


@pytest.mark.parametrize(
    "failure",
    [
        *map(Failure, (408, 409, 429, 500, 503)),
        Failure(502, body="<html>Bad gateway</html>"),
        Failure(400, headers={"x-should-retry": "true"}),
        Failure(200, body={"error": {"code": 502, "message": "Provider returned error"}}),
        Failure(429, "Too many input tokens per minute for this context window"),
        limited(retry_after="soon"),
        Raw(["{not json"]),
        Raw([]),
    ],
)
def test_a_temporary_failure_is_retried(rig, failure):
    assert rig.serve(failure, "Done.").ask() == "Done."
    assert len(rig.cancel_token.waits) == 1


@pytest.mark.parametrize(
    ("failure", "seconds"),
    [
        (limited(retry_after_ms="1500", retry_after="9"), 1.5),
        (limited(retry_after="-3"), 0),
        (
            Failure(
                429, body=[{"error": {"code": 429, "message": "quota", "details": [{"retryDelay": "31s"}]}}]
            ),
            31,
        ),
    ],
)
def test_the_wait_is_the_one_that_the_server_names(rig, failure, seconds):
    rig.serve(failure, "Done.").ask()
    assert rig.cancel_token.waits == [seconds]


@pytest.mark.parametrize("as_date", [False, True])
def test_a_long_wait_pauses_at_once_until_then(rig, as_date):
    when = format_datetime(datetime.now(UTC) + timedelta(hours=1)) if as_date else "3600"
    with pytest.raises(Paused, match="rate limited") as paused:
        rig.serve(limited(retry_after=when)).ask()
    assert minutes_until(paused) == 60
    assert rig.cancel_token.waits == []


def test_a_wait_past_the_deadline_pauses_and_does_not_fail(rig):
    with pytest.raises(Paused):
        rig.serve(limited(retry_after="50")).ask(provider={"timeout_secs": 40})


def test_a_server_that_is_not_there_is_an_outage(rig):
    with socket.socket() as closed, pytest.raises(Paused, match="connection failed"):
        closed.bind(("127.0.0.1", 0))
        rig.ask(provider={"base_url": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"})
    assert len(rig.cancel_token.waits) == 4


@pytest.mark.parametrize("breaks", ["close", "reset", OVERLOADED], ids=["close", "reset", "error"])
def test_a_stream_that_breaks_is_paid_for_discarded_and_retried(rig, kind, breaks):
    half = Reply("word " * 400, (use("write", path="a", content="b"),), breaks=breaks)
    assert rig.serve(half, "Done.").ask() == "Done."
    assert not list(rig.worktree.iterdir())
    assert rig.requests[0].body == rig.requests[1].body
    broken, billed = rig.spent[0], rig.server.counts[0]
    assert broken.output_tokens == pytest.approx(billed.output, rel=0.2)
    assert broken.tokens == pytest.approx(billed.prompt + billed.output, rel=0.2)


@pytest.mark.parametrize(
    ("rig_kind", "failure"),
    [
        ("anthropic", Failure(429, type="rate_limit_error", code="enforced_spend_limit_reached")),
        ("anthropic", Failure(429, type="rate_limit_error", code="contract_spend_limit_reached")),
        ("anthropic", Failure(402, type="billing_error")),
        ("anthropic", Failure(400, "Your credit balance is too low to access the API.")),
        ("anthropic", Failure(400, "You have reached your specified workspace API usage limits.")),
        ("openai", Failure(429, type="insufficient_quota")),
        ("openai", Failure(429, code="credit_balance_exhausted")),
        ("openai", Failure(429, code="project_spend_limit_exceeded")),
        ("openai", Failure(429, code="billing_not_active")),
        ("openai", Failure(429, code="organization_usage_limit_exceeded")),
        ("openai", Failure(200, body={"error": {"code": 402, "message": "Add credits"}})),
        ("openai", Raw([{"error": {"code": 402, "message": "More credits, or fewer max_tokens"}}])),
        ("openai-responses", Reply(breaks=Failure(200, code="insufficient_quota"))),
        ("openai-responses", Raw([{"type": "error", "code": "insufficient_quota", "message": "No"}])),
    ],
)
def test_an_empty_account_pauses_with_no_time_to_resume(rig, rig_kind, failure):
    rig.kind = rig_kind
    with pytest.raises(Paused, match="out of credit") as paused:
        rig.serve(failure).ask()
    assert paused.value.until is None
    assert len(rig.requests) == 1


@pytest.mark.parametrize(
    ("failure", "remedy"),
    [
        (Failure(400, "messages: bad"), "model's name"),
        (Failure(401), "api_key_env"),
        (Failure(403), "api_key_env"),
        (Failure(404, "model: no such thing"), "model's name"),
        (Failure(308, headers={"location": "/elsewhere"}), "base_url"),
        (Failure(200, body="<html>Welcome</html>"), "base_url"),
        (Failure(500, headers={"x-should-retry": "false"}), "base_url"),
    ],
)
def test_a_wrong_set_up_is_not_retried_and_comes_with_its_remedy(rig, failure, remedy):
    with pytest.raises(ProviderRefused) as refused:
        rig.serve(failure).ask()
    assert remedy in refused.value.remedy
    assert len(rig.requests) == 1


def test_the_key_comes_from_its_variable(rig, kind, monkeypatch):
    monkeypatch.setenv("LOCAL_KEY", f"{KEY}\n")
    assert rig.serve("Done.", key=KEY).ask(provider={"api_key_env": "LOCAL_KEY"}) == "Done."


@pytest.mark.parametrize(
    ("key", "remedy"),
    [(None, "Set LOCAL_KEY"), ("another-key", "Check the key in LOCAL_KEY"), ("“key”", "Copy it again")],
)
def test_a_missing_or_wrong_key_is_refused_with_its_remedy(rig, kind, monkeypatch, key, remedy):
    if key:
        monkeypatch.setenv("LOCAL_KEY", key)
    with pytest.raises(ProviderRefused) as refused:
        rig.serve("Done.", key=KEY).ask(provider={"api_key_env": "LOCAL_KEY"})
    assert remedy in refused.value.remedy


def test_a_key_that_the_server_quotes_is_not_passed_on(rig, monkeypatch):
    monkeypatch.setenv("LOCAL_KEY", KEY)
    with pytest.raises(ProviderRefused, match="Wrong key") as refused:
        rig.serve(Failure(401, f"Wrong key: {KEY}")).ask(provider={"api_key_env": "LOCAL_KEY"})
    assert KEY not in str(refused.value) + rig.log.read_text()


@pytest.mark.parametrize("url", ["http://127.0.0.1:port/v1", "http://[::1/v1"])
def test_an_impossible_address_is_a_set_up_error(rig, kind, url):
    with pytest.raises(ProviderRefused, match="base_url"):
        rig.ask(provider={"base_url": url})


@pytest.mark.parametrize("reply", [Silence(), Reply("Half", breaks="hang")], ids=["no headers", "halfway"])
def test_a_cancel_gets_through_a_silent_socket_and_hangs_up(rig, kind, reply):
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(rig.serve(reply).ask)
        assert rig.server.hanging.wait(30)
        rig.cancel_token.set()
        assert isinstance(answer.exception(30), Cancelled)
    assert rig.server.hung_up.wait(30)
    assert len(rig.spent) == 1


def test_a_cancel_ends_a_wait(rig):
    rig.cancel_token = threading.Event()
    rig.serve(limited(retry_after="60"))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(rig.ask, spend=lambda usage: threading.Timer(0.05, rig.cancel_token.set).start())
        assert isinstance(answer.exception(30), Cancelled)
    assert len(rig.requests) == 1


def test_the_deadline_ends_a_call_that_hangs(rig):
    with pytest.raises(AgentError, match="timeout_secs"):
        rig.serve(Silence()).ask(provider={"timeout_secs": 0.2})


def test_a_silent_server_on_this_machine_is_waited_for_until_the_deadline(rig, monkeypatch):
    monkeypatch.setattr(limits, "_SILENCE_SECS", 0.01)

    with pytest.raises(AgentError, match="timeout_secs"):
        rig.serve(Silence(), "Done.").ask(provider={"timeout_secs": 1})
    assert len(rig.requests) <= 1


def test_a_silent_server_elsewhere_is_asked_again(rig, monkeypatch):
    monkeypatch.setattr(limits, "_LONGEST_SILENCE_SECS", 0.3)
    monkeypatch.setattr("vibegit.hosts.LOOPBACK", ())

    assert rig.serve(Silence(), "Done.").ask() == "Done."
    assert "timed out" in rig.told[0]


@pytest.mark.parametrize(
    ("deadline", "silence"), [(60, 600), (3600, 600), (14_400, 2400), (float("inf"), 86_400)]
)
def test_a_longer_deadline_allows_a_longer_silence(rig, deadline, silence):
    call = rig.serve("Done.").call(provider={"timeout_secs": deadline})

    assert limits.Deadline(call).longest_silence("http://box.test:11434/v1") == silence


def test_a_reply_without_end_is_abandoned(rig):
    with pytest.raises(AgentError, match="over 4,000,000 characters"):
        rig.serve(Reply("x" * 4_100_000, breaks="hang")).ask()
    assert rig.spent[0].output_tokens > 1_000_000
