"""Rules that vendors and gateways enforce, or bill by, and that their formats do not show."""

import pytest

from tests.support.model_script import digest
from tests.support.model_server import Failure, Raw, Reply, use
from vibegit.config import Thinking
from vibegit.errors import Paused, ProviderRefused

LOOK = Reply(thinking="I should look first.", calls=(use("search"),))
SEARCH = {"index": 0, "id": "1", "function": {"name": "search", "arguments": "{}"}}


def chunk(finish=None, usage=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}], "usage": usage}


def assistant(request):
    return next(message for message in request.body["messages"] if message["role"] == "assistant")


@pytest.fixture
def chat(rig):
    rig.kind = "openai"
    return rig


def test_claude_behind_a_gateway_is_cached_and_gets_its_thinking_back(chat):
    chat.serve(LOOK, "Done.").ask(model="gateway/claude-sonnet-5-6")
    assert assistant(chat.requests[1])["thinking_blocks"][0]["thinking"] == LOOK.thinking
    assert chat.spent[1].cache_read_tokens == chat.requests[0].tokens


def test_a_gateway_s_thoughts_stay_apart(chat):
    pieces = [
        {"type": "thinking", "thinking": "One."},
        {"type": "thinking", "thinking": "", "signature": "a"},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "thinking", "thinking": "", "signature": "b"},
        {"type": "thinking", "thinking": "Never signed."},
    ]
    events = [chunk(thinking_blocks=[piece]) for piece in pieces]
    chat.serve(Raw([*events, chunk("tool_calls", tool_calls=[SEARCH])]), "Done.").ask(model="gateway/claude")
    first = {"type": "thinking", "thinking": "One.", "signature": "a"}
    assert assistant(chat.requests[1])["thinking_blocks"] == [first, *pieces[2:4]]


def test_a_refused_cache_mark_is_dropped_everywhere(rig):
    refusal = Failure(400, "system.0.cache_control: Extra inputs are not permitted")
    assert rig.serve(lambda request: refusal if "cache_control" in str(request.body) else "Done.").ask()


@pytest.mark.parametrize(("streamed", "requests"), [({"reasoning_content": ""}, 2), ({}, 3)])
def test_deepseek_gets_reasoning_content_with_every_call(chat, streamed, requests):
    def script(request):
        if request.turn == 1:
            return Raw([chunk("tool_calls", tool_calls=[SEARCH], **streamed)])
        if "reasoning_content" in assistant(request):
            return "Done."
        return Failure(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")

    assert chat.serve(script).ask(thinking=Thinking.HIGH) == "Done."
    assert [request.body["reasoning_effort"] for request in chat.requests] == ["high"] * requests


def test_a_server_that_refuses_its_own_reasoning_content_gets_none(chat):
    first = Raw([chunk("tool_calls", tool_calls=[SEARCH], reasoning_content="")])
    chat.serve(first, Failure(400, "property 'reasoning_content' is unsupported"), "Done.").ask()
    assert "reasoning_content" not in assistant(chat.requests[2])


def test_standing_text_is_part_of_the_cached_prefix(rig, kind):
    rig.serve(use("search"), "Done.").ask()
    assert rig.requests[0].system == "You are a coder."
    assert rig.spent[1].cache_read_tokens == rig.requests[0].tokens


@pytest.mark.parametrize(("blank", "sent"), [("\n\n", "\n\n"), ("", " ")])
def test_blank_text_between_thoughts_keeps_its_place(rig, blank, sent):
    thought, gap = {"type": "redacted_thinking", "data": "opaque"}, {"type": "text", "text": blank}
    answer = {"type": "text", "text": "One."}
    blocks = [thought, gap, thought, answer, gap, thought, gap]
    starts = [{"type": "content_block_start", "index": n, "content_block": b} for n, b in enumerate(blocks)]
    agent = rig.serve(Raw([*starts, {"type": "message_stop"}]), "Two.").agent()
    assert agent.ask("Go.") == "One."
    agent.ask("Again.")
    assert assistant(rig.requests[1])["content"] == [thought, gap | {"text": sent}, thought, answer]


def test_thinking_reaches_the_log(rig, kind):
    rig.serve(LOOK, "Done.").ask(model="local/claude-opus-4-8", thinking=Thinking.HIGH)
    assert LOOK.thinking in rig.log.read_text()


def test_a_claude_that_thinks_unasked_is_asked_for_a_summary(rig):
    rig.serve(LOOK, "Done.").ask(model="local/claude-sonnet-5-6")
    assert LOOK.thinking in rig.log.read_text()


def test_a_blank_message_stays_with_the_thought_before_it(rig):
    rig.kind = "openai-responses"
    thought = {"type": "reasoning", "id": "rs_1", "summary": []}
    blank = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ""}]}
    call = {"type": "function_call", "call_id": "1", "name": "search", "arguments": "{}"}

    def script(request):
        output = [thought | {"encrypted_content": digest(request.parts, [])}, blank, call]
        return (
            "Done."
            if request.results
            else Raw([{"type": "response.completed", "response": {"output": output}}])
        )

    rig.serve(script).ask()
    assert [item["type"] for item in rig.requests[1].body["input"][2:5]] == [
        "reasoning",
        "message",
        "function_call",
    ]


