"""Decides a Python project's checks, and the lists of requirements that they need."""

import re
from dataclasses import dataclass, replace

from vibegit.detect import python_arguments, python_runs, python_tools
from vibegit.detect import python_dependencies as dependencies
from vibegit.detect.folder import Folder
from vibegit.detect.python_dependencies import Bundle, Declaration, distribution, distributions, provided
from vibegit.detect.python_installs import installed_for
from vibegit.detect.python_runs import TYPE_CHECKERS, Run
from vibegit.detect.python_tools import Check
from vibegit.detect.scripts import pre_commit

_BASE_FILES = ("requirements.txt", "requirements/base.txt")
_LOCK_FILES = ("uv.lock", "poetry.lock")
_HOOK_REPOSITORIES = {"ruff": "ruff-pre-commit", "mypy": "mirrors-mypy"}


@dataclass
class Plan:
    tests: list[Check]
    is_guess: bool
    """Whether the tests were found in none of the project's scripts."""
    build: Check | None
    linters: list[Check]
    bundles: list[Bundle]
    tools: list[str]
    """Requirements of the linters. They are installed last and apart, so that no pin of theirs can fail the rest."""


def plan(folder: Folder) -> Plan:
    offered = folder.once(dependencies.offered)
    own = _own_requirements(folder)
    base = _base_files(folder)
    declared = own | provided([*offered, *base])
    runs = python_runs.tests(folder)
    tests = [python_arguments.test(folder.root, run.call) for run in runs]
    tests = list(dict.fromkeys(tests)) or list(python_tools.tests(folder, declared))
    bundles = _unpinned_where_varied(folder, installed_for(folder, runs[-1])) if runs else []
    runner = {name for test in tests for name in test.needs[:1]}
    if not bundles or not runner <= own | provided(bundles):
        bundles = [*base, *bundles, *dependencies.for_tests(offered)]
    elif not python_runs.is_project(folder):
        bundles = [*base, *bundles]
    build = _build(runs[0]) if runs else None
    for tool in (tool for check in filter(None, [*tests, build]) for tool in check.needs):
        if tool not in own | provided(bundles):
            bundles += dependencies.smallest_with(offered, tool) or [Bundle(Declaration.LIST, "", "", [tool])]
    found = Plan(tests, not runs, build, [], bundles, [])
    linters = python_runs.linters(folder)
    for run in linters:
        if (check := python_arguments.linter(folder, run.call)) and check not in found.linters:
            _add_linter(folder, found, check, run)
    if not linters and not any(run.is_in_ci for run in runs):
        for check in python_tools.linters(folder, declared):
            _add_linter(folder, found, check, None)
    return found


def _own_requirements(folder: Folder) -> set[str]:
    pipfile = folder.toml("Pipfile")
    lines = folder.toml("pyproject.toml")["project"]["dependencies"].lines
    return distributions(lines + pipfile["packages"].names + pipfile["dev-packages"].names)


def _base_files(folder: Folder) -> list[Bundle]:
    if folder.has(*_LOCK_FILES, "Pipfile"):
        return []
    return [dependencies.file(folder, path, "") for path in _BASE_FILES if folder.has(path)]


def _unpinned_where_varied(folder: Folder, bundles: list[Bundle]) -> list[Bundle]:
    """A version that differs across CI's matrix may not suit this machine's Python, so pip chooses."""
    if not any(line != distribution(line) for each in bundles if not each.name for line in each.requirements):
        return bundles
    others = (bundle for run in python_runs.all_tests(folder) for bundle in installed_for(folder, run))
    lines = {line for bundle in others if not bundle.name for line in bundle.requirements}
    names = [distribution(line) for line in lines if ";" not in line]

    def loosened(line: str) -> str:
        return re.split(r"[<>=!~ ]", line)[0] if names.count(distribution(line)) > 1 else line

    return [
        each if each.name else replace(each, requirements=[*map(loosened, each.requirements)])
        for each in bundles
    ]


def _build(run: Run) -> Check | None:
    """Extensions that are compiled in place have to follow each change to their sources."""
    for call in run.earlier:
        is_in_place = {"-i", "--inplace"}.intersection(call.arguments)
        if (
            call.command[:3] == ("python", "setup.py", "build_ext")
            and is_in_place
            and call.folder == run.call.folder
        ):
            return Check(call.folder, ("setup.py", "build_ext", "--inplace"), ("setuptools",))
    return None


def _add_linter(folder: Folder, found: Plan, check: Check, run: Run | None) -> None:
    found.linters.append(check)
    tool = check.needs[0]
    installed = _own_requirements(folder) | provided(found.bundles)
    lists = installed_for(folder, run) if run else []
    if tool not in installed | provided(lists):
        lists += dependencies.smallest_with(folder.once(dependencies.offered), tool)
    lists = [bundle for bundle in lists if bundle not in found.bundles]
    if tool not in TYPE_CHECKERS:
        lists = [bundle for bundle in lists if any(_serves(tool, name) for name in bundle.provides)]
    lines = []
    for bundle in lists:
        # A plugin would change what pytest collects.
        adds_plugin = any(name.startswith("pytest-") for name in bundle.provides - installed)
        is_declared = bundle.kind in (Declaration.EXTRA, Declaration.GROUP, Declaration.POETRY_GROUP)
        if is_declared and not adds_plugin and (tool in TYPE_CHECKERS or _locked_version(folder, tool)):
            found.bundles.append(bundle)
        else:
            lines += _lines_for(tool, bundle, installed)
    for word in run.call.words[: len(run.call.launcher) + 1] if run else ():
        if pinned := re.fullmatch(rf"{tool}(?:@|==)(\d[\d.]*)", word):
            lines.insert(0, f"{tool}=={pinned[1]}")
    if tool not in installed | provided(found.bundles):
        lines.append(tool)
    for line in lines:
        if distribution(line) not in map(distribution, found.tools):
            found.tools.append(_pinned(folder, line))


def _serves(tool: str, name: str) -> bool:
    is_stub = name.startswith("types-") or name.endswith("-stubs")
    is_plugin = tool in name.split("-") or (tool, name) == ("flake8", "pep8-naming")
    return not name.startswith("pytest") and (is_plugin or (is_stub and tool in TYPE_CHECKERS))


def _lines_for(tool: str, bundle: Bundle, installed: set[str]) -> list[str]:
    lines = [line for line in bundle.requirements if distribution(line) and "/" not in line]
    if tool not in TYPE_CHECKERS or bundle.kind is Declaration.FILE:
        return [line for line in lines if _serves(tool, distribution(line))]
    return [
        line
        for line in lines
        if distribution(line) == tool or not (distribution(line) in installed or line.startswith("pytest-"))
    ]


def _pinned(folder: Folder, line: str) -> str:
    """At the version of the project's lock file or hook, since a newer linter finds new problems."""
    if line != distribution(line):
        return line
    hook = _HOOK_REPOSITORIES.get(line, line)
    version = _locked_version(folder, line) or pre_commit.version(folder.root, f"/{hook}")
    return f"{line}=={version}" if version else line


def _locked_version(folder: Folder, name: str) -> str:
    for text in (place.text(path) for place in (folder, *folder.parents) for path in _LOCK_FILES):
        if found := re.search(rf'\nname = "{re.escape(name)}"\r?\nversion = "([\w.]+)"', text):
            return found[1]
    return ""
