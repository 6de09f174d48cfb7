import textwrap

import pytest

from tests.support.folders import folder_of, workflow
from vibegit.detect import python

PY = ".venv/bin/python"
PIP = f"{PY} -m pip install --quiet"
PYTEST = f"{PY} -m pytest"
PACKAGE = '[build-system]\nrequires = []\n[project]\nname = "x"\n'
PROJECT = {"pyproject.toml": PACKAGE, "tests/test_it.py": ""}
HOOKS = """
    repos:
      - repo: https://host.invalid/ruff-pre-commit
        # a comment
        rev: 0123456789abcdef  # frozen: v0.9.1
        hooks: [{id: ruff, args: [--fix]}, {id: ruff-format}]
    """


def found(files, folder="."):
    tree = folder_of({path: textwrap.dedent(text) for path, text in (PROJECT | files).items()})
    return python.commands(tree.below(folder))


@pytest.mark.parametrize(
    ("step", "check"),
    [
        ("pytest tests -m 'not network'", f"{PYTEST} tests -m 'not network'"),
        ("coverage run -m pytest -x --cov src --junitxml=r.xml tests", f"{PYTEST} tests"),
        ("pytest --snapshot-update --token ${{ secrets.T }} $MORE", PYTEST),
        ("python -m unittest discover -s tests -v", f"{PY} -m unittest discover -s tests"),
        ("python tests/runtests.py --all", f"{PY} tests/runtests.py --all"),
        ("TZ=UTC DATABASE=postgres pytest", f"TZ=UTC {PYTEST}"),
        ("cd tests && pytest", f"cd tests && ../{PYTEST}"),
        ("python setup.py build_ext -i && pytest", f"{PY} setup.py build_ext --inplace && {PYTEST}"),
    ],
)
def test_the_tests_run_as_in_ci_without_what_only_ci_needs(step, check):
    assert found(workflow(step)).checks == (check,)


@pytest.mark.parametrize(
    "files",
    [
        {"tox.ini": "[testenv]\nsetenv =\n  DB={env:DB:a b}\n  MODE=test\ncommands = pytest"},
        {"test.sh": 'export DB="${DB:-a b}" MODE=test\npytest'} | workflow("sh test.sh"),
    ],
)
def test_a_scripts_default_gives_way_to_a_service_or_a_variable_that_is_passed_on(files):
    assert found(files).checks == (f"DB=${{DB:-'a b'}} MODE=test {PYTEST}",)


def test_the_everyday_suite_is_chosen_among_several():
    steps = workflow("pytest -m fuzz", "pytest tests/integration", "pytest tests/unit", "pytest tests/cli")
    files = {f"tests/{name}/test_a.py": "" for name in ("integration", "unit", "cli")}
    assert found(steps | files).checks == (f"{PYTEST} tests/unit", f"{PYTEST} tests/cli")


def test_what_ci_installs_is_preferred_to_lists_with_likely_names():
    extras = 'optional-dependencies = {test = ["nose"], fast = ["a"]}'
    steps = workflow("pip install -U pip tox", "pip install .[fast,gone] -r ci/pins.txt mock", "pytest -n 2")
    commands = found({"pyproject.toml": PACKAGE + extras, "ci/pins.txt": "pytest==8"} | steps)
    assert commands.setup[1:] == (f"{PIP} -e '.[fast]' -r ci/pins.txt mock pytest-xdist",)


def test_a_version_that_varies_across_the_matrix_is_left_to_pip():
    ini = """
        [tox]
        envlist = py311-dj{4,6}
        [testenv]
        setenv = WIDTH=80
        deps =
            pytest<9
            dj4: django<5
            dj6: django>=6
        commands = pytest {posargs}
        """
    commands = found({"tox.ini": ini})
    assert commands.setup[1:] == (f"{PIP} -e . 'pytest<9' django",)
    assert commands.checks == (f"WIDTH=80 {PYTEST}",)


def test_a_file_with_hashes_is_installed_apart_from_the_project():
    files = {"t.txt": "pytest==8 --hash=sha256:0"} | workflow("pip install -r t.txt", "pytest")
    assert found(files).setup[1:] == (f"{PIP} -r t.txt", f"{PIP} -e .")


