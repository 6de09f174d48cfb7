"""The small pure rules: sound plans, profiles by wording, memory recall and test files."""

import pytest
from pydantic import ValidationError
from vibegit.engine.evidence import changed_tests

from vibegit.flow.documents.memory import recall
from vibegit.flow.documents.plan import Plan
from vibegit.flow.profiles import by_rule
from vibegit.git.objects import EMPTY_TREE
from vibegit.git.repository import Repository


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


PY = "import a\n\ndef test_one():\n    assert a.b\n\ndef test_two():\n    assert a.c\n"
JS = "describe('x', () => {\n  it('adds', () => {\n    ok(1)\n  })\n})\n"
RS = "fn add() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        add();\n    }\n}\n"


@pytest.mark.parametrize(
    ("before", "after", "deleted", "edited"),
    [
        ({"test_a.py": PY}, {"test_a.py": "import d\n" + PY + "\ndef test_new():\n    pass\n"}, [], []),
        ({"test_a.py": PY}, {"tests/test_moved.py": PY}, [], []),
        ({"test_a.py": PY}, {}, ["test_a.py: test_one", "test_a.py: test_two"], []),
        ({"test_a.py": PY}, {"test_a.py": PY.replace("test_two", "old_two")}, ["test_a.py: test_two"], []),
        (
            {"test_a.py": PY},
            {"test_a.py": PY.replace("def test_two", "@skip\ndef test_two")},
            [],
            ["test_a.py: test_two"],
        ),
        (
            {"test_a.py": PY},
            {"test_a.py": PY.replace("one():\n", "one():\n    return\n")},
            [],
            ["test_a.py: test_one"],
        ),
        ({"test_a.py": PY}, {"test_a.py": "pytestmark = skip\n" + PY}, [], ["test_a.py"]),
        ({"a.test.js": JS}, {"a.test.js": "describe('x', () => {\n})\n"}, ["a.test.js: adds"], []),
        ({"a_test.go": "func TestA(t *T) {\n\tx()\n}\n"}, {"a_test.go": ""}, ["a_test.go: TestA"], []),
        ({"src/lib.rs": RS}, {"src/lib.rs": "fn add() {}\n"}, ["src/lib.rs: adds"], []),
        ({"tests/cases/1.sh": "true\n"}, {}, ["tests/cases/1.sh"], []),
        ({"latest.py": PY}, {}, [], []),
    ],
)
def test_deleted_and_edited_tests_are_told_from_moved_and_added_ones(scratch, before, after, deleted, edited):
    objects = Repository(scratch.repo().path).objects
    trees = (
        objects.edit(EMPTY_TREE, {path: objects.write(text.encode()) for path, text in files.items()})
        for files in (before, after)
    )

    found = changed_tests(objects, *trees)

    assert list(found.deleted) == deleted
    assert list(found.edited) == edited
