import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.folders import folder_of
from vibegit.config import Commands
from vibegit.detect.ecosystems import detect, is_manifest

PY = ".venv/bin/python"
VENV = "python3 -m venv .venv"
PIP = f"{PY} -m pip install --quiet"
PYTEST = f"{PY} -m pytest"
PACKAGE = '[build-system]\nrequires = []\n[project]\nname = "x"\n'
TESTS = {"tests/test_it.py": ""}
CASE = "import unittest\nclass T(unittest.TestCase): ...\n"


def found(files):
    return detect(folder_of(files))


def package(scripts=None, **fields):
    return {"package.json": json.dumps({"scripts": scripts or {}, **fields})}


def test_a_tree_of_no_known_kind_has_no_commands():
    assert found({"README.md": "", "tests/run.sh": ""}) == Commands()
    assert found({"script.py": ""}) == Commands()


@pytest.mark.parametrize(
    ("files", "installed"),
    [
        ({"pyproject.toml": PACKAGE}, "-e . pytest"),
        (
            {"pyproject.toml": PACKAGE + 'optional-dependencies = {test = ["pytest"], dev = ["a"]}'},
            "-e '.[test]'",
        ),
        (
            {"pyproject.toml": PACKAGE + 'optional-dependencies = {ci = ["pytest-cov"], docs = ["a"]}'},
            "-e '.[ci]'",
        ),
        (
            {"pyproject.toml": PACKAGE + '[tool.pytest.ini_options]\naddopts = "--cov"'},
            "-e . pytest pytest-cov",
        ),
        ({"setup.py": "setup(extras_require={'dev': ['pytest', 'mock']})"}, "-e '.[dev]'"),
        ({"setup.py": "", "setup.cfg": "[options.extras_require]\ntesting =\n  pytest"}, "-e '.[testing]'"),
        ({"setup.py": "", "tox.ini": "[testenv]\ndeps =\n  pytest>=7\n  py27: mock"}, "-e . 'pytest>=7'"),
        ({"requirements.txt": "flask"}, "-r requirements.txt pytest"),
        ({"requirements.txt": "pytest==8".encode("utf-16")}, "-r requirements.txt"),
        (
            {"requirements.txt": "", "requirements-dev.txt": "pytest"},
            "-r requirements.txt -r requirements-dev.txt",
        ),
        ({"pyproject.toml": "\ufeff" + PACKAGE}, "-e . pytest"),
        ({"module.py": ""}, "pytest"),
    ],
)
def test_pip_installs_the_project_and_what_its_tests_need(files, installed):
    assert found(files | TESTS) == Commands(setup=(VENV, f"{PIP} {installed}"), checks=(PYTEST,))


def test_dependency_groups_get_a_pip_that_knows_them():
    groups = (
        '[dependency-groups]\nbase = ["pytest", {include-group = "test"}]\ntest = [{include-group = "base"}]'
    )
    commands = found({"pyproject.toml": PACKAGE + groups} | TESTS)
    assert commands.setup == (VENV, f"{PIP} 'pip>=25.1'", f"{PIP} -e . --group test")


def test_an_application_gets_its_dependencies_without_being_built(tmp_path):
    manifest = '[project]\ndependencies = ["a>=1"]\noptional-dependencies = {test = ["pytest"]}'
    _, listing, install = found({"pyproject.toml": manifest} | TESTS).setup
    (tmp_path / "pyproject.toml").write_text(manifest)
    subprocess.run(f"python -m venv --without-pip .venv && {listing}", shell=True, cwd=tmp_path, check=True)
    assert (tmp_path / ".venv/requirements.txt").read_text() == "a>=1\npytest\n"
    assert install == f"{PIP} -r .venv/requirements.txt"


def test_uv_syncs_from_its_lock_and_adds_a_missing_runner():
    commands = found({"pyproject.toml": PACKAGE + '[dependency-groups]\ntest = ["a"]', "uv.lock": ""} | TESTS)
    assert commands.setup == ("uv sync --frozen --group test", "uv pip install --python .venv pytest")
    assert commands.lock == ("uv lock",)


def test_poetry_installs_into_the_worktree_and_locks_only_if_the_project_does():
    files = {"pyproject.toml": '[tool.poetry]\ndependencies = {}\ngroup.test.dependencies.pytest = "*"'}
    locked = found(files | {"poetry.lock": ""})
    assert locked.setup[0].endswith("IN_PROJECT=true poetry install --no-interaction --with test")
    assert locked.checks == (PYTEST,)
    assert locked.lock
    assert not found(files).lock


