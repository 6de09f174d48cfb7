"""What is particular to one model API, or to one server."""

import pytest

from tests.support.model_server import Failure, Raw, Reply, use
from vibegit.config import Thinking
from vibegit.errors import ProviderRefused
from vibegit.usage import Usage

OPTIONS = ("thinking", "output_config", "reasoning", "reasoning_effort")
ADAPTIVE = {"type": "adaptive", "display": "summarized"}


def options(request):
    return {name: value for name, value in request.body.items() if name in OPTIONS}


def chunk(finish=None, usage=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}], "usage": usage}


def read_call(path, **fields):
    return {"function": {"name": "read", "arguments": f'{{"path": "{path}"}}'}, **fields}


@pytest.fixture
def chat(rig):
    rig.kind = "openai"
    return rig


@pytest.mark.parametrize(
    ("rig_kind", "thinking", "sent"),
    [
        ("anthropic", None, {}),
        ("anthropic", Thinking.OFF, {"output_config": {"effort": "low"}}),
        ("anthropic", Thinking.MAX, {"thinking": ADAPTIVE, "output_config": {"effort": "max"}}),
        ("openai", None, {}),
        ("openai", Thinking.OFF, {"reasoning_effort": "none"}),
        ("openai", Thinking.MEDIUM, {"reasoning_effort": "medium"}),
        ("openai-responses", None, {"reasoning": {"summary": "auto"}}),
        ("openai-responses", Thinking.HIGH, {"reasoning": {"effort": "high", "summary": "auto"}}),
    ],
)
def test_thinking_is_asked_for_in_the_format_s_own_words(rig, rig_kind, thinking, sent):
    rig.kind = rig_kind
    rig.serve("Done.").ask(thinking=thinking)
    assert options(rig.requests[0]) == sent


def test_an_older_claude_gets_a_thinking_budget(rig):
    rig.serve(Failure(400, "adaptive thinking is not supported on this model"), use("search"), "Done.")
    rig.ask(thinking=Thinking.HIGH)
    budget = {"thinking": {"type": "enabled", "budget_tokens": 16_000}}
    assert [options(request) for request in rig.requests[1:]] == [budget, budget]


def test_a_level_that_the_model_lacks_gives_way_to_the_next_and_then_to_none(chat):
    refusal = Failure(400, "Unsupported value for reasoning_effort")
    chat.serve(lambda request: refusal if options(request) else "Done.").ask(thinking=Thinking.MAX)
    assert [request.body.get("reasoning_effort") for request in chat.requests] == [
        "max",
        "xhigh",
        "high",
        None,
    ]


def test_a_model_that_needs_the_responses_api_says_so(chat):
    refusal = Failure(400, "Function tools with reasoning_effort are not supported. Use /v1/responses.")
    with pytest.raises(ProviderRefused, match='kind = "openai-responses"'):
        chat.serve(refusal).ask(thinking=Thinking.HIGH)


@pytest.mark.parametrize(
    ("rig_kind", "name"),
    [("anthropic", "cache_control"), ("openai", "stream_options"), ("openai-responses", "include")],
)
def test_an_optional_field_that_a_server_refuses_is_dropped(rig, rig_kind, name):
    rig.kind = rig_kind
    rig.serve(lambda request: Failure(400, f"Unknown field: {name}") if name in request.body else "Done.")
    assert rig.ask() == "Done."
    assert len(rig.requests) == 2
    assert rig.spent[-1].tokens == pytest.approx(rig.requests[-1].tokens, rel=0.2)


def test_the_cap_takes_its_new_name_where_the_old_one_is_refused(chat):
    chat.serve(
        Failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."), "Done."
    ).ask()
    assert chat.requests[1].body["max_completion_tokens"] == chat.requests[0].body["max_tokens"]


@pytest.mark.parametrize("ending", ["", "/", "/v1/"])
def test_an_anthropic_address_needs_no_version(rig, ending):
    rig.serve("Done.")
    assert rig.ask(provider={"base_url": rig.server.url.removesuffix("/v1") + ending}) == "Done."


def test_a_paused_turn_is_sent_back_as_it_is(rig):
    assert rig.serve(Reply("Working (pause_turn)", stop="pause_turn"), "Done.").ask() == "Done."
    assert rig.requests[1].body["messages"][-1]["role"] == "assistant"


