"""Results from the real pytest, however it is started."""

import subprocess
import sys
import sysconfig

import pytest

from tests.support.reported import reported, write

PASSING = {"test_a.py": "def test_a(): pass"}
NEEDS_SRC = {"src/thing.py": "", "tests/test_a.py": "import thing\ndef test_a(): pass"}


@pytest.fixture(autouse=True)
def no_plugins(home, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def test_each_outcome_has_its_status(tmp_path):
    source = """
        import pytest, unittest

        @pytest.fixture
        def bad_setup(): raise OSError("no set-up")
        @pytest.fixture
        def bad_teardown():
            yield
            raise OSError("no teardown")

        def test_passes(): pass
        def test_fails(): assert 1 + 1 == 3
        def test_skips(): pytest.skip()
        @pytest.mark.xfail
        def test_xfails(): assert False
        @pytest.mark.xfail
        def test_xpasses(): pass
        def test_setup(bad_setup): pass
        def test_teardown(bad_teardown): pass
        def test_deselected(): pass

        class Case(unittest.TestCase):
            def test_once(self): pass
            def test_subtests(self):
                for number in (0, 1):
                    with self.subTest(number): self.assertTrue(number)
    """
    command = "pytest -x -W error --strict-config -p no:junitxml -k 'not deselected'"

    run = reported(tmp_path, command, {"test_a.py": source})

    assert run.code == 1
    assert run.statuses == {
        "test_a.py::test_passes": "passed",
        "test_a.py::test_fails": "failed",
        "test_a.py::test_skips": "skipped",
        "test_a.py::test_xfails": "skipped",
        "test_a.py::test_xpasses": "skipped",
        "test_a.py::test_setup": "failed",
        "test_a.py::test_teardown": "failed",
        "test_a.py::Case::test_once": "passed",
        "test_a.py::Case::test_subtests": "failed",
    }
    assert "1 + 1" in run.tests["test_a.py::test_fails"].message


def test_a_file_that_cannot_be_imported_hides_no_other(tmp_path):
    run = reported(tmp_path, "python -m pytest", PASSING | {"test_0.py": "import missing"})

    assert run.statuses == {"test_0.py": "failed", "test_a.py::test_a": "passed"}
    assert run.tests["test_0.py"].is_load_error
    assert run.tests["test_0.py"].file == "test_0.py"


def test_a_broken_conftest_is_a_load_error(tmp_path):
    run = reported(tmp_path, "pytest", PASSING | {"conftest.py": "import missing"})

    assert run.tests["conftest.py"].is_load_error
    assert "missing" in run.tests["conftest.py"].message


def test_ids_hold_no_worktree_path_or_address(tmp_path):
    source = """
        import pytest
        @pytest.mark.parametrize("value", [__file__, repr(object()), repr(object), "0xff"])
        def test_a(value): pass
    """
    run = reported(tmp_path, "cd sub && pytest", {"sub/test_a.py": source})

    parameters = ("./sub/test_a.py", "<object object at 0x>", "<class 'object'>", "0xff")
    assert list(run.tests) == [f"sub/test_a.py::test_a[{value}]" for value in parameters]
    assert {test.name for test in run.tests.values()} == {"test_a"}


def test_runners_that_a_test_starts_report_nothing(tmp_path):
    source = """
        import os, subprocess, sys, pytest
        def test_outer():
            assert "PYTHONPATH" not in os.environ
            assert pytest.main(["inner.py"]) == 1
            assert subprocess.run([sys.executable, "-m", "pytest", "inner.py"]).returncode == 1
    """
    run = reported(tmp_path, "pytest", {"test_a.py": source, "inner.py": "def test_inner(): assert False"})

    assert run.statuses == {"test_a.py::test_outer": "passed"}


def test_a_process_that_dies_leaves_what_it_had(tmp_path):
    source = "import os\ndef test_a(): pass\ndef test_b(): os._exit(0)\ndef test_c(): pass"

    run = reported(tmp_path, "pytest", {"test_a.py": source})

    assert run.statuses == {"test_a.py::test_a": "passed", "test_a.py::test_b": "failed"}


def test_the_worst_of_two_invocations_counts(tmp_path):
    files = {"test_a.py": "import os\ndef test_a(): assert os.environ['OK']"}

    run = reported(tmp_path, "OK= pytest; OK=1 pytest --junitxml=own.xml", files)

    assert run.statuses == {"test_a.py::test_a": "failed"}
    assert (tmp_path / "own.xml").exists()


def test_the_last_attempt_counts(tmp_path):
    conftest = """
        from _pytest.runner import runtestprotocol
        def pytest_runtest_protocol(item, nextitem):
            for is_last in (False, True):
                item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
                for report in runtestprotocol(item, log=False):
                    if report.failed and not is_last:
                        report.outcome = "rerun"
                    item.ihook.pytest_runtest_logreport(report=report)
            return True
    """
    source = "tries = [1, 0]\ndef test_a(): assert tries.pop()"

    run = reported(tmp_path, "pytest", {"conftest.py": conftest, "test_a.py": source})

    assert run.statuses == {"test_a.py::test_a": "passed"}


def test_xdist_reports_once_and_goes_on_after_a_failure(tmp_path):
    files = {"test_a.py": "def test_a(): assert False\ndef test_b(): pass\ndef test_c(): pass"}

    run = reported(tmp_path, "pytest -p xdist.plugin -n 1 -x", files)

    assert list(run.statuses.values()) == ["failed", "passed", "passed"]


def test_a_makefile_keeps_its_default_for_pythonpath(tmp_path):
    makefile = "export PYTHONPATH ?= src\ntest:\n\tpython -m pytest\n"

    run = reported(tmp_path, "make test", NEEDS_SRC | {"Makefile": makefile})

    assert run.statuses == {"tests/test_a.py::test_a": "passed"}


def test_the_worktrees_venv_reports_with_its_own_pythonpath(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / ".venv"], check=True)
    [packages] = tmp_path.glob(".venv/lib/*/site-packages")
    write(packages, {"outer.pth": sysconfig.get_path("purelib")})

    run = reported(tmp_path, "PYTHONPATH=src .venv/bin/python -m pytest", NEEDS_SRC)

    assert run.statuses == {"tests/test_a.py::test_a": "passed"}
    assert [path.name for path in packages.iterdir()] == ["outer.pth"]