def test_an_account_that_may_not_see_summaries_keeps_its_effort(rig):
    rig.kind = "openai-responses"
    refusal = Failure(400, "Your organization must be verified to generate reasoning summaries.")
    rig.serve(refusal, "Done.").ask(thinking=Thinking.HIGH)
    assert rig.requests[1].body["reasoning"] == {"effort": "high"}


def ollama(rig, counts, thinking=""):
    """Reads one more part of a file at each turn, and counts the prompt as told."""
    rig.put("big.py", "".join(f"value_{n} = compute(first, second, third={n})\n" for n in range(400)))

    def script(request):
        usage = {"prompt_tokens": counts[request.turn - 1], "completion_tokens": 9}
        if request.turn == len(counts):
            return Raw([chunk("stop", usage, content="Done.")])
        arguments = {"path": "big.py", "offset": request.turn * 50, "limit": 50}
        call = SEARCH | {"function": {"name": "read", "arguments": arguments}}
        return Raw([chunk("tool_calls", usage, tool_calls=[call], reasoning_content=thinking)])

    return rig.serve(script).ask(model="ollama/qwen", provider={"context_window": 32_000})


def test_an_ollama_whose_count_stops_growing_has_dropped_the_task(chat):
    with pytest.raises(ProviderRefused, match="OLLAMA_CONTEXT_LENGTH"):
        ollama(chat, [1000, 1695, 2488, 3579, 3596, 3683])
    assert len(chat.requests) == 5


def test_an_ollama_that_only_forgets_old_thoughts_goes_on(chat):
    assert ollama(chat, [1000, 3700, 3000, 3700], thinking="Let me think. " * 500) == "Done."


def test_a_broken_stream_from_openrouter_has_a_cost(chat):
    whole = Raw([chunk("stop", {"prompt_tokens": 900, "cost": 0.001}, content="Done.")])
    chat.serve(Reply("Let me", breaks="close"), whole).ask(model="openrouter/openrouter/auto")
    broken, finished = chat.spent
    assert broken.cost_usd == pytest.approx((broken.input_tokens * 10 + broken.output_tokens * 50) / 1e6)
    assert finished.cost_usd == 0.001


def test_sampling_settings_are_sent(rig, kind):
    rig.serve("Done.").ask(provider={"temperature": 0, "top_p": 0.9})
    assert rig.requests[0].body["temperature"] == 0
    assert rig.requests[0].body["top_p"] == 0.9


def test_a_refused_sampling_setting_costs_no_thinking(rig):
    rig.serve(Failure(400, "`temperature` may only be set to 1 when thinking is enabled."))
    with pytest.raises(ProviderRefused, match="Remove temperature"):
        rig.ask(provider={"temperature": 0}, thinking=Thinking.HIGH)
    assert len(rig.requests) == 1


@pytest.mark.parametrize(
    ("rig_kind", "reply", "reason"),
    [
        ("anthropic", Reply("I started, but", stop="refusal"), r"cyber: It may enable harm\."),
        ("openai", Reply("I started, but", stop="refusal"), "content filter"),
        ("openai", Raw([chunk("stop", refusal="Not that."), "[DONE]"]), r"Not that\."),
        ("openai", Failure(400, "Flagged as violent.", code="content_filter"), "Flagged as violent"),
        ("openai-responses", Failure(400, "Flagged", code="invalid_prompt"), "Flagged"),
        ("openai-responses", Reply("I started, but", stop="refusal"), "content filter"),
    ],
)
def test_a_refusal_waits_for_a_person_and_gives_its_reason(rig, rig_kind, reply, reason):
    rig.kind = rig_kind
    with pytest.raises(Paused, match=f"declined.*{reason}") as paused:
        rig.serve(reply).ask()
    assert paused.value.until is None
    assert len(rig.requests) == 1
