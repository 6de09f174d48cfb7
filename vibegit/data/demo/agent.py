"""The demo's agent: a script with fixed answers, run like any provider of kind `command`."""

import json
import os
import shlex
import sys
import time
from pathlib import Path

SLUG = """\
import re


def slugify(title: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))
"""

SLUG_TEST = """\
import unittest

from textkit.slug import slugify


class Slugify(unittest.TestCase):
    def test_punctuation_and_case_go(self):
        self.assertEqual(slugify("Hello, World!"), "hello-world")
"""

# The planned mistake: the ellipsis takes a column too.
TRUNCATE = """\
def truncate(text: str, width: int) -> str:
    return text if len(text) <= width else text[:width] + "\\u2026"
"""

TRUNCATE_TEST = """\
import unittest

from textkit.truncate import truncate


class Truncate(unittest.TestCase):
    def test_the_ellipsis_fits_within_the_width(self):
        self.assertEqual(truncate("abcdefgh", 5), "abcd\\u2026")

    def test_text_that_just_fits_stays(self):
        self.assertEqual(truncate("abcde", 5), "abcde")
"""

README = Path("README.md")
SUBTASKS = {
    "Add slugify": {"textkit/slug.py": SLUG, "test_slug.py": SLUG_TEST},
    "Add truncate": {"textkit/truncate.py": TRUNCATE, "test_truncate.py": TRUNCATE_TEST},
}
SPEC = {
    "summary": "textkit gains slugify, for URLs, and truncate, for narrow columns.",
    "requirements": [
        "A slug has lower-case letters, digits and dashes only.",
        "No result is wider than asked.",
    ],
    "acceptance": ['slugify("Hello, World!") is "hello-world".', 'truncate("abcdefgh", 5) is "abcd…".'],
    "findings": ["Each helper has its own module in textkit/, and its own test_*.py at the root."],
}
PLAN = {
    "summary": "The two helpers share nothing, so they are built side by side.",
    "phases": [
        {
            "name": "Helpers",
            "parallel": True,
            "subtasks": [
                {"title": title, "files": list(files), "covers": [number]}
                for number, (title, files) in enumerate(SUBTASKS.items(), 1)
            ],
        },
        {"name": "Docs", "subtasks": [{"title": "List both in the README", "depends_on": list(SUBTASKS)}]},
    ],
    "test_approach": "One unittest module for each helper.",
}
ANSWERS: dict[str, object] = {
    "assessor": {"complexity": "medium"},
    "gatherer": SPEC,
    "writer": SPEC,
    "planner": PLAN,
    "architect": {"summary": "`slugify(title: str) -> str` and `truncate(text: str, width: int) -> str`."},
    "tester": {"criteria": []},
    "reviewer": {"verdict": "approved", "summary": "This verdict is scripted: no model read the change."},
    "verifier": {
        "verdict": "passed",
        "criteria": [
            {"criterion": criterion, "command": f"{shlex.quote(sys.executable)} -m unittest {module}"}
            for criterion, module in zip(SPEC["acceptance"], ("test_slug", "test_truncate"), strict=True)
        ],
    },
}


def play(role: str) -> object:
    if role == "fixer":
        fixed = TRUNCATE.replace("[:width]", "[: width - 1]")
        Path("textkit/truncate.py").write_text(fixed, encoding="utf-8")
        return {"status": "done", "summary": "truncate left no room for its ellipsis."}
    if role != "coder":
        return ANSWERS[role]
    title = os.environ["VIBE_SUBTASK"]
    listed = (
        README.read_text(encoding="utf-8") + "- `slug.slugify(title)`\n- `truncate.truncate(text, width)`\n"
    )
    files = SUBTASKS.get(title, {README.name: listed})
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8")
    time.sleep(0.5)  # long enough to be seen working side by side
    return {"status": "done", "summary": f"Wrote {' and '.join(files)}."}


if __name__ == "__main__":
    if "slugify and truncate" not in sys.stdin.read():
        sys.exit("This agent is a script, and knows only the demo's task. Name a real model with --model.")
    print(json.dumps(play(os.environ["VIBE_ROLE"])))
