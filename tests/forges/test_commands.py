import pytest

from vibegit.flow.commands import Verb
from vibegit.forges.commands import commands


@pytest.mark.parametrize(
    "body",
    [
        "/vibe approve",
        "/VIBE Approve.",
        "  /vibe\tapprove  ",
        "Looks good.\r\n/vibe approve\r\n",
        "> Shall I?\n\n/vibe approve",
        "```\ncode\n```\n/vibe approve",
        "<details>\n\nlog\n\n</details>\n\n/vibe approve",
        "<!-- note -->\n/vibe approve",
    ],
)
def test_a_line_of_ones_own_prose_is_a_command(body):
    assert [(command.verb, command.argument) for command in commands(body)] == [(Verb.APPROVE, "")]


@pytest.mark.parametrize(
    "body",
    [
        "> /vibe approve",
        "> It said:\n/vibe approve",
        "```\r\n/vibe approve\r\n```",
        "~~~\n/vibe approve",
        "````\n```\n/vibe approve\n````",
        "    /vibe approve",
        "`/vibe approve`",
        "Type `\n/vibe approve\n` to go on",
        "Type /vibe approve to go on",
        "- one\n\n  /vibe approve",
        "<!--\n\n/vibe approve\n\n-->",
        "text <!--\n/vibe approve\n-->",
        "<div><!--\n\n/vibe approve",
        "<blockquote>\n\n/vibe approve\n\n</blockquote>",
        "a | b\n-|-\n/vibe approve | c",
        '[a](b "\n/vibe approve\n")',
        "/vibes approve",
        "/vibe-approve",
    ],
)
def test_quoted_fenced_or_hidden_text_is_no_command(body):
    assert commands(body) == ()


def test_an_argument_runs_to_the_next_command_as_it_was_typed():
    first, second = commands("/vibe reject: Use *this*\r\n```\r\n/vibe cancel\r\n```\r\n/vibe restart Plan")
    assert first.verb == Verb.REJECT
    assert first.argument == "Use *this*\n```\n/vibe cancel\n```"
    assert second.verb == Verb.RESTART
    assert second.argument == "Plan"


@pytest.mark.parametrize("word", ["aprove", "approve?", ""])
def test_an_unknown_word_is_kept_for_a_hint(word):
    assert [(command.verb, command.word) for command in commands(f"/vibe {word}")] == [(None, word)]
