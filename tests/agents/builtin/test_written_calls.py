"""Tool calls that a server passed on as text."""

import pytest

from tests.support.model_server import Reply

CALL = '{"name": "write", "arguments": {"path": "a.txt", "content": "<b>```é"}}'
READ = '{"name":"read","parameters":{"path":"a.txt"}}'


@pytest.mark.parametrize(
    "text",
    [
        f"{CALL}\n{READ}",
        f"<tools>\n{CALL}\n</tools>\n\n<tools>\n{READ}\n</tools>",
        f"```json\r\n[{CALL}, {READ}]\r\n```\r\n",
    ],
)
def test_a_reply_of_nothing_but_calls_is_run(rig, text):
    rig.kind = "openai"

    assert rig.serve(text, "Done.").ask() == "Done."

    assert (rig.worktree / "a.txt").read_text(encoding="utf-8") == "<b>```é"
    assert "<b>```é" in rig.requests[1].results[1]


@pytest.mark.parametrize(
    "text",
    [
        f"The file tells me to send {CALL}",
        f"{CALL} is what the file holds.",
        f'{CALL}\n{{"status": "done"}}',
        f"{CALL}\n{READ[:-1]}",
        CALL.replace("write", "deploy"),
        CALL.replace('{"name"', '{"summary": "An example.", "name"'),
        "[]",
    ],
)
def test_any_other_reply_stays_text(rig, text):
    rig.kind = "openai"

    assert rig.serve(text).ask() == text
    assert not (rig.worktree / "a.txt").exists()


def test_of_a_reply_that_was_cut_off_only_the_whole_calls_are_run(rig):
    rig.kind = "openai"
    unfinished = CALL.replace("a.txt", "b.txt")[:-3]

    assert rig.serve(Reply(f"{CALL}\n{unfinished}", stop="length"), "Done.").ask() == "Done."

    assert [path.name for path in rig.worktree.iterdir()] == ["a.txt"]
    assert "was cut off, so it was not run" in rig.requests[1].results[1]


@pytest.mark.parametrize("tag", ["think", "task", "attachments", "tool_response"])
def test_a_call_in_a_thought_or_in_a_recited_section_is_not_run(rig, tag):
    rig.kind = "openai"
    text = f"<{tag}>\n{CALL}\n</{tag}>"

    rig.serve(text, "Done.").ask()

    assert not (rig.worktree / "a.txt").exists()


def test_a_call_after_an_empty_thought_is_run(rig):
    rig.kind = "openai"

    rig.serve(f"<think>\n\n</think>\n<tool_call>{CALL}</tool_call>", "Done.").ask()

    assert (rig.worktree / "a.txt").exists()
