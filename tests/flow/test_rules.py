"""The small pure rules: sound plans, profiles by wording, memory recall and test files."""

import pytest
from pydantic import ValidationError

from vibegit.flow.documents.memory import recall
from vibegit.flow.documents.plan import Plan
from vibegit.flow.profiles import by_rule


def subtask(title, *depends_on):
    return {"title": title, "depends_on": list(depends_on)}


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"phases": [{"subtasks": []}]}, "has no subtask"),
        ({"subtasks": [subtask(" ")]}, "subtask 1 has an empty title"),
        ({"subtasks": [subtask("a" * 1_001)]}, "the title of subtask 1 is over 1,000"),
        ({"subtasks": [subtask("Add  it"), subtask("add it")]}, "is repeated"),
        ({"subtasks": [subtask("a", 1)]}, '"a" depends on itself'),
        ({"subtasks": [subtask("a", "b")]}, 'unknown dependency: "b"'),
        ({"subtasks": [subtask("a", 0)]}, 'unknown dependency: "0"'),
        ({"subtasks": [subtask("a", "b"), subtask("b")]}, "cycle"),
        (
            {"phases": [{"parallel": True, "subtasks": [subtask(*pair)]} for pair in (("a", "b"), ("b",))]},
            "cycle",
        ),
        ({"subtasks": [subtask(f"n{number}") for number in range(201)]}, "the limit is 200"),
    ],
)
def test_an_unsound_plan_names_its_fault(fields, fault):
    with pytest.raises(ValidationError, match=fault):
        Plan.model_validate(fields)


@pytest.mark.parametrize(
    ("task", "profile"),
    [
        ("Fix typo in README", "trivial"),
        ("Bump the version to 2.1", "trivial"),
        ("Upgrade the lodash dependency to 4.17", "trivial"),
        ("Change the button colour to blue", "trivial"),
        ("Update the page title", "trivial"),
        ("Update the copyright year", "trivial"),
        ("Rename fetch_all to load_all", "simple"),
        ("Remove unused imports", "simple"),
        ("Fix the lint warnings in api.py", "simple"),
        ("Add a comment explaining the retry", "simple"),
        ("Upgrade lodash to 4.17.21", "trivial"),
        ("chore: bump requests", "trivial"),
        ("Fix spelling in the README", "trivial"),
        ("Change the label text on the login button", "trivial"),
        ("Update copyright to 2026", "trivial"),
        ("Please rename the helper", "simple"),
        ("Fix eslint errors", "simple"),
        ("Fix bumper collision physics", None),
        ("Add speed bumps to the racing game", None),
        ("Add a rename command to the CLI", None),
        ("Add a comment system with moderation", None),
        ("Let users rename their projects", None),
        ("Fix the typography module's crash", None),
        ("Add label filtering to the search API", None),
        ("Fix a typo" + " and more" * 14, None),
    ],
)
def test_only_short_and_plainly_small_tasks_skip_the_assessor(task, profile):
    assert by_rule(task) == profile


def test_recall_ranks_by_rare_words_and_gives_at_most_ten():
    filler = "\n".join(f"- Invoice rule {letter}" for letter in "abcdefghijkl")
    documents = [filler, "# Rounding\n\nUse Decimal,\nnever float.\n\n# Login\n\n- Sessions expire."]

    entries = recall(documents, "Round each invoice line")

    assert entries[0] == "Use Decimal, never float."
    assert len(entries) == 10
    assert "Sessions expire." not in entries
