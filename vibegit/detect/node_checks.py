"""The checks of a Node package, or of a whole workspace."""

import re
from collections.abc import Iterator

from vibegit.detect import node_ci, node_managers, node_scripts, node_workspaces
from vibegit.detect.folder import Folder
from vibegit.detect.node_ci import Step
from vibegit.detect.node_scripts import text
from vibegit.detect.scripts import package_scripts, rewriting
from vibegit.detect.scripts.call import operands

_RUNS_ONCE = ("test:ci", "test:run", "test:once", "test:unit")
# Of each row, the first that the package has.
_LINTS = (
    ("lint:check", "lint:ci", "check:lint", "lint"),
    ("typecheck", "type-check", "check-types", "types:check", "check:types"),
)
_NO_PACKAGES = re.compile(
    r"(?:^|/)(?:examples?|samples?|demos?|templates?|fixtures?|playgrounds?|docs?|website|e2e)(?:/|$)"
)
_PACKAGE_OF = {"tsc": "typescript", "biome": "@biomejs/biome"}


def checks(folder: Folder) -> list[str]:
    """Lines to start at the repository's root."""
    names = _test_scripts(folder)
    tests = list(_tests(folder))
    home = node_workspaces.root_of(folder)
    if not tests and home != folder and _test_scripts(home):
        return []  # it is tested from the workspace's root
    tests += _of_members(folder, names)
    found = [*tests, *folder.inside(*_lints(folder, names))]
    if not found and text(folder, "build"):
        return list(folder.inside(*filter(None, [node_scripts.line(folder, "build")])))
    return found


def _test_scripts(folder: Folder) -> list[str]:
    in_ci = [step.name for step in folder.once(node_ci.steps) if step.is_test and step.name]
    if in_ci and not _test_matches_ci(folder, in_ci):
        return _without_repeats(folder, in_ci)
    usual = [name for name in ("test", *_RUNS_ONCE) if text(folder, name)]
    ready = [name for name in usual if _is_ready(folder, name)]
    return (ready or in_ci or usual)[:1]


def _is_ready(folder: Folder, name: str) -> bool:
    return not node_scripts.watches(folder, name) and node_ci.works_offline(node_scripts.calls(folder, name))


def _test_matches_ci(folder: Folder, in_ci: list[str]) -> bool:
    """Whether CI runs the script `test`, whole or part by part."""
    if not text(folder, "test"):
        return False
    if any("test" in _reached(folder, name) for name in in_ci):
        return True
    parts = _reached(folder, "test")
    is_everyday = not any(name.startswith("test") and node_ci.is_special(name) for name in parts)
    return parts.issuperset(in_ci) and is_everyday and _is_ready(folder, "test")


def _reached(folder: Folder, name: str) -> set[str]:
    """The names of the package's own scripts that it runs, and its own."""
    calls = node_scripts.calls(folder, name) if name else []
    own = (call for call in calls if call.folder == folder.path and not package_scripts.is_for_members(call))
    return {package_scripts.script_of(call)[0] for call in own}


def _without_repeats(folder: Folder, names: list[str]) -> list[str]:
    """A script is dropped if it only runs the same tests again with coverage, or if another includes it."""

    def suites(name: str) -> set[tuple[str, ...]]:
        runners = filter(node_ci.is_runner, node_scripts.calls(folder, name))
        return {
            (call.folder, *(word for word in call.command if not re.match("--cov|--reporter", word)))
            for call in runners
        }

    found: list[str] = []
    seen: set[tuple[str, ...]] = set()
    for name in sorted(names, key=lambda name: ("cov" in name, -len(suites(name)))):
        if not found or suites(name) - seen:
            found.append(name)
            seen |= suites(name)
    return found


def _step(folder: Folder, name: str) -> Step:
    """How CI runs the script, by itself or inside another."""
    steps = folder.once(node_ci.steps)
    own = [step for step in steps if step.name == name]
    similar = [Step(name, (), [], step.builds) for step in steps if step.is_test]
    return [*own, *similar, Step(name, (), [], ())][0]


def _tests(folder: Folder) -> Iterator[str]:
    """CI=true is what makes Vitest and Create React App run once and exit."""
    lines = []
    for step in (_step(folder, name) for name in _test_scripts(folder)):
        if line := node_scripts.line(folder, step.name, *step.passed):
            lines.append((step, line))
    if not lines:
        direct = [step for step in folder.once(node_ci.steps) if step.is_test and _is_installed(folder, step)]
        lines = [(step, line) for step in direct[:1] if (line := _direct(folder, step))]
    for step, line in lines:
        yield from folder.inside(_after_builds(folder, step, _in_ci(line)))


