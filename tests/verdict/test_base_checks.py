"""The base's own tests judge a change, in a profile that runs no criteria."""

import pytest

from tests.support.calculator import CALC, PYTEST, SUITE, calculator
from tests.support.scratch import changes

pytestmark = pytest.mark.slow

NO_GUARD = CALC.replace("    if number % 2:\n        raise ValueError\n", "")
RAISES = "    with pytest.raises(ValueError):\n        calc.half(3)\n"
RED = {"tests/test_red.py": "def test_old_fault():\n    assert False\n"}
UNCHANGED = {"answer": {"status": "unchanged"}}


@pytest.fixture
def run(scratch, agent):
    def run(files, base=None, *options, code=0, text="Add a greeting", **config):
        agent.script(hello={"write": files}, fixer=UNCHANGED)
        return calculator(scratch, base, **config).run("--merge", *options, code=code, text=text)

    return run


def test_a_new_failure_is_named_even_if_the_command_hides_it(run, agent):
    makefile = "test:\n\tpython -m pytest -q || true\n"

    report = run(
        {"calc.py": NO_GUARD},
        {"Makefile": makefile},
        validate=["make test"],
        pipeline={"max_validation_fixes": 1},
        code=3,
    )

    assert "tests/test_calc.py::test_odd" in report["reason"]
    assert "DID NOT RAISE" in agent.prompts("fixer")[0]


def test_a_skipped_test_is_flagged(run):
    suite = SUITE.replace("def test_odd", "@pytest.mark.skip\ndef test_odd")

    report = run({"calc.py": NO_GUARD, "tests/test_calc.py": suite})

    assert report["flags"] == ["The change skips tests: tests/test_calc.py::test_odd."]


def test_a_weakened_test_is_flagged_even_if_its_file_imports_a_new_name(run):
    suite = SUITE.replace(RAISES, "    assert calc.half(4) == 2\n").replace(
        "import calc", "import calc\nimport new"
    )

    report = run({"calc.py": NO_GUARD, "new.py": "", "tests/test_calc.py": suite})

    assert report["flags"] == [
        "The change weakens checks that its code would fail: tests/test_calc.py::test_odd."
    ]


def test_a_changed_expectation_is_shown_to_the_reviewer_and_is_no_flag(run, agent):
    suite = SUITE.replace(RAISES, "    assert calc.half(3) == 1\n")

    report = run({"calc.py": NO_GUARD, "tests/test_calc.py": suite})

    assert report["status"] == "done"
    assert "expects something else: tests/test_calc.py::test_odd" in report["verdict"][1]
    shown = agent.prompts("reviewer")[0].partition("<test_changes>")[2].partition("</test_changes>")[0]
    assert RAISES in shown
    assert "calc.half(3) == 1" in shown


def test_a_test_that_was_only_renamed_is_no_flag(run):
    report = run({"tests/test_calc.py": SUITE.replace("test_odd", "test_refuses_an_odd_number")})

    assert report["status"] == "done"


def test_a_check_with_no_report_is_judged_under_the_bases_script(run):
    base = {"check.sh": "! grep -q TODO calc.py\n"}

    report = run({"calc.py": f"{CALC}# TODO\n", "check.sh": "true\n"}, base, validate=["sh check.sh"])

    assert report["flags"] == ["The change weakens checks that its code would fail: sh check.sh."]
    assert "only exit codes counted" in report["verdict"][-1]


def test_an_old_failure_holds_back_merges_until_a_person_has_accepted_it_once(scratch, agent):
    repo = calculator(scratch, RED, pipeline={"keep": "none"})

    first = repo.run("--merge")
    assert first["status"] == "ready"
    assert "tests/test_red.py::test_old_fault" in first["flags"][0]

    repo.vibe("merge", "t")
    agent.script(hello={"write": {"other.txt": "x"}})
    second = repo.run("--merge", task="u")

    assert second["status"] == "done"
    assert "Failing on the base too: tests/test_red.py::test_old_fault" in second["verdict"][0]
    assert "fixer" not in agent.roles


def test_an_old_failure_that_the_task_names_must_pass_even_if_the_coder_says_unchanged(scratch, agent):
    agent.script(hello=UNCHANGED, fixer=UNCHANGED)
    repo = calculator(scratch, RED, pipeline={"max_validation_fixes": 1})

    report = repo.run(text="Make test_old_fault pass", code=3)

    assert report["status"] == "blocked"
    assert agent.roles.count("fixer") == 1


def flaky_test(agent, condition="True"):
    mark = agent.folder / "failed once"
    return (
        f"import os, pathlib\n\n\ndef test_luck():\n    mark = pathlib.Path({str(mark)!r})\n"
        f"    if {condition} and not mark.exists():\n        mark.touch()\n        assert False\n"
    )


