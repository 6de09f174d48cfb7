"""The tool loop and its limits, with each model API."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from tests.support.model_server import Reply, Use, use
from vibegit.agents.builtin.client import calls_tools
from vibegit.agents.call import Image, Tool
from vibegit.errors import AgentError, Paused

pytestmark = pytest.mark.usefixtures("kind")


def test_it_fixes_a_bug_with_its_tools(rig):
    source = rig.put("calc.py", "def add(a, b):\n    return a - b\n")
    rig.serve(
        [use("search", pattern="def add"), use("read", path="calc.py")],
        Reply("The sign is wrong.", (use("edit", path="calc.py", old_string="a - b", new_string="a + b"),)),
        use("write", path="checks/add.py", content="import calc\nprint(calc.add(2, 3))\n"),
        use("shell", command="python -m checks.add"),
        "Mended ✓\u2028",
    )
    assert rig.ask() == "Mended ✓\u2028"
    assert source.read_text() == "def add(a, b):\n    return a + b\n"
    last = rig.requests[-1]
    assert last.system == "You are a coder."
    assert last.prompt == "Do the job."
    assert last.results[:2] == [
        "calc.py\n1:def add(a, b):\n2-    return a - b",
        "1\tdef add(a, b):\n2\t    return a - b",
    ]
    assert last.results[-1] == "5\n[exit code 0]"


def test_a_second_message_continues_the_history(rig):
    agent = rig.serve(Reply("First.", thinking="Hm."), "Second.").agent()
    assert agent.ask("One") == "First."
    assert agent.ask("Two") == "Second."
    assert rig.requests[1].said == ["One", "Two"]
    assert rig.requests[1].turn == 2


def test_in_thirty_turns_every_request_starts_with_the_one_before(rig):
    def script(request):
        if request.turn == 30:
            return "Done."
        calls = (use("write", path="n.txt", content=f"é {request.turn}"), use("read", path="n.txt"))
        thinking = f"Thought {request.turn}" if request.turn % 2 else ""
        return Reply(f"Step {request.turn}" if request.turn % 3 else "", calls, thinking)

    rig.serve(script).ask()
    assert len(rig.requests) == 30
    for before, after in pairwise(rig.requests):
        # Key order included: all but the closing brackets of the earlier body.
        assert json.dumps(after.body).startswith(json.dumps(before.body)[:-2])
    for before, usage in zip(rig.requests, rig.spent[1:], strict=False):
        assert usage.cache_read_tokens == before.tokens


def test_each_request_is_paid_for_with_counts_that_do_not_overlap(rig):
    rig.serve(use("search"), "Done.").ask()
    assert [usage.tokens for usage in rig.spent] == [sent.prompt + sent.output for sent in rig.server.counts]
    assert [usage.output_tokens for usage in rig.spent] == [sent.output for sent in rig.server.counts]
    assert [usage.cost_usd for usage in rig.spent] == [None, None]


def test_no_request_starts_without_a_permit(rig):
    def permit():
        if rig.spent:
            raise Paused("The budget is used up.")

    with pytest.raises(Paused, match="budget"):
        rig.serve(use("search")).ask(permit=permit)
    assert len(rig.requests) == len(rig.spent) == 1


def test_images_go_with_the_first_message_only(rig):
    agent = rig.serve("A logo.").agent(images=(Image(media_type="image/png", data=b"\x89PNG\xff"),))
    agent.ask("What is this?")
    agent.ask("Once more.")
    assert rig.requests[-1].images == [("image/png", b"\x89PNG\xff")]


def test_a_role_has_only_its_own_tools(rig):
    rig.serve(use("write", path="a", content="b"), "Done.").ask(tools=frozenset({Tool.SEARCH, Tool.READ}))
    assert rig.requests[-1].tools == ["read", "search"]
    assert rig.requests[-1].last == "You have no tool named write. Yours are: read, search."
    assert not list(rig.worktree.iterdir())


def test_it_works_without_tools_or_instructions(rig):
    assert rig.serve("Simple.").ask(tools=frozenset(), instructions=" ", max_steps=0) == "Simple."


def test_text_that_is_not_valid_unicode_is_still_sent(rig):
    rig.serve("Done.").ask("A file named \udcff")
    assert rig.requests[0].prompt == "A file named ?"


def test_conversations_run_side_by_side(rig):
    rig.serve(
        lambda request: use("shell", command=f"echo {request.prompt}") if request.turn == 1 else request.last
    )
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(rig.ask, "abc")) == [f"{name}\n[exit code 0]" for name in "abc"]


def test_a_call_cut_off_by_the_output_limit_is_not_run_or_repaired(rig):
    cut = Use("write", '{"path": "big.py", "content": "def f():\\n    ret')
    whole = use("write", path="small.py", content="x")
    rig.serve(Reply(calls=(whole, cut), thinking="Hm.", stop="length"), "Done.").ask()
    assert [path.name for path in rig.worktree.iterdir()] == ["small.py"]
    assert "Write less at once" in rig.requests[-1].last


def test_a_cut_off_call_that_the_server_has_closed_is_not_run_either(rig):
    rig.serve(Reply(calls=(use("write", path="big.py", content="half"),), stop="length"), "Done.").ask()
    assert not list(rig.worktree.iterdir())


@pytest.mark.parametrize("arguments", ['{"path": "a",}', '["a"]', '{"path": "a", "limit": NaN}'])
def test_a_call_that_is_no_json_object_is_sent_back(rig, arguments):
    rig.serve(Use("read", arguments), "Done.").ask()
    assert "not a valid JSON object" in rig.requests[-1].last


def test_a_cut_off_answer_is_asked_for_again(rig):
    assert rig.serve(Reply('{"status": "do', stop="length"), "Short.").ask() == "Short."
    assert "fewer words" in rig.requests[-1].last


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply(), "3 empty replies"),
        (Reply("(nothing)"), "3 empty replies"),
        (Reply(" \n", thinking="Only a thought."), "3 empty replies"),
        (Reply(thinking="On and on", stop="length"), "cut off by the output limit 3 times"),
        (Use("read", "{"), "3 tool calls that were not valid JSON"),
    ],
)
def test_three_useless_replies_in_a_row_end_the_call(rig, reply, reason):
    with pytest.raises(AgentError, match=reason):
        rig.serve(reply).ask()
    assert len(rig.requests) == 3


def test_empty_replies_between_useful_ones_are_forgiven(rig):
    assert rig.serve("", "", use("shell", command="true"), "", "", "Done.").ask() == "Done."
    assert rig.requests[-1].results == ["[no output]\n[exit code 0]"]


@pytest.mark.parametrize("cycle", [1, 3])
def test_repeating_calls_earns_a_warning_and_then_ends_the_call(rig, cycle):
    with pytest.raises(AgentError, match="kept repeating the same read call"):
        rig.serve(lambda request: use("read", path=f"{request.turn % cycle}.py")).ask()
    assert len(rig.requests) == cycle + 4
    assert "made this call before" in rig.requests[-1].last


def test_the_same_check_after_each_change_is_no_repetition(rig):
    steps = [step for n in range(6) for step in (use("write", path="a", content=str(n)), use("search"))]
    assert rig.serve(*steps, "Done.").ask() == "Done."
    assert "made this call before" not in str(rig.requests[-1].results)


def test_at_the_step_cap_the_model_gets_a_last_chance(rig):
    def script(request):
        if "tool_choice" in request.body:
            return "Half done."
        return Reply(calls=(use("read", path=str(request.turn)),), thinking="Hm.")

    agent = rig.serve(script).agent(max_steps=3)
    assert agent.ask("Do the job.") == "Half done."
    assert len(rig.requests) == 4
    assert "used all your steps" in rig.requests[-1].last
    assert agent.ask("As JSON, please.") == "Half done."


def test_a_call_in_place_of_the_last_answer_is_not_run(rig):
    with pytest.raises(AgentError, match="used all 2 steps"):
        rig.serve(lambda request: use("write", path=str(request.turn), content="")).ask(max_steps=2)
    assert sorted(path.name for path in rig.worktree.iterdir()) == ["1", "2"]


def test_the_transcript_tells_what_happened_in_order(rig):
    step = Reply("Let me \x1b[2Jlook.", (use("shell", command="echo $((6 * 7))"),), "A thought.")
    rig.serve(step, "All done.").ask()
    log = rig.log.read_text()
    parts = [
        "You are a coder.",
        "Do the job.",
        "A thought.",
        "\\x1b[2Jlook.",
        "\n42\n",
        "code 0",
        "All done.",
    ]
    assert [log.index(part) for part in parts] == sorted(log.index(part) for part in parts)


def test_the_probe_passes_a_model_that_calls_tools(rig):
    assert calls_tools(rig.serve(use("read_file", path="README.md")).call())


def test_the_probe_fails_a_model_that_calls_no_tool(rig):
    assert not calls_tools(rig.serve("I cannot read files.").call())
