"""Results from the real unittest, however it is started."""

import os
import textwrap
import threading

import pytest

from tests.support.reported import reported
from vibegit.config import Security
from vibegit.process.sandbox import why_unavailable
from vibegit.process.secrets import Secrets
from vibegit.process.shell import Shell
from vibegit.verdict import runners

ONE = """
    import unittest
    class Case(unittest.TestCase):
        def test_a(self): pass
    if __name__ == "__main__":
        unittest.main()
"""


def test_each_outcome_has_its_status(tmp_path):
    source = """
        import unittest
        class A(unittest.TestCase):
            def test_fails(self): self.assertEqual(1, 2)
            def test_passes(self): pass
            def test_raises(self): raise OSError
            @unittest.skip("no")
            def test_skips(self): pass
            def test_subtests(self):
                for number in (0, 1):
                    with self.subTest(number): self.assertTrue(number)
            @unittest.expectedFailure
            def test_xfails(self): self.fail()
            @unittest.expectedFailure
            def test_xpasses(self): pass
        class B(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise OSError("no set-up")
            def test_b(self): pass
        class C(unittest.TestCase):
            @classmethod
            def tearDownClass(cls): raise OSError
            def test_c(self): pass
        class D(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise unittest.SkipTest
            def test_d(self): pass
    """
    run = reported(tmp_path, "python -W error -m unittest --failfast", {"test_a.py": source})

    assert run.code == 1
    assert run.statuses == {
        "test_a.A.test_fails": "failed",
        "test_a.A.test_passes": "passed",
        "test_a.A.test_raises": "failed",
        "test_a.A.test_skips": "skipped",
        "test_a.A.test_subtests": "failed",
        "test_a.A.test_xfails": "skipped",
        "test_a.A.test_xpasses": "failed",
        "test_a.B.test_b": "failed",
        "test_a.C.test_c": "failed",
        "test_a.D.test_d": "skipped",
    }
    assert run.tests["test_a.A.test_fails"].message.endswith("AssertionError: 1 != 2")
    assert "no set-up" in run.tests["test_a.B.test_b"].message


@pytest.mark.parametrize(
    "command",
    [
        "python -m unittest discover -s tests",
        "python -m unittest tests.test_a tests.test_b",
        "cd tests && python -m unittest",
        "python tests/test_a.py && python tests/test_b.py",
        "PYTHONPATH=tests python3 -m unittest test_a test_b",
    ],
)
def test_the_id_and_the_file_command_fit_every_way_to_start(tmp_path, command):
    files = {"tests/test_a.py": ONE, "tests/test_b.py": ONE}

    run = reported(tmp_path / "one", command, files)
    again = reported(tmp_path / "two", run.file_commands["tests/test_b.py"], files)

    assert list(run.tests) == ["tests.test_a.Case.test_a", "tests.test_b.Case.test_a"]
    assert again.statuses == {"tests.test_b.Case.test_a": "passed"}


@pytest.mark.parametrize("arguments", ["", "tests.test_a"])
def test_a_file_that_cannot_be_imported_is_a_load_error(tmp_path, arguments):
    files = {"tests/__init__.py": "", "tests/test_a.py": "import missing"}

    run = reported(tmp_path, f"python -m unittest {arguments}", files)
    mended = reported(tmp_path, run.file_commands["tests/test_a.py"], {"tests/test_a.py": ONE})

    assert run.statuses == {"tests.test_a": "failed"}
    assert run.tests["tests.test_a"].is_load_error
    assert mended.statuses == {"tests.test_a.Case.test_a": "passed"}


def test_suites_that_a_test_runs_report_nothing(tmp_path):
    source = """
        import os, subprocess, sys, unittest
        COPY = dict(os.environ)
        class Outer(unittest.TestCase):
            def test_outer(self):
                unittest.main("inner", argv=["inner"], exit=False)
                subprocess.run([sys.executable, "inner.py"], check=True)
                subprocess.run([sys.executable, "inner.py"], check=True, env=COPY)
    """
    run = reported(tmp_path, "python -m unittest", {"test_a.py": source, "inner.py": ONE})

    assert run.statuses == {"test_a.Outer.test_outer": "passed"}