def test_pipenv_installs_into_the_worktree():
    commands = found({"Pipfile": '[dev-packages]\npytest = "*"', "Pipfile.lock": ""})
    assert commands.setup == ("PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev",)
    assert commands.checks == (PYTEST,)


@pytest.mark.parametrize(
    ("files", "runner"),
    [
        ({"calc.py": "", "test_calc.py": CASE}, "-m unittest discover"),
        ({"calc.py": "", "tests/test_calc.py": CASE}, "-m unittest discover -s tests"),
        ({"calc.py": "", "tests/test_calc.py": CASE + "def test_bare(): ..."}, "-m pytest"),
        (
            {"tox.ini": "[testenv]\ncommands = python -m unittest", "tests/__init__.py": ""},
            "-m unittest",
        ),
        ({"tests.py": "def test_it(): ..."}, "-m pytest tests.py"),
        ({"requirements.txt": "django", "manage.py": ""}, "manage.py test --noinput"),
        ({"requirements.txt": "pytest-django", "manage.py": ""}, "-m pytest"),
    ],
)
def test_the_python_test_runner_follows_the_evidence(files, runner):
    assert found(files).checks == (f"{PY} {runner}",)


@pytest.mark.parametrize(
    ("files", "lints"),
    [
        ({"requirements.txt": "ruff\nmypy\nflake8"}, []),
        ({"pyproject.toml": "[tool.ruff]"}, ["ruff check ."]),
        ({"tox.ini": "[flake8]\nmax-line-length = 100", "mypy.ini": "[mypy]"}, []),
        (
            {"tox.ini": "[flake8]\nextend-exclude = a, b", "Makefile": "flake8"},
            ["flake8 --extend-exclude a,b,.venv,.github/actions/vibegit"],
        ),
        ({"requirements.txt": "mypy", "mypy.ini": "[mypy]\nfiles = a"}, ["mypy"]),
        ({"requirements.txt": "mypy", "mypy.ini": "[mypy]", "a/__init__.py": ""}, []),
    ],
)
def test_python_linters_run_only_where_the_project_uses_them(files, lints):
    assert found(files).checks == tuple(f"{PY} -m {lint}" for lint in lints)


def test_a_linter_is_installed_at_the_version_of_its_hook():
    hooks = "repos:\n  - repo: https://host.invalid/a/ruff-pre-commit\n    rev: v0.6.9\n"
    commands = found({"pyproject.toml": "[tool.ruff]", ".pre-commit-config.yaml": hooks})
    assert commands.setup[-1] == f"{PIP} ruff==0.6.9"


@pytest.mark.parametrize(
    ("files", "setup", "locks"),
    [
        (package(), "npm install --no-package-lock", False),
        (package() | {"package-lock.json": ""}, "npm ci", True),
        (
            package() | {"pnpm-lock.yaml": "", "package-lock.json": ""},
            "CI=true pnpm install --frozen-lockfile",
            True,
        ),
        (package() | {"yarn.lock": "# yarn lockfile v1"}, "yarn install --frozen-lockfile", True),
        (package() | {"yarn.lock": "__metadata:"}, "yarn install --immutable", True),
        (package(packageManager="yarn@1.22.0"), "yarn install --no-lockfile", False),
        (package() | {"bun.lockb": b"\xff"}, "bun install --frozen-lockfile", True),
        ({"package.json": "{broken"}, "npm install --no-package-lock", False),
    ],
)
def test_the_node_package_manager_follows_the_lock_file(files, setup, locks):
    commands = found(files)
    assert commands.setup == (setup,)
    assert bool(commands.lock) == locks


DIRECT = 'export CI=true PATH="$PWD/node_modules/.bin:$PATH" && '


