"""Guesses a Python project's test runner and linters from its settings, for when no script of its own runs them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from vibegit.config import ACTION_COPY
from vibegit.detect.folder import Folder, Value

_TEST_FOLDERS = ("tests", "test", "testing")
_TEST_FILE = re.compile(r"(?:test_.*|.*_test|tests?)\.py")
_SCRIPTS = (".pre-commit-config.yaml", "tox.ini", "noxfile.py", "Makefile", "justfile")
_PLUGINS = {
    "pytest-cov": "--cov",
    "pytest-xdist": r"-n[ =]?(?:auto|logical|\d)|--numprocesses|--dist\b",
    "pytest-timeout": "--timeout",
    "pytest-rerunfailures": "--reruns",
}
_FLAKE8_FILES = (".flake8", "setup.cfg", "tox.ini")


@dataclass(frozen=True)
class Check:
    folder: str
    arguments: tuple[str, ...]
    """For Python."""
    needs: tuple[str, ...] = ()
    """The distributions that have to be installed for it, its own first."""
    env: tuple[tuple[str, str], ...] = ()


def linters(folder: Folder, declared: set[str]) -> list[Check]:
    """`declared` names every distribution that the project asks for anywhere."""
    return [lint for lint in _linters(folder) if _in_use(folder, lint.needs[0], declared)]


def linter(folder: Folder, tool: str, *arguments: str) -> Check:
    """With the options that keep it from fixing files, and from reading `.venv`."""
    if (
        tool == "ruff"
        and arguments[:1] != ("format",)
        and _ruff_fixes(folder)
        and "--no-fix" not in arguments
    ):
        arguments = (*arguments, "--no-fix")
    if tool == "flake8" and not any(word.startswith("--extend-exclude") for word in arguments):
        # The option replaces the project's own list, so that is repeated.
        flake8 = _section(folder, "flake8", *_FLAKE8_FILES)
        own = re.findall(r"[^,\s]+", flake8["extend-exclude"].text or flake8["extend_exclude"].text)
        own += folder.toml("pyproject.toml")["tool"]["flake8"]["extend-exclude"].lines
        arguments = (*arguments, "--extend-exclude", ",".join([*own, ".venv", ACTION_COPY]))
    return Check(folder.path, ("-m", tool, *arguments), (tool,))


def _ruff_fixes(folder: Folder) -> bool:
    return any(
        settings["fix"].raw is True
        for place in (folder, *folder.parents)
        for settings in (
            place.toml("pyproject.toml")["tool"]["ruff"],
            place.toml("ruff.toml"),
            place.toml(".ruff.toml"),
        )
    )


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
        if folder.has(f"{name}/__init__.py", f"{name}/conftest.py", *_test_files(folder, name))
        or (folder.has(name) and not is_mixed)
    ]


def _test_files(folder: Folder, tests: str) -> list[str]:
    return [f"{tests}/{name}" for name in folder.below(tests).names if _TEST_FILE.fullmatch(name)][:20]


def tests(folder: Folder, declared: set[str]) -> Iterator[Check]:
    settings = _pytest_settings(folder)
    folders = _test_folders(folder)
    files = sorted(name for name in folder.names if _TEST_FILE.fullmatch(name))
    uses_pytest = (
        settings is not None
        or any(name.startswith("pytest") for name in declared)
        or folder.has("conftest.py", *(f"{name}/conftest.py" for name in folders))
    )
    if not uses_pytest and folder.has("manage.py"):
        yield Check(folder.path, ("manage.py", "test", "--noinput"))
    elif not uses_pytest and (folders or files) and _uses_unittest(folder, folders, files):
        yield Check(folder.path, ("-m", "unittest", "discover", *_start_folder(folder, folders)))
    elif uses_pytest or folders or files:
        # pytest finds unittest's cases too, so it is the safe guess. It skips tests.py unless named.
        named = [name for name in files if name in ("test.py", "tests.py") and not folders]
        yield pytest(folder, *named)


def pytest(folder: Folder, *arguments: str) -> Check:
    options = " ".join([_pytest_settings(folder) or "", *arguments])
    plugins = [name for name, option in _PLUGINS.items() if re.search(rf"(?<![\w-])(?:{option})", options)]
    return Check(folder.path, ("-m", "pytest", *arguments), ("pytest", *plugins))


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
    """By the project's own scripts, or else by its first test files."""
    scripts = folder.text("tox.ini") + folder.text("Makefile")
    if "pytest" in scripts or "-m unittest" in scripts:
        return "pytest" not in scripts
    inside = [path for tests in folders for path in _test_files(folder, tests)]
    sources = [source for source in map(folder.text, [*files, *inside]) if source]
    return bool(sources) and all(
        "TestCase" in source and not re.search(r"pytest|^def test", source, re.MULTILINE)
        for source in sources
    )


def _start_folder(folder: Folder, folders: list[str]) -> list[str]:
    """Discovery does not enter a folder that is not a package."""
    return ["-s", folders[0]] if folders and not folder.has(f"{folders[0]}/__init__.py") else []


def _linters(folder: Folder) -> Iterator[Check]:
    tool = folder.toml("pyproject.toml")["tool"]
    if tool["ruff"] or folder.has("ruff.toml", ".ruff.toml"):
        yield linter(folder, "ruff", "check", ".")
    if _section(folder, "flake8", *_FLAKE8_FILES):
        yield linter(folder, "flake8")
    mypy = _section(folder, "mypy", "mypy.ini", ".mypy.ini", "setup.cfg") or tool["mypy"]
    if mypy["files"] or mypy["packages"] or mypy["modules"]:  # any other target would be made up
        yield linter(folder, "mypy")


def _section(folder: Folder, name: str, *paths: str) -> Value:
    """From the first of the INI files that has it."""
    for path in paths:
        if section := folder.ini(path)[name]:
            return section
    return Value()
