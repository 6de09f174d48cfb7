"""A rounding bug in a small module."""

from tests.benchmark.recordings import Recording, edit, read, search, shell

MODULE, TESTS = "src/humanize/filesize.py", "tests/test_filesize.py"
PYTEST = "PYTHONPATH=src python -m pytest -q --color=no"
TRY = (
    'PYTHONPATH=src python -c "from humanize import naturalsize as n; '
    'print(n(999_999), n(-999_999), n(999_949), n(2**20 - 1, binary=True), n(2**20 - 1, gnu=True), n(10**33))"'
)
CHECK = f"{PYTEST} {TESTS} -k"
CRITERIA = [
    {"criterion": "1", "command": f"{CHECK} rounds_up"},
    {"criterion": "2", "command": f"{CHECK} rounds_up"},
    {"criterion": "3", "command": f"{CHECK} keeps_its_unit"},
]

FIX = """\
    shown = format % (abs_bytes / base**exp)
    if exp < len(suffix) and shown == format % base:
        exp += 1  # rounding has filled the unit
"""
NEW_TESTS = """\
@pytest.mark.parametrize(
    "size, options, expected",
    [
        (999_999, {}, "1.0 MB"),
        (-999_999, {}, "-1.0 MB"),
        (2**20 - 1, {"binary": True}, "1.0 MiB"),
        (2**20 - 1, {"gnu": True}, "1.0M"),
    ],
)
def test_a_size_that_rounds_up_takes_the_next_unit(size, options, expected) -> None:
    assert humanize.naturalsize(size, **options) == expected


def test_any_other_size_keeps_its_unit() -> None:
    assert humanize.naturalsize(999_949) == "999.9 kB"
    assert humanize.naturalsize(999_999, format="%.3f") == "999.999 kB"
    assert humanize.naturalsize(10**33) == "1000.0 QB"


"""

RECORDING = Recording(
    title="A bug in humanize",
    repository="humanize",
    commit="823ad6096e1e5ba82ea876ce761fc2efebd76157",
    task='naturalsize(999999) gives "1000.0 kB". It should give "1.0 MB".',
    validate=f"{PYTEST} {TESTS}",
    built_files={"src/humanize/_version.py": '__version__ = "0"\n'},
    roles={
        "assessor": [
            [search("def naturalsize")],
            {"complexity": "low", "reason": "A rounding fault in one function."},
        ],
        "gatherer": [
            [search("naturalsize")],
            [read(MODULE), read(TESTS)],
            [shell(TRY)],
            {
                "summary": "naturalsize picks the unit from the exact size and rounds afterwards, so a size just "
                "under a unit's boundary shows as 1000.0 of the smaller unit. It is to move to the next unit "
                "whenever the format rounds the number up to the base. Binary and GNU sizes have the same fault.",
                "requirements": [
                    "A size whose number rounds up to the base is shown in the next unit, in all three styles.",
                    "Whether it rounds up depends on the format that the caller gives.",
                    "Other sizes, and those beyond the largest unit, are shown as before.",
                ],
                "acceptance": [
                    "999999 gives 1.0 MB, and -999999 gives -1.0 MB.",
                    "2**20 - 1 gives 1.0 MiB with binary, and 1.0M with gnu.",
                    "999949 still gives 999.9 kB, 999999 with the format %.3f 999.999 kB, and 10**33 1000.0 QB.",
                ],
                "out_of_scope": ["Rounding in metric and intword."],
                "findings": [
                    f"naturalsize is in {MODULE}; the unit is chosen as exp, just before the result is formatted.",
                    f"{TESTS} is one parametrized test, which also tries each size negated.",
                ],
            },
        ],
        "planner": [
            [read(MODULE), read(TESTS)],
            {
                "summary": "Check the rounded number once the unit is chosen, and step up one unit if it is full.",
                "phases": [
                    {
                        "subtasks": [
                            {
                                "title": "Carry a rounded size into the next unit",
                                "description": "In naturalsize, after exp is computed, format the number with the "
                                "caller's format. If that reaches the base and there is a larger suffix, raise exp by "
                                "one. The format may hold other text, so do not parse its result. Add tests for each "
                                "criterion.",
                                "files": [MODULE, TESTS],
                                "covers": [1, 2, 3],
                            }
                        ]
                    }
                ],
                "test_approach": "New cases at and just below the boundary, in each style.",
            },
        ],
        "coder": [
            [read(MODULE), read(TESTS)],
            [
                edit(MODULE, '    space = ""', f'{FIX}    space = ""'),
                edit(TESTS, "import humanize\n\n\n", f"import humanize\n\n\n{NEW_TESTS}"),
            ],
            [shell(f"{PYTEST} {TESTS}")],
            {
                "status": "done",
                "summary": "naturalsize steps up a unit when the formatted number equals the formatted base. "
                f"Added tests for the three styles, a finer format and the largest unit. {TESTS} passes.",
                "commit_message": "Carry a rounded size into the next unit\n\n"
                "The unit was chosen before rounding, so 999999 came out as 1000.0 kB.",
            },
        ],
        "reviewer": [
            [read(MODULE)],
            [shell(TRY)],
            {
                "verdict": "approved",
                "summary": "The carry follows the caller's format, keeps the sign and stops at the largest unit.",
                "criteria": CRITERIA,
            },
        ],
    },
)