def test_a_runner_of_the_projects_own_reports(tmp_path):
    script = """
        import unittest
        class Result(unittest.TextTestResult):
            def addSuccess(self, test): print("fine")
        class Runner(unittest.TextTestRunner):
            resultclass = Result
        Runner().run(unittest.defaultTestLoader.discover("."))
    """
    run = reported(tmp_path, "python run.py", {"run.py": script, "test_a.py": ONE})

    assert run.statuses == {"test_a.Case.test_a": "passed"}
    assert "fine" in run.output


def test_a_test_that_is_loaded_twice_gets_a_number(tmp_path):
    run = reported(tmp_path, "python -m unittest", {"test_a.py": ONE, "test_b.py": "from test_a import Case"})

    assert list(run.tests) == ["test_a.Case.test_a", "test_a.Case.test_a #2"]


def test_a_process_that_dies_leaves_what_it_had(tmp_path):
    source = """
        import os, unittest
        class Case(unittest.TestCase):
            def test_a(self): pass
            def test_b(self): os._exit(0)
    """
    run = reported(tmp_path, "python -m unittest", {"test_a.py": source})

    assert run.statuses == {"test_a.Case.test_a": "passed", "test_a.Case.test_b": "failed"}


def test_a_long_message_keeps_its_end(tmp_path):
    source = ONE.replace("pass", "self.fail('x' * 50_000 + ' the end')")

    [test] = reported(tmp_path, "python -m unittest", {"test_a.py": source}).tests.values()

    assert len(test.message) <= 1_500
    assert test.message.endswith("the end")


@pytest.mark.parametrize(
    "damage",
    [
        "mkfifo x.jsonl",
        "mkdir x.jsonl",
        """echo '{"key": "1", "path": "", "name": "x", "status": "passed"}' > ../x; ln -s ../x x.jsonl""",
        """printf '[1]\\n{"command": 3}\\n{"key": []}\\n\\377\\n{"key": "1", "pa' > x.jsonl""",
    ],
)
def test_a_damaged_report_is_passed_over(tmp_path, damage):
    command = f'python -m unittest && cd "$VIBE_PYTHON_HOOK/../unittest" && {damage}'

    run = reported(tmp_path, command, {"test_a.py": ONE})

    assert run.code == 0
    assert run.statuses == {"test_a.Case.test_a": "passed"}


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("python -m unittest test_a", "def ("),
        ("python -m unittest test_a", "1 / 0"),
        ("python test_a.py", "import missing"),
    ],
)
def test_an_import_that_ends_python_is_a_load_error(tmp_path, command, line):
    run = reported(tmp_path, command, {"test_a.py": f"import unittest\n{line}"})

    assert run.statuses == {"test_a": "failed"}
    assert run.tests["test_a"].is_load_error


def test_a_tracer_such_as_coverage_sees_no_file_of_the_hook(tmp_path):
    script = """
        import sys
        files = set()
        sys.settrace(lambda frame, *_: files.add(frame.f_code.co_filename))
        import unittest
        unittest.main("test_a", exit=False)
        print(*files)
    """
    run = reported(tmp_path, "python traced.py", {"traced.py": script, "test_a.py": ONE})

    assert run.statuses == {"test_a.Case.test_a": "passed"}
    assert "test_a.py" in run.output
    assert "python-hook" not in run.output


def test_results_come_out_of_the_sandbox(scratch):
    if why_unavailable():
        pytest.skip("needs a sandbox")
    files = {"test_a.py": textwrap.dedent(ONE)}
    root = scratch.repo(files).path
    folder = scratch.folder / "reports"
    folder.mkdir()
    command = "PYTHONPATH=src python3 -m unittest"
    shell = Shell(Security(), Secrets(os.environ), threading.Event(), scratch.folder / "cache", print)

    shell.run(
        command, root, timeout=60, prelude=runners.prepare(folder, root, (), command), writable=[folder]
    )

    assert shell.confines
    assert [test.id for test in runners.read(folder, root, ()).tests] == ["test_a.Case.test_a"]
