"""After a fix, what failed runs first."""

import pytest

pytestmark = pytest.mark.slow

TEST = "import unittest, {0}\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        {1}\n"


def project(scratch, check="self.assertEqual(value.V, 1, value.V)"):
    """Each run of the whole suite is slow, and leaves a mark."""
    marks = scratch.folder / "marks"
    slow = f"time.sleep(2); open({str(marks)!r}, 'a').write('x'); time.was_here = True"
    files = {
        "value.py": "V = 1\n",
        "test_a.py": TEST.format("time", slow),
        "test_b.py": TEST.format("time, value", check),
    }
    return scratch.repo(files, validate=["python -m unittest"]), marks


def writes(*values):
    return [{"write": {"value.py": f"V = {value}\n"}} for value in values]


def test_a_fix_that_has_not_worked_costs_no_run_of_the_suite_and_a_pass_takes_one(scratch, agent):
    repo, marks = project(scratch)
    agent.script(hello=writes(2), fixer=writes(3, "1  # again"))

    assert repo.run()["status"] == "ready"
    assert "the other checks were not run" in agent.prompts("fixer")[1]
    assert len(marks.read_text()) == 4  # the base, the red change twice, and the last fix


def test_a_test_that_fails_only_when_it_runs_alone_calls_no_fixer(scratch, agent):
    repo, _ = project(scratch, "self.assertEqual((value.V, time.was_here), (1, True))")
    agent.script(hello=writes(2), fixer=writes("1  # again"))

    assert repo.run()["status"] == "ready"
    assert agent.roles.count("fixer") == 1
