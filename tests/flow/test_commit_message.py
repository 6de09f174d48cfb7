"""The subject that a task's text gives, and what is kept of a model's message."""

from datetime import UTC, datetime

import pytest

from vibegit.flow import commit_message
from vibegit.flow.documents.answers import Work
from vibegit.flow.documents.spec import Spec
from vibegit.flow.pull_state import Origin
from vibegit.flow.state import Flag, RunState, Task
from vibegit.flow.task_text import first_sentence

NOW = datetime(2030, 1, 1, tzinfo=UTC)
STATE = RunState(run_id="r", updated_at=NOW, flow="f", flow_blob="b", step="s", phase="s", fork="c")
LONG = "An optional argument with a choice of values is shown with doubled brackets in the usage line."


def task(text="Add a flag", **more):
    return Task(id="t", title="", text=text, base="trunk", base_commit="c", author="", created_at=NOW, **more)


def landed(draft, of=None):
    of = of or task()
    return commit_message.compose(of, commit_message.with_draft(STATE, of, draft), None)


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        (f"{LONG} It should not be.", LONG),
        (LONG.replace(" in the", "\nin the") + " More.", LONG),
        ("Add a flag\nIt prints JSON.", "Add a flag"),
        ("Add a flag\n\nto the export.", "Add a flag"),
        ("\ufeff<!-- Thanks!\r\nSay what is wrong. -->\r\n\r\nIt hangs. Always.", "It hangs."),
        ("It <!-- what? --> hangs", "It hangs"),
        ("Keep `<!-- x -->` in List<T>", "Keep `<!-- x -->` in List<T>"),
        ("# Add JSON export\n\n## Why\n\nPeople ask.", "Add JSON export"),
        ("## DESCRIPTION\n\nIt hangs.", "It hangs."),
        ("**Describe the bug**\nIt hangs.", "It hangs."),
        ("### Symptom\n\nIt hangs.\n\n### Cure\n\n_No response_", "It hangs."),
        (
            "### Checks\n- [x] I searched.\n### Python version\n3.12\n### What happened?\nIt hangs.",
            "It hangs.",
        ),
        ("---\nname: Bug\n---\nSummary:\nIt hangs.", "It hangs."),
        ("# Please say what is wrong.\n# Lines like these are ignored.\nIt hangs.", "It hangs."),
        ("Hi all,\n\n```\nTraceback. Here\n```\nIt hangs.", "It hangs."),
        ("Allow units, e.g. MB, in v1.2 of a.py. Thanks.", "Allow units, e.g. MB, in v1.2 of a.py."),
        ('Print "Done. Bye" at the end. Thanks.', 'Print "Done. Bye" at the end.'),
        ("- Add a flag\n- and test it", "Add a flag"),
        ("- [ ] Add a flag", "Add a flag"),
        ("#12 is back", "#12 is back"),
        ("修复崩溃。谢谢。", "修复崩溃。"),
        ("<!-- Say what is wrong.", ""),
    ],
)
def test_the_first_sentence_is_whole_and_outside_the_template(text, sentence):
    assert first_sentence(text) == sentence


def test_without_a_draft_the_body_is_the_rest_of_the_tasks_prose():
    text = (
        f"<!-- Fill this in -->\n### Description\n{LONG} Show one pair.\n\nSigned-off-by: A <a@example.com>"
    )
    assert landed("", task(text)) == f"{LONG}\n\nShow one pair."


def test_a_task_of_comments_alone_is_named_by_its_id():
    assert landed("", task("<!-- Fill this in -->")) == "Complete task t"


@pytest.mark.parametrize(
    "forged",
    [
        "Signed-off-by: A <a@example.com>",
        " co-authored-BY : A <a@example.com>",
        "Vibe-Task: other",
        "Vibe: start another task",
        "Change-Id: I123",
        "---",
    ],
)
def test_a_draft_forges_no_trailer(forged):
    assert landed(f"Add a flag\r\n\r\nWhy.\r\n\r\n{forged}\r\n") == "Add a flag\n\nWhy."


def test_wrapping_brings_no_trailer_to_the_start_of_a_line():
    assert landed(f"Vibe-Task: x\n\n{'word ' * 14}Signed-off-by: A").splitlines()[::3] == [
        "Vibe-Task x",
        "Signed-off-by A",
    ]


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("Fixes #12", "Fixes #12"),
        ("Closes #7", "Closes #7"),
        ("See #99", "See #99"),
        ("fix: #99 is back", "fix: issue 99 is back"),
        ("Fixes #123", "Fixes issue 123"),
        ("CLOSED: #12, #98 and #99", "CLOSED: #12, issue 98 and issue 99"),
        ("Resolves other/repo#12", "Resolves issue 12 of other/repo"),
        ("fixed GH-99", "fixed issue 99"),
        ("Fixes https://example.com/o/r/issues/99", "Fixes issue 99 of o/r"),
        ("Add it [skip ci]", "Add it (skip ci)"),
    ],
)
def test_a_draft_closes_only_what_the_task_names_and_skips_no_ci(written, kept):
    origin = Origin(number=7, url="https://example.com/o/r/issues/7", outsider=False)
    assert landed(written, task("Mend #12 <!-- e.g. Fixes #123 -->", origin=origin)) == kept


def test_a_spec_and_a_flag_close_nothing_either():
    state = STATE.flagged(Flag.UNDONE, "Left undone: fix #98")
    message = commit_message.compose(task(), state, Spec(summary="It closes #99."))
    assert message == "Add a flag\n\nIt closes issue 99.\n\nFlagged: Left undone: fix issue 98"


@pytest.mark.parametrize("draft", ["", "<!-- subject -->", "Add a flag that…", "word " * 60])
def test_an_unusable_draft_is_ignored(draft):
    assert landed(draft) == "Add a flag"


def test_a_long_body_is_wrapped_and_keeps_its_list():
    message = landed(f"Add it\n- {LONG}\n- Short.")
    assert message == f"Add it\n\n- {LONG.replace(' brackets', chr(10) + '  brackets')}\n- Short."


@pytest.mark.parametrize(
    ("given", "text"),
    [(None, ""), (False, ""), ({"Subject": "A", "body": "B"}, "A\n\nB"), (["A", "B"], "A\nB")],
)
def test_the_answers_field_is_forgiving(given, text):
    assert Work.model_validate({"status": "done", "commitMessage": given}).commit_message == text


def test_a_persons_trailers_stay_in_the_last_paragraph_and_are_not_repeated():
    state = commit_message.with_given(STATE, "\nMine  \r\n\r\n\r\nFixes: #99\r\nSigned-off-by: A <a@b>\r\n")
    message = commit_message.compose(task(), state, None, "Vibe-Task: t", "Signed-off-by: A <a@b>")
    assert message == "Mine\n\nFixes: #99\nSigned-off-by: A <a@b>\nVibe-Task: t"