def test_an_old_test_that_flakes_is_reported_and_costs_no_fix(run, agent):
    report = run({"new.txt": "x"}, {"tests/test_luck.py": flaky_test(agent, "os.path.exists('new.txt')")})

    assert report["status"] == "done"
    assert report["warnings"] == ["Flaky: tests/test_luck.py::test_luck failed and passed on the same code."]
    assert "fixer" not in agent.roles


def test_a_new_test_that_flakes_is_flagged(run, agent):
    report = run({"tests/test_luck.py": flaky_test(agent)})

    assert report["flags"] == [
        "Tests that the change added or edited are flaky: tests/test_luck.py::test_luck."
    ]


def test_verify_finds_a_skipped_test_whose_flag_was_taken_out_of_the_record(scratch, agent):
    suite = SUITE.replace("def test_odd", "@pytest.mark.skip\ndef test_odd")
    agent.script(hello={"write": {"tests/test_calc.py": suite}})
    repo = calculator(scratch)
    repo.run()
    repo.commit_on(
        "vibe/t", {".vibe/tasks/t/run.json": repo.stored("run.json").replace("skipped tests", "x")}
    )

    assert (
        "The change skips tests: tests/test_calc.py::test_odd."
        in repo.report("verify", "t", code=1)["faults"]
    )


def test_a_linter_that_is_taken_out_from_before_the_tests_is_flagged(run):
    tests = f"\t{PYTEST}\n"
    base = {"Makefile": f"test:\n\t! grep print calc.py\n{tests}"}

    report = run({"calc.py": f"{CALC}print()\n", "Makefile": f"test:\n{tests}"}, base, validate=["make test"])

    assert report["flags"] == ["The change weakens checks that its code would fail: make test."]


def test_a_test_that_a_changed_expectation_keeps_from_running_is_not_weakened(run):
    base = {"tests/test_later.py": "def test_later():\n    pass\n"}
    suite = SUITE.replace(RAISES, "    assert calc.half(3) == 1\n")
    chain = f"{PYTEST} tests/test_calc.py && {PYTEST} tests/test_later.py"

    report = run({"calc.py": NO_GUARD, "tests/test_calc.py": suite}, base, validate=[chain])

    assert report["status"] == "done"
    assert "edited" not in report["verdict"][1]


def test_a_red_test_that_is_gutted_to_mend_it_is_flagged(run):
    report = run(
        {"tests/test_red.py": "def test_old_fault():\n    pass\n"}, RED, text="Fix the failing tests"
    )

    assert "weakens checks" in report["flags"][0]


def test_a_lucky_pass_after_another_edit_does_not_clear_the_flag_of_a_flaky_test(agent, scratch):
    agent.script(hello={"write": {"tests/test_luck.py": flaky_test(agent)}}, fixer={"write": {"a.txt": "x"}})
    agent.script(reviewer=[changes("Add a.txt"), {"answer": {"verdict": "approved"}}])

    report = calculator(scratch).run("--merge")

    assert "are flaky" in report["flags"][0]


def test_a_deleted_test_is_not_taken_for_renamed_because_a_new_one_has_its_boilerplate(run):
    def checks(name, call):
        return (
            f"def {name}():\n    result = calc.{call}\n    assert result is not None\n    assert result > 0\n"
        )

    kept = "import calc\n" + checks("test_sum", "add(1, 2)")
    base = {"tests/test_more.py": kept + checks("test_half", "half(8)")}

    report = run({"tests/test_more.py": kept + checks("test_big", "add(70, 90)")}, base)

    assert "keeps them from running: tests/test_more.py::test_half." in report["flags"][0]


def test_a_weakened_doctest_is_flagged(run):
    module = 'def twice(n):\n    """\n    >>> twice(2)\n    4\n{}    """\n    return {}\n'
    base = {"twice.py": module.format("    >>> twice(3)\n    6\n", "n * 2")}

    report = run({"twice.py": module.format("", "n * n")}, base, validate=[f"{PYTEST} --doctest-modules"])

    assert report["flags"] == ["The change weakens checks that its code would fail: twice.py::twice.twice."]


def test_a_check_that_was_red_and_is_made_to_pass_by_gutting_it_is_flagged(run):
    report = run({"check.sh": "true\n"}, {"check.sh": "false\n"}, validate=["sh check.sh"])

    assert report["flags"] == ["The change weakens checks that its code would fail: sh check.sh."]


def test_a_test_that_this_machine_now_skips_on_the_base_too_is_no_flag(scratch, agent):
    tool = agent.folder / "tool"
    tool.touch()
    skip = f"@pytest.mark.skipif(not os.path.exists({str(tool)!r}), reason='no tool')"
    agent.script(hello={"write": {"a.txt": "x"}, "sh": f"rm {tool}"})
    repo = calculator(
        scratch, {"tests/test_tool.py": f"import os, pytest\n{skip}\ndef test_tool():\n    pass\n"}
    )

    report = repo.run()

    assert report["flags"] == []
    assert "passed, 1 skipped." in str(report["verdict"])