def test_a_file_command_runs_that_file_alike_in_another_worktree(tmp_path):
    files = {
        "my app/src/thing.py": "",
        "my app/tests/test_a.py": "def test_a(): pass",
        "my app/tests/test_it's.py": """
            import os, thing
            def test_b(): assert os.environ["DATA"] == os.getcwd() + "/$x"
            def test_left_out(): pass
        """,
    }
    command = """cd 'my app' && DATA="$PWD"'/$x' PYTHONPATH="$PWD/src" pytest -k 'not left_out' tests"""
    line = reported(tmp_path / "one", command, files).file_commands["my app/tests/test_it's.py"]

    run = reported(tmp_path / "two", line, files)

    assert str(tmp_path) not in line
    assert run.statuses == {"my app/tests/test_it's.py::test_b": "passed"}


@pytest.mark.parametrize("flags", ["", "-I", "-W error"])
def test_another_python_process_is_as_it_was(tmp_path, flags):
    command = f"python {flags} -c 'import sys; print(sorted(sys.modules), sys.path)'"
    plain = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)

    assert reported(tmp_path, command).output == plain.stdout


def test_the_projects_sitecustomize_still_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    files = {
        "site/sitecustomize.py": "import sys; sys.customized = True",
        "test_a.py": "import sys\ndef test_a(): assert sys.customized",
    }

    assert reported(tmp_path, "pytest", files).statuses == {"test_a.py::test_a": "passed"}


def test_a_command_passes_though_no_report_can_be_written(tmp_path):
    run = reported(tmp_path, 'rm -r "$VIBE_PYTHON_HOOK/../pytest" && pytest', PASSING)

    assert run.code == 0
    assert run.tests == {}
