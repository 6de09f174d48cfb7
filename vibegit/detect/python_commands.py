"""Puts together the lines of a Python project, or of a uv workspace and its members."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from vibegit.config import Commands
from vibegit.detect import python_runs, python_setup
from vibegit.detect.folder import Folder
from vibegit.detect.python_plan import Plan, plan
from vibegit.detect.python_tools import Check
from vibegit.detect.scripts.call import Call, Default, join


def commands(folder: Folder) -> Commands:
    home = next((place for place in (folder, *folder.parents) if folder in place.once(_workspace)), None)
    own = folder.once(plan)
    if home is None:
        found = python_setup.commands(folder, own.bundles, own.tools)
        return found.but(checks=(*_tests(folder, own), *_linters(folder, own.linters)))
    everyone = home.once(_workspace)
    bundles = [bundle for member in everyone for bundle in member.once(plan).bundles]
    found = python_setup.uv_sync(home, bundles, "--all-packages")
    plans = list(_whole_workspace(home, everyone[1:])) if folder == home else [own]
    if folder != home and not own.tests:
        return found  # with no checks, a member is left to the root's
    additions = (
        line
        for each in plans
        for line in python_setup.uv_additions(home, found.setup[0], each.bundles, each.tools)
    )
    tests = [line for each in plans for line in _tests(home, each)]
    at_root = {linter.needs for linter in own.linters}
    linters = own.linters + [
        linter for each in plans for linter in each.linters if linter.needs not in at_root
    ]
    return found.but(
        setup=tuple(dict.fromkeys([*found.setup, *additions])), checks=(*tests, *_linters(home, linters))
    )


def _workspace(folder: Folder) -> list[Folder]:
    """The root and then the members, or nothing if the folder is not the root of a uv workspace."""
    table = folder.toml("pyproject.toml")["tool"]["uv"]["workspace"]
    excluded = [folder, *(place for pattern in table["exclude"].lines for place in folder.glob(pattern))]
    places = dict.fromkeys(place for pattern in table["members"].lines for place in folder.glob(pattern))
    members = [place for place in places if place not in excluded and place.has("pyproject.toml")]
    return [folder, *members] if members else []


def _whole_workspace(home: Folder, members: list[Folder]) -> Iterator[Plan]:
    own = home.once(plan)
    settings = home.toml("pyproject.toml")["tool"]["pytest"]
    listed = (settings["ini_options"] or settings)["testpaths"].lines
    default = [place.path for pattern in listed for place in home.glob(pattern)] or [home.path]
    covered = [
        path
        for test in own.tests
        for path in python_runs.targets(home.root, Call(("python", *test.arguments), test.folder)) or default
    ]
    if own.is_guess and not listed:
        # Members often have test modules of the same name, which one run of pytest cannot import.
        covered = [home.below(name).path for name in ("tests", "test") if _has_own_tests(home.below(name))]
        paths = [path.rpartition("/")[2] for path in covered]
        tests = [Check(test.folder, (*test.arguments, *paths)) if test.needs else test for test in own.tests]
        own = replace(own, tests=tests if paths else [])
    yield own
    for member in members:
        if not any(
            python_runs.holds(path, member.path) or python_runs.holds(member.path, path) for path in covered
        ):
            yield member.once(plan)


def _has_own_tests(folder: Folder) -> bool:
    """As opposed to holding members."""
    return bool(folder.names) and not any(map(python_runs.is_project, folder.glob("*")))


def _tests(home: Folder, found: Plan) -> Iterator[str]:
    for test in found.tests:
        steps = [_line(home, step) for step in (found.build, test) if step]
        yield from home.root.below(test.folder).inside(" && ".join(steps))


def _linters(home: Folder, linters: list[Check]) -> Iterator[str]:
    for linter in linters:
        yield from home.root.below(linter.folder).inside(_line(home, linter))


def _line(home: Folder, check: Check) -> str:
    env = [_assignment(name, value) for name, value in check.env]
    if home.path != "." and home.path == check.folder and home.toml("pyproject.toml")["project"]["scripts"]:
        env.append('PATH="$PWD/.venv/bin:$PATH"')  # only the root's environment is on the path already
    return " ".join([*env, python_setup.python(home, check.folder), join(check.arguments)])


def _assignment(name: str, value: str) -> str:
    quoted = shlex.quote(value)
    return f"{name}=${{{name}:-{quoted}}}" if isinstance(value, Default) else f"{name}={quoted}"