def test_a_type_checker_gets_its_real_target_and_version():
    noxfile = """
        @nox.session
        def typing(session):
            session.install("mypy==1.9", "types-six")
            session.run("mypy", "--strict", "checked")
        """
    commands = found({"noxfile.py": noxfile, "mypy.ini": "[mypy]", "src/a.py": "", "checked/b.py": ""})
    assert commands.checks == (PYTEST, f"{PY} -m mypy --strict checked")
    assert commands.setup[-1] == f"{PIP} mypy==1.9 types-six"


def test_a_linter_that_ci_does_not_run_is_left_out():
    files = {"ruff.toml": "", "Makefile": "lint:\n\tflake8"} | workflow("pytest", "flake8 --exit-zero")
    assert found(files).checks == (PYTEST,)


def test_hooks_that_ci_runs_only_check_and_are_pinned():
    commands = found(
        {".pre-commit-config.yaml": HOOKS, "ruff.toml": "fix = true"} | workflow("pre-commit run -a")
    )
    assert commands.checks[1:] == (
        f"{PY} -m ruff check --force-exclude . --no-fix",
        f"{PY} -m ruff format --force-exclude . --check",
    )
    assert commands.setup[-1] == f"{PIP} ruff==0.9.1"


def test_a_formatter_that_is_only_a_commit_hook_is_no_check():
    assert found({".pre-commit-config.yaml": HOOKS}).checks[1:] == (f"{PY} -m ruff check --force-exclude .",)


def test_a_linters_group_does_not_add_plugins_to_the_tests():
    groups = '[dependency-groups]\ntest = ["pytest"]\ntypes = ["mypy", "pytest-mypy-plugins"]'
    lock = '[[package]]\nname = "mypy"\nversion = "1.2"'
    steps = workflow("uv run --group test pytest", "uv run --group types mypy tests")
    commands = found({"pyproject.toml": PACKAGE + groups, "uv.lock": lock} | steps)
    assert commands.setup == ("uv sync --frozen --group test", "uv pip install --python .venv mypy==1.2")


def test_a_requirements_file_does_not_move_what_uv_has_locked():
    commands = found({"uv.lock": "", "test-requirements.txt": "pytest==7"})
    assert (
        commands.setup[1]
        == "uv pip install --python .venv -r test-requirements.txt && uv sync --frozen --inexact"
    )


WORKSPACE = {
    "pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]\nexclude = ["libs/own"]',
    "uv.lock": "",
    **{f"libs/{name}/tests/test_it.py": "" for name in ("a", "b", "own")},
    **{
        f"libs/{name}/pyproject.toml": PACKAGE + '[dependency-groups]\ntest = ["pytest"]'
        for name in ("a", "b", "own")
    },
}


def test_a_uv_member_installs_with_the_workspace_and_tests_itself():
    member = found(WORKSPACE, "libs/a")
    assert member.setup == ("uv sync --frozen --all-packages --group test",)
    assert member.setup[0] == found(WORKSPACE).setup[0]
    assert member.checks == (f"cd libs/a && ../../{PYTEST}",)
    assert member.lock == ("uv lock",)
    assert found(WORKSPACE, "libs/own").setup[0] == "cd libs/own && python3 -m venv .venv"


def test_a_uv_workspace_tests_each_member_once():
    members = (f"cd libs/a && ../../{PYTEST}", f"cd libs/b && ../../{PYTEST}")
    assert found(WORKSPACE).checks == (f"{PYTEST} tests", *members)
    assert found(WORKSPACE | workflow("pytest")).checks == (PYTEST,)


def test_a_package_is_tested_from_the_root_where_ci_does_that():
    files = {"a/setup.py": "", "a/tests/test_it.py": "", "a/t.txt": "pytest\n-e b", "b/setup.py": ""}
    commands = found(files | workflow("pip install -r a/t.txt", "pytest a/tests"), "a")
    assert commands.setup[1:] == (f"a/{PIP} -r a/t.txt", f"cd a && {PIP} -e .")
    assert commands.checks == (f"a/{PYTEST} a/tests",)


def test_pip_is_given_the_path_dependencies_that_uv_would_find():
    files = {
        "a/pyproject.toml": PACKAGE + '[tool.uv.sources]\nb = {path = "../b"}',
        "b/pyproject.toml": PACKAGE + '[tool.uv.sources]\nc = {path = "../c"}',
        "c/setup.py": "",
    }
    assert found(files, "a").setup[1] == f"cd a && {PIP} -e ../b -e ../c -e ."
