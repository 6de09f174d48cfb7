"""Typos in two docstrings of a module of 5,000 lines."""

from tests.benchmark.recordings import Recording, edit, read, search, shell

MODULE = "more_itertools/more.py"
FIND = [search(r"^def (lstrip|consecutive_groups)\(", glob="*.py")]
LOOK = [read(MODULE, 2550, 2570), read(MODULE, 2780, 2840)]

RECORDING = Recording(
    title="Typos in more-itertools",
    repository="more-itertools",
    commit="ec3e6a1988be5a19de21242543013dd4ce270a13",
    task="Fix the typos in the docstrings of lstrip and consecutive_groups",
    validate="python -m unittest tests.test_more.StripFunctionTests tests.test_more.ConsecutiveGroupsTest",
    roles={
        "planner": [
            FIND,
            LOOK,
            {
                "summary": "Correct four slips in two docstrings. No code changes.",
                "phases": [
                    {
                        "subtasks": [
                            {
                                "title": "Correct the two docstrings",
                                "description": "In lstrip, `to to` has a word too many and `an wrapper` the wrong "
                                "article. In consecutive_groups, `it source` lacks an s and `an an` has a word too "
                                "many.",
                                "files": [MODULE],
                            }
                        ]
                    }
                ],
                "test_approach": "The existing tests of both functions.",
            },
        ],
        "coder": [
            FIND,
            LOOK,
            [
                edit(MODULE, "analogous to to", "analogous to"),
                edit(MODULE, "an wrapper", "a wrapper"),
                edit(MODULE, "shares it source", "shares its source"),
                edit(MODULE, "When an an output", "When an output"),
            ],
            [shell("git diff --stat && python -m unittest tests.test_more.StripFunctionTests")],
            {
                "status": "done",
                "summary": "Corrected two doubled words, an article and a pronoun. The strip tests pass.",
                "commit_message": "Fix typos in two docstrings",
            },
        ],
        "reviewer": [
            LOOK,
            {
                "verdict": "approved",
                "summary": "All four corrections are right, and neither docstring has more.",
            },
        ],
    },
)