@pytest.mark.parametrize(
    ("scripts", "checks"),
    [
        ({"test": 'echo "Error: no test specified" && exit 1'}, []),
        ({"test": "echo start && node t.js"}, ["CI=true npm run test"]),
        ({"test": "vitest", "lint": "eslint ."}, ["CI=true npm run test", "npm run lint"]),
        ({"test": "tape", "pretest": "npm run lint", "lint": "eslint ."}, ["CI=true npm run test"]),
        ({"test": "jest --watchAll --silent"}, [DIRECT + "jest --silent"]),
        ({"test": "jest --watchAll=false"}, ["CI=true npm run test"]),
        ({"test": "vitest watch"}, [DIRECT + "vitest"]),
        ({"test": "ng test"}, [DIRECT + "ng test --watch=false"]),
        ({"test": "ng test --watch false"}, ["CI=true npm run test"]),
        ({"test": "karma start k.js"}, [DIRECT + "karma start k.js --single-run"]),
        ({"test": "jest --watch", "test:ci": "jest"}, ["CI=true npm run test:ci"]),
        ({"build": "tsc", "typecheck": "tsc --watch"}, ["npm run build"]),
    ],
)
def test_node_checks_are_real_scripts_that_end(scripts, checks):
    assert list(found(package(scripts)).checks) == checks


def test_workspaces_are_tested_where_the_root_has_no_test():
    member = {"a/package.json": package({"test": "jest"})["package.json"]}
    assert found(package(workspaces=["a"]) | member).checks == (
        "CI=true npm run test --workspaces --if-present",
    )
    assert found(package() | member | {"pnpm-workspace.yaml": "packages: [a]"}).checks == (
        "CI=true pnpm --recursive --no-bail run test",
    )


def test_cargo_fetches_in_set_up_and_tests_offline():
    plain = found({"Cargo.toml": "[package]"})
    assert plain.setup[0] == "cargo fetch"
    assert plain.checks == ("cargo test --offline",)
    assert plain.lock == ()


def test_a_cargo_workspace_is_tested_and_linted_whole():
    whole = found({"Cargo.toml": "[workspace.lints.clippy]", "Cargo.lock": ""})
    assert whole.setup[0] == "cargo fetch --locked"
    assert whole.lock == ("cargo fetch",)
    assert whole.checks == (
        "cargo test --offline --workspace",
        "cargo clippy --offline --workspace --all-targets",
    )


def test_go_downloads_its_modules():
    assert found({"go.mod": ""}) == Commands(
        setup=("go mod download",), checks=("go vet ./...", "go test ./..."), lock=("go mod tidy",)
    )


def test_go_downloads_nothing_if_it_vendors():
    vendored = found({"go.mod": "", "vendor/modules.txt": ""})
    assert vendored.setup == ()
    assert vendored.lock == ("go mod tidy", "go mod vendor")


def test_a_mixed_project_gets_the_commands_of_each_part():
    web = package({"test": "jest"})["package.json"]
    files = {
        "go.mod": "",
        "frontend/package.json": web,
        "docs/package.json": web,
        "api/requirements.txt": "pytest",
    }
    checks = found(files).checks
    assert checks == (
        f"cd api && {PYTEST}",
        "cd frontend && CI=true npm run test",
        "go vet ./...",
        "go test ./...",
    )


def test_another_languages_tests_are_not_given_to_pytest():
    assert found({"Cargo.toml": "", "tests/it.rs": "", "requirements.txt": "mkdocs"}).checks == (
        "cargo test --offline",
    )


def test_manifests_are_known_at_any_depth():
    manifests = [
        "pyproject.toml",
        "a/b/package.json",
        "a/requirements/dev.txt",
        "dev-requirements.txt",
        "a/go.sum",
    ]
    others = [
        "src/setup.pyi",
        "docs/requirements.md",
        "requirements/a/notes.txt",
        "package.json/x",
        "Cargo.rs",
    ]
    assert list(filter(is_manifest, manifests + others)) == manifests


FILES = "pyproject.toml setup.py setup.cfg tox.ini requirements.txt Pipfile package.json Cargo.toml uv.lock"
KEYS = "project tool poetry group dependencies optional-dependencies dependency-groups test scripts workspace"
VALUES = st.recursive(
    st.one_of(st.integers(), st.text(max_size=5)),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
)


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(as_toml, value))}]" if isinstance(value, list) else json.dumps(value)


@settings(max_examples=60)
@given(
    st.dictionaries(
        st.sampled_from(FILES.split()),
        st.binary(max_size=20)
        | VALUES.map(json.dumps)
        | st.builds(lambda key, value: f"{key} = {as_toml(value)}", st.sampled_from(KEYS.split()), VALUES)
        | st.just("[" * 5000),
    )
)
def test_broken_manifests_still_give_well_formed_shell_lines(files):
    commands = found(files | TESTS)
    script = "\n".join([*commands.setup, *commands.checks, *commands.lock])
    assert subprocess.run(["sh", "-n", "-c", script]).returncode == 0
