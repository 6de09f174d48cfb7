"""How each way in which an ACP agent can end is reported. None leaves a process or a thread."""

import threading

import psutil
import pytest

from tests.support.scratch import until
from vibegit.agents.acp import peer
from vibegit.errors import AgentError, Cancelled, Paused, ProviderRefused

DONE = ["say", "Done."]
CODEX_FAILED = [
    "update",
    "session_info_update",
    {"_meta": {"codex": {"threadStatus": {"type": "systemError"}}}},
]


@pytest.fixture(autouse=True)
def nothing_is_left(worktree, capfd):
    threads = set(threading.enumerate())
    yield
    until(lambda: not [one for one in psutil.process_iter(["cwd"]) if one.info["cwd"] == str(worktree)])
    until(lambda: set(threading.enumerate()) <= threads)
    assert capfd.readouterr().err == ""


def fail(code, message, data=None):
    return ["fail", {"code": code, "message": message, "data": data}]


@pytest.mark.parametrize(
    ("steps", "error", "words"),
    [
        ([fail(-32000, "Authentication required")], ProviderRefused, r"api_key_env under \[providers.mine\]"),
        ([fail(401, "No")], ProviderRefused, "HTTP 401"),
        (
            [fail(-32603, "Internal error", {"details": "Invalid API key"})],
            ProviderRefused,
            "Invalid API key",
        ),
        ([fail(-32603, "Your credit balance is too low")], Paused, "out of credit"),
        ([["say", "I will not"], ["stop", "refusal"]], Paused, "declined to answer: I will not."),
        ([fail(-32603, "Internal error", "It broke")], AgentError, "mine failed: Internal error: It broke"),
        ([DONE, ["stop", "max_tokens"]], AgentError, "max_tokens"),
        ([DONE, ["stop", "cancelled"]], AgentError, "gave up"),
        ([DONE, ["stop", "bored"]], AgentError, "not valid ACP"),
        ([["say", " "]], AgentError, "without an answer"),
        ([DONE, ["print", "Out of memory", "stderr"], ["exit", 9]], AgentError, "exit code 9. Out of memory"),
        ([DONE, ["exit", 0]], AgentError, "exit code 0"),
        ([["say", "429 rate limit"], ["exit", 1]], AgentError, "exit code 1"),
        ([["fail", "not an object"]], AgentError, "mine failed"),
        ([["repeat", 100, "say", "x" * 50_000]], AgentError, "answer is longer than"),
        ([["print", "x", "stdout", 13_000_000], DONE], AgentError, "message longer than"),
    ],
)
def test_a_failure(agent, steps, error, words):
    with pytest.raises(error, match=words) as raised:
        agent(steps)()

    assert getattr(raised.value, "until", None) is None


@pytest.mark.parametrize(
    "steps",
    [
        [fail(-32003, "Quota exceeded")],
        [fail(-32004, "Overloaded")],
        [["say", "API Error: 529"], fail(-32603, "Internal error: API Error: 529")],
        [CODEX_FAILED, ["say", "exceeded retry limit, last status: 429"]],
    ],
)
def test_a_rate_limit_or_an_outage_pauses_for_a_time_and_costs_nothing(agent, steps):
    call = agent(steps)

    with pytest.raises(Paused, match="rate limit or an outage") as raised:
        call()

    assert raised.value.until is not None
    assert call.spends == []


def test_other_output_is_logged_and_passed_over(agent):
    noise = [["print", text] for text in ("Welcome!", "[1]", '{"level": "info", "id": 2}', "[" * 10_000)]
    call = agent([*noise, ["update", "a_new_kind", {}], DONE])

    assert call() == "Done."

    assert "[stdout] Welcome!" in call.log
    assert "a_new_kind" in call.log


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["sh", "-c", "echo Unknown option --acp >&2; exit 2"], "exit code 2. Unknown option --acp"),
        (["no-such-agent"], "Cannot start no-such-agent"),
        (["sh", "-c", "sleep 600"], "did not answer in 0.2 seconds"),
    ],
)
def test_a_program_that_does_not_speak_acp_is_refused(agent, monkeypatch, command, words):
    if "did not answer" in words:
        monkeypatch.setattr(peer, "START_SECS", 0.2)

    with pytest.raises(ProviderRefused, match=f"{words}.*starts it as an ACP agent"):
        agent(provider={"command": command})()


def test_another_version_of_the_protocol_is_refused(agent):
    with pytest.raises(ProviderRefused, match="version 2 of ACP"):
        agent(hello={"protocolVersion": 2})()


def test_silence_ends_at_the_time_limit(agent):
    # A shell answers the first two requests at once, however busy the machine is.
    replies = ('{"protocolVersion": 1}', '{"sessionId": "s"}')
    lines = [
        f"""read _; echo '{{"jsonrpc": "2.0", "id": {n}, "result": {one}}}'"""
        for n, one in enumerate(replies)
    ]
    call = agent(provider={"command": ["sh", "-c", "; ".join([*lines, "sleep 600"])], "timeout_secs": 2})

    with pytest.raises(AgentError, match="did not finish in 2 seconds"):
        call()


def cancelled_once_started(call):
    def cancel():
        until((call.worktree / "started").exists)
        call.cancel_token.set()

    threading.Thread(target=cancel).start()
    with pytest.raises(Cancelled):
        call()


def test_a_cancel_lets_the_agent_say_what_it_has_spent(agent):
    call = agent(
        [["tool", "edit", "touch started"], ["wait_for_cancel"], ["cost", 0.5], ["stop", "cancelled"]]
    )

    cancelled_once_started(call)

    assert call.spent.cost_usd == 0.5


def test_a_cancel_ends_an_agent_that_ignores_it_and_its_commands(agent, monkeypatch):
    monkeypatch.setattr(peer, "_CANCEL_SECS", 0.1)
    call = agent([["tool", "execute", "touch started; sleep 600"]])

    cancelled_once_started(call)

    assert call.spent.cost_usd is None


def test_the_step_cap_ends_an_agent_that_goes_on(agent):
    with pytest.raises(AgentError, match="no answer in 3 steps"):
        agent([["repeat", 10_000, "tool", "read", "true"], DONE])(max_steps=3)


def test_the_step_cap_holds_after_a_tool_whose_end_is_never_reported(agent):
    left_open = ["update", "tool_call", {"toolCallId": "open", "title": "A server", "kind": "execute"}]

    with pytest.raises(AgentError, match="no answer in 3 steps"):
        agent([left_open, ["repeat", 20, "tool", "read", "true"], DONE])(max_steps=3)


def test_tools_that_run_side_by_side_are_one_step(agent):
    names = [{"toolCallId": name, "title": name} for name in "abcde"]
    starts = [["update", "tool_call", name] for name in names]
    ends = [["update", "tool_call_update", name | {"status": "completed"}] for name in names]

    assert agent([*starts, *ends, *starts, *ends, ["say", "Done."]])(max_steps=3) == "Done."
