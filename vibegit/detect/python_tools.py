"""Which test runner and linters a Python project uses, and how to call them."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from vibegit.config import ACTION_COPY
from vibegit.detect.folder import Folder, Value

PYTHON = ".venv/bin/python"

_TEST_FOLDERS = ("tests", "test", "testing")
_TEST_FILE = re.compile(r"(?:test_.*|.*_test|tests?)\.py")
_SCRIPTS = (".pre-commit-config.yaml", "tox.ini", "noxfile.py", "Makefile", "justfile")
_NOT_SOURCE = (*_TEST_FOLDERS, "docs", "doc", "examples", "benchmarks", "scripts")


@dataclass(frozen=True)
class CheckLine:
    line: str
    needs: tuple[str, ...] = ()
    """The distributions that have to be installed for it."""


def checks(folder: Folder, declared: set[str]) -> list[CheckLine]:
    """`declared` names every distribution that the project asks for anywhere."""
    linters = [lint for lint in _linters(folder) if _in_use(folder, lint.needs[0], declared)]
    return [*_tests(folder, declared), *linters]


def _in_use(folder: Folder, tool: str, declared: set[str]) -> bool:
    """Settings for the older linters often outlive their use, or are only there for editors."""
    if tool == "ruff" or tool in declared:
        return True
    # A section heading such as `[flake8]` is no sign of use.
    return any(tool in re.sub(r"(?m)^\[.*", "", folder.text(path)) for path in _SCRIPTS)


def _test_folders(folder: Folder) -> list[str]:
    """Beside another language's manifest, a folder of tests has to show that it holds Python."""
    is_mixed = folder.has("package.json", "Cargo.toml", "go.mod")
    return [
        name
        for name in _TEST_FOLDERS
        if folder.has(f"{name}/__init__.py", f"{name}/conftest.py", *_guessed_tests(folder, name))
        or (folder.has(name) and not is_mixed)
    ]


def _guessed_tests(folder: Folder, tests: str) -> list[str]:
    return [f"{tests}/test_{name.removesuffix('.py')}.py" for name in folder.names]


def _tests(folder: Folder, declared: set[str]) -> Iterator[CheckLine]:
    settings = _pytest_settings(folder)
    folders = _test_folders(folder)
    files = sorted(name for name in folder.names if _TEST_FILE.fullmatch(name))
    uses_pytest = (
        settings is not None
        or any(name.startswith("pytest") for name in declared)
        or folder.has("conftest.py", *(f"{name}/conftest.py" for name in folders))
    )
    if not uses_pytest and folder.has("manage.py"):
        yield CheckLine(f"{PYTHON} manage.py test --noinput")
    elif not uses_pytest and (folders or files) and _uses_unittest(folder, folders, files):
        yield CheckLine(f"{PYTHON} -m unittest discover{_start_folder(folder, folders)}")
    elif uses_pytest or folders or files:
        # pytest finds unittest's cases too, so it is the safe guess. It skips tests.py unless named.
        named = "".join(f" {name}" for name in files if name in ("test.py", "tests.py") and not folders)
        plugins = ("pytest-cov",) if "--cov" in (settings or "") else ()
        yield CheckLine(f"{PYTHON} -m pytest{named}", ("pytest", *plugins))


def _pytest_settings(folder: Folder) -> str | None:
    places = (
        folder.toml("pyproject.toml")["tool"]["pytest"],
        folder.ini("setup.cfg")["tool:pytest"],
        folder.ini("tox.ini")["pytest"],
    )
    files = [name for name in ("pytest.ini", ".pytest.ini", "pytest.toml") if folder.has(name)]
    found = [*(str(place.raw) for place in places if place), *map(folder.text, files)]
    return " ".join(found) if found else None


def _uses_unittest(folder: Folder, folders: list[str], files: list[str]) -> bool:
    """By the project's own scripts, or else by those of its test files whose names can be guessed."""
    scripts = folder.text("tox.ini") + folder.text("Makefile")
    if "pytest" in scripts or "-m unittest" in scripts:
        return "pytest" not in scripts
    guesses = [path for tests in folders for path in _guessed_tests(folder, tests)]
    sources = [source for source in map(folder.text, [*files, *guesses]) if source]
    return bool(sources) and all(
        "TestCase" in source and not re.search(r"pytest|^def test", source, re.MULTILINE)
        for source in sources
    )


def _start_folder(folder: Folder, folders: list[str]) -> str:
    """Discovery does not enter a folder that is not a package."""
    return f" -s {folders[0]}" if folders and not folder.has(f"{folders[0]}/__init__.py") else ""


def _linters(folder: Folder) -> Iterator[CheckLine]:
    tool = folder.toml("pyproject.toml")["tool"]
    if tool["ruff"] or folder.has("ruff.toml", ".ruff.toml"):
        yield CheckLine(f"{PYTHON} -m ruff check .", ("ruff",))
    if flake8 := _section(folder, "flake8", ".flake8", "setup.cfg", "tox.ini"):
        # The option replaces the project's own list, so that is repeated.
        own = re.findall(r"[^,\s]+", flake8["extend-exclude"].text or flake8["extend_exclude"].text)
        excluded = ",".join([*own, ".venv", ACTION_COPY])
        yield CheckLine(f"{PYTHON} -m flake8 --extend-exclude {shlex.quote(excluded)}", ("flake8",))
    mypy = _section(folder, "mypy", "mypy.ini", ".mypy.ini", "setup.cfg") or tool["mypy"]
    if mypy:
        has_targets = mypy["files"] or mypy["packages"] or mypy["modules"]
        targets = [] if has_targets else _sources(folder)
        yield CheckLine(shlex.join([PYTHON, "-m", "mypy", *targets]), ("mypy",))


def _section(folder: Folder, name: str, *paths: str) -> Value:
    """From the first of the INI files that has it."""
    for path in paths:
        if section := folder.ini(path)[name]:
            return section
    return Value()


def _sources(folder: Folder) -> list[str]:
    if folder.has("src"):
        return ["src"]
    packages = [name for name in folder.names if folder.has(f"{name}/__init__.py")]
    return sorted(set(packages).difference(_NOT_SOURCE)) or ["."]