def test_a_reply_that_broke_its_schema_runs_no_tool(rig):
    broken = Reply(calls=(use("write", path="a", content="b"),), stop="schema_enforcement_failed")
    assert rig.serve(broken, "Done.").ask() == "Done."
    assert not list(rig.worktree.iterdir())


def test_a_stop_reason_from_the_future_ends_the_turn(rig):
    assert rig.serve(Reply("Done.", stop="something_new")).ask() == "Done."


def test_redacted_thinking_goes_back_untouched(rig):
    blocks = [{"type": "redacted_thinking", "data": "opaque"}, {"type": "text", "text": "One."}]
    starts = [
        {"type": "content_block_start", "index": n, "content_block": block} for n, block in enumerate(blocks)
    ]
    agent = rig.serve(Raw([*starts, {"type": "novelty"}, {"type": "message_stop"}]), "Two.").agent()
    assert agent.ask("Go.") == "One."
    assert agent.ask("Again.") == "Two."
    assert rig.requests[1].body["messages"][1]["content"] == blocks


def test_responses_are_not_stored_and_commentary_is_no_part_of_the_answer(rig):
    rig.kind = "openai-responses"
    items = [
        {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]}
        for phase, text in (("commentary", "Let me see."), ("final_answer", "Done."))
    ]
    assert rig.serve(Raw([{"type": "response.completed", "response": {"output": items}}])).ask() == "Done."
    assert rig.requests[0].body["store"] is False


@pytest.mark.parametrize(
    "calls",
    [
        [read_call("a", id="1"), read_call("b", id="2")],
        [read_call("a", id="1", index=0), read_call("b", id="2", index=0)],
        [read_call("a", id=""), read_call("b", id="")],
        [
            {"index": 0, "id": "1", "function": {"name": "read", "arguments": '{"path"'}},
            {"index": 1, "id": "2", "function": {"name": "read", "arguments": {"path": "b"}}},
            {"index": 0, "id": "1", "function": {"name": "read", "arguments": ': "a"}'}},
        ],
    ],
    ids=["no index", "one index", "no id", "interleaved"],
)
def test_calls_are_told_apart_however_they_are_numbered(chat, calls):
    chat.put("a", "A")
    chat.put("b", "B")
    chat.serve(Raw([*(chunk(tool_calls=[call]) for call in calls), chunk("stop")]), "Done.").ask()
    assert chat.requests[1].results == ["1\tA", "1\tB"]


def test_openrouter_gets_whole_thoughts_back_and_its_cost_counts(chat):
    pieces = [{"text": "Let me "}, {"text": "look.", "signature": ""}, {"signature": "sig"}]
    thoughts = [{"type": "reasoning.text", "index": 0, **piece} for piece in pieces]
    sealed = {"type": "reasoning.encrypted", "index": 0, "data": "opaque"}
    details = {"cached_tokens": 60, "cache_write_tokens": 30}
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "cost": 0.25, "prompt_tokens_details": details}
    events = [chunk(reasoning_details=[thought]) for thought in (*thoughts, sealed, sealed)]
    chat.serve(Raw([*events, chunk("tool_calls", usage, tool_calls=[read_call("a", id="1")])]), "Done.")
    chat.ask(model="openrouter/anthropic/claude", thinking=Thinking.LOW)
    body = chat.requests[1].body
    whole = {"type": "reasoning.text", "index": 0, "text": "Let me look.", "signature": "sig"}
    assert body["messages"][2]["reasoning_details"] == [whole, sealed, sealed]
    assert body["reasoning"] == {"effort": "low"}
    assert body["cache_control"] == {"type": "ephemeral"}
    assert chat.spent[0] == Usage(
        input_tokens=10, output_tokens=5, cache_read_tokens=60, cache_write_tokens=30, cost_usd=0.25
    )


def test_thinking_that_is_counted_only_in_the_total_is_paid_for(chat):
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 405}
    chat.serve(Raw([chunk("stop", usage, content="Done.")])).ask()
    assert chat.spent == [Usage(input_tokens=100, output_tokens=305, cost_usd=None)]


def test_an_ollama_that_drops_most_of_the_prompt_is_caught(chat):
    chat.serve(Raw([chunk("stop", {"prompt_tokens": 4096, "completion_tokens": 2}, content="Done.")]))
    assert chat.ask("A short task.", model="ollama/qwen") == "Done."
    with pytest.raises(ProviderRefused, match="OLLAMA_CONTEXT_LENGTH"):
        chat.ask("A long task. " * 4_000, model="ollama/qwen")