def _in_ci(line: str) -> str:
    if line.startswith("export "):
        return line.replace("export ", "export CI=true ", 1)
    return f"export CI=true && {line}" if "&&" in line else f"CI=true {line}"


def _after_builds(folder: Folder, step: Step, line: str) -> str:
    """They share its line, since a check is also run alone, and set-up does not run again when sources change."""
    is_member = node_workspaces.root_of(folder) != folder
    is_shown_by_ci = not is_member and any(each.is_test for each in folder.once(node_ci.steps))
    builds = [] if is_shown_by_ci else _builds(folder, node_workspaces.needed_by(folder))
    reached = _reached(folder, step.name)
    if not reached.intersection(node_ci.BUILDS):
        builds += [
            node_scripts.line(folder, name) for name in dict.fromkeys(step.builds) if name not in reached
        ]
    return " && ".join([*filter(None, builds), line])


def _builds(folder: Folder, packages: list[Folder]) -> list[str]:
    """For those of the packages that cannot be imported until they are built."""
    found = []
    for package in filter(node_workspaces.is_unbuilt, packages):
        name = next((name for name in node_ci.BUILDS if text(package, name)), "")
        if line := name and node_scripts.line(package, name):
            found.append(node_scripts.elsewhere(folder, package, line))
    return found


def _of_members(folder: Folder, own: list[str]) -> list[str]:
    """The tests of the members that the root's own do not reach."""
    calls = [call for name in own for call in node_scripts.calls(folder, name)]
    runs_all = any(
        call.program in ("vitest", "jest") and not {*operands(call.arguments)} - {"run"} for call in calls
    )
    if runs_all or any(call.folder != folder.path for call in calls):
        return []
    everyone = list(folder.once(node_workspaces.members).values())
    members = [each for each in everyone if _test_scripts(each) and not _NO_PACKAGES.search(each.path)]
    together = {
        "npm": "npm run test --workspaces --if-present",
        "pnpm": "pnpm --recursive --no-bail run test",
    }
    line = together.get(folder.once(node_managers.manager).program)
    with_script = [each for each in everyone if each.json("package.json")["scripts"]["test"]]
    is_uniform = members == with_script and all(
        _test_scripts(each) == ["test"] and node_scripts.is_plain(each, "test") for each in members
    )
    if not members or not line or not is_uniform:
        return [line for member in members for line in _tests(member)]
    needed = [each for member in members for each in node_workspaces.needed_by(member)]
    needed += [member for member in members if _step(member, "test").builds]
    in_ci = [step.name for step in folder.once(node_ci.steps) if step.name in node_ci.BUILDS]
    builds = [node_scripts.line(folder, name) for name in in_ci[:1]] or _builds(
        folder, list(dict.fromkeys(needed))
    )
    return list(folder.inside(" && ".join([*filter(None, builds), f"CI=true {line}"])))


def _lints(folder: Folder, tests: list[str]) -> Iterator[str]:
    steps = folder.once(node_ci.steps)
    found = [step for step in steps if step.is_lint and (step.name or _is_installed(folder, step))]
    if not found and not any(step.is_test for step in steps):
        rows = ([name for name in row if text(folder, name)] for row in _LINTS)
        found = [Step(row[0], (), [], ()) for row in rows if row]
    seen = {call.command for name in tests for call in node_scripts.calls(folder, name)}
    for step in sorted(found, key=lambda step: not step.name):
        if step.name and node_scripts.watches(folder, step.name):
            continue
        calls = node_scripts.calls(folder, step.name) if step.name else step.calls
        work = {call.command for call in calls if node_ci.is_linter(call)} or {calls[-1].command}
        line = (
            node_scripts.line(folder, step.name, *step.passed, is_lint=True)
            if step.name
            else _direct(folder, step)
        )
        is_repeat = work <= seen or (not step.name and any(each[:1] == calls[0].command[:1] for each in seen))
        if line and not is_repeat:
            seen |= work
            reads_imports = any(re.search("ts|eslint|xo|svelte", call.program) for call in calls)
            yield _after_builds(folder, step, line) if reads_imports else line


def _is_installed(folder: Folder, step: Step) -> bool:
    """For a program that CI starts by itself, which `npx` might have downloaded."""
    program = step.calls[0].program
    packages = (place.json("package.json") for place in (folder, node_workspaces.root_of(folder)))
    declared = (
        package[kind][_PACKAGE_OF.get(program, program)]
        for package in packages
        for kind in ("dependencies", "devDependencies")
    )
    return not step.name and (program == "node" or any(declared))


def _direct(folder: Folder, step: Step) -> str:
    call = rewriting.checking_form(step.calls[0])
    return node_scripts.direct(folder, call.running(*call.command).line) if call else ""
