"""The test target of a Makefile or a justfile."""

import re
from collections.abc import Iterator

from vibegit.config import Commands
from vibegit.detect import scripts
from vibegit.detect.folder import Folder
from vibegit.detect.scripts import just, make
from vibegit.detect.scripts.call import UNKNOWN, Call, operands

PROCESSORS = '"$(getconf _NPROCESSORS_ONLN)"'
"""For a parallel build. `make -j` with no number starts every job at once."""

_FILES = ("GNUmakefile", "makefile", "Makefile")
_TARGETS = ("test", "check", "tests", "unittest", "unit-test", "unit-tests", "test-unit", "test-all")
_CHECK_NOTHING = {"echo", "printf", "true", ":", "mkdir", "rm", "touch", "make", "just"}
# Each needs a set-up, which only the folder with its manifest has.
_MANIFESTS = {
    "pyproject.toml": ("pytest", "tox", "nox", "uv", "poetry"),
    "package.json": ("npm", "pnpm", "yarn", "bun", "jest", "vitest"),
    "Cargo.toml": ("cargo",),
    "go.mod": ("go",),
    "pom.xml": ("mvn", "mvnw"),
    "build.gradle": ("gradle", "gradlew"),
    "Gemfile": ("bundle", "rspec"),
}


def commands(folder: Folder) -> Commands | None:
    lines = [line for line in _candidates(folder) if _is_a_check(folder, line)]
    if not lines:
        return None
    in_ci = [call for call in scripts.ci_calls(folder) if not call.callers]
    run_by_ci = {f"{call.program} {goal}" for call in in_ci for goal in _goals(call)}
    line = next((line for line in lines if line in run_by_ci), lines[0])
    program, target = line.split()
    if program == "make" and folder.has(target) and not _is_phony(folder, target):
        line = f"make --always-make {target}"  # or make would find the folder of that name up to date
    if program == "make" and "make all" in run_by_ci and not scripts.rewrites(folder, "make"):
        line = f"make && {line}"
    return Commands(checks=folder.inside(line))


def has_makefile(folder: Folder) -> bool:
    return folder.has(*_FILES)


def _candidates(folder: Folder) -> Iterator[str]:
    if has_makefile(folder) and not _is_part_of_another(folder):
        yield from (f"make {target}" for target in _TARGETS if target in make.targets(folder))
    yield from (f"just {recipe}" for recipe in _TARGETS if recipe in just.recipes(folder))


def _is_part_of_another(folder: Folder) -> bool:
    """In a recursive build, the Makefile above sets its variables and builds what it links with."""
    if folder.path == ".":
        return False
    if re.search(r"(?m)^-?include\s+(?:\.\./|\$)", _text(folder)):
        return True
    name = re.escape(folder.path.rpartition("/")[2])
    names_it = re.compile(rf"(?:-C|\bcd|DIRS\s*\S?=.*)\s*\S*\b{name}\b")
    return any(names_it.search(_text(parent)) and commands(parent) for parent in folder.parents)


def _is_a_check(folder: Folder, line: str) -> bool:
    calls = scripts.calls(folder, line)[1:]
    can_fail = any(
        call.is_required and (call.program not in _CHECK_NOTHING or UNKNOWN in call.line) for call in calls
    )
    return (
        can_fail
        and not any(_is_for_a_package(folder, call) for call in calls)
        and not scripts.rewrites(folder, line)
    )


def _is_for_a_package(folder: Folder, call: Call) -> bool:
    """A monorepo's Makefile may only hand on to its packages, each of which has its own commands."""
    if UNKNOWN in call.folder or (call.program == "make" and UNKNOWN in call.line):
        return any(below.has(*_MANIFESTS) for below in (*folder.glob("*"), *folder.glob("*/*")))
    for manifest, programs in _MANIFESTS.items():
        if call.program in programs:
            return call.folder != folder.path or not folder.has(manifest)
    return False


def _goals(call: Call) -> list[str]:
    words = [word for word in operands(call.arguments) if re.fullmatch(r"[^\W\d][\w-]*", word)]
    return words or ["all"]


def _is_phony(folder: Folder, target: str) -> bool:
    return any(target in names.split() for names in re.findall(r"(?m)^\.PHONY\s*:(.*)", _text(folder)))


def _text(folder: Folder) -> str:
    name = next((name for name in _FILES if folder.has(name)), None)
    return re.sub(r"\\\r?\n", " ", folder.text(name)) if name else ""
