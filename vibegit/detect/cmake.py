"""The commands of a CMake project."""

import posixpath
import re
import shlex

from vibegit.config import BUILD_FOLDER, Commands
from vibegit.detect import cmake_files, make, scripts
from vibegit.detect.cmake_files import LISTS, Command
from vibegit.detect.folder import Folder

# The checks configure afresh, so a change to a CMake file needs no new set-up.
MANIFESTS: tuple[str, ...] = ()

_DOWNLOADS = {"fetchcontent_declare", "cpmaddpackage", "cpmfindpackage"}
_BUILDS_AN_EXTENSION = re.compile(r"SKBUILD|pybind11_add_module|nanobind_add_module|CMAKE_JS_")
_TEST_TARGET = re.compile(r"(?i)check|(?:all|build|unit)?[-_]?tests?|test[-_]?deps")


def commands(folder: Folder) -> Commands | None:
    """Only for a project with tests. See `build_only`."""
    if not _is_project(folder) or _ci_prefers_make(folder):
        return None
    found = folder.once(cmake_files.read)
    steps = _build_and_test(folder, found)
    return _commands(folder, found, steps) if steps else None


def build_only(folder: Folder) -> Commands | None:
    if not _is_project(folder):
        return None
    return _commands(folder, folder.once(cmake_files.read), [_build()])


def _is_project(folder: Folder) -> bool:
    if not folder.has(LISTS):
        return False
    text = folder.text(LISTS)
    if _BUILDS_AN_EXTENSION.search(text) and folder.has("pyproject.toml", "setup.py", "package.json"):
        return False  # the package manager runs CMake, with variables that only it knows
    if not re.search(r"(?im)^\s*project\s*\(", text):
        return False
    above = (parent for parent in folder.parents if parent.has(LISTS))
    return not any(command.folder == folder for top in above for command in top.once(cmake_files.read))


def _ci_prefers_make(folder: Folder) -> bool:
    if not make.has_makefile(folder):
        return False
    programs = {call.program for job in scripts.ci_jobs(folder) for call in job.calls}
    return "make" in programs and programs.isdisjoint(("cmake", "ctest")) and bool(make.commands(folder))


def _commands(folder: Folder, found: list[Command], steps: list[str]) -> Commands:
    """One line, so that no test ever runs a program that an earlier build left."""
    switches = cmake_files.test_switches(found, _set_by_ci(folder))
    setup = f"mkdir -p {BUILD_FOLDER}"
    downloads = any(command.name in _DOWNLOADS for command in found)
    if downloads:
        switches["FETCHCONTENT_UPDATES_DISCONNECTED"] = "ON"
    configure = " ".join(
        [f"cmake -B {BUILD_FOLDER}", *(f"-D{name}={value}" for name, value in switches.items())]
    )
    if downloads:  # configuring is what downloads them, and the checks have no network
        setup += f" && echo '*' > {BUILD_FOLDER}/.gitignore && {configure}"
    # A cache would keep an option's old default. The objects stay, so the build is still incremental.
    line = " && ".join([*_put_back(folder, found), f"rm -f {BUILD_FOLDER}/CMakeCache.txt", configure, *steps])
    return Commands(setup=folder.inside(setup), checks=folder.inside(line))


def _build_and_test(top: Folder, found: list[Command]) -> list[str]:
    """Empty if there are no tests."""
    enabling = [
        command.folder
        for command in found
        if command.name == "enable_testing" or (command.name, command.first) == ("include", "CTest")
    ]
    targets = [
        command
        for command in found
        if command.name == "add_custom_target" and _TEST_TARGET.fullmatch(command.first)
    ]
    running = [target.first for target in targets if "COMMAND" in target.arguments]
    gathering = [target.first for target in targets if target.first not in running]
    is_left_out = any(
        "EXCLUDE_FROM_ALL" in command.arguments for command in found if _is_about_tests(command)
    )
    if running and (not enabling or (is_left_out and not gathering)):
        return [_build(), f"CTEST_OUTPUT_ON_FAILURE=1 CTEST_NO_TESTS_ACTION=error {_build(running[0])}"]
    if not enabling:
        return []
    # CTest finds only the tests at or below the folder that enabled them.
    start = posixpath.normpath(f"{BUILD_FOLDER}/{posixpath.relpath(f'/{enabling[0].path}', f'/{top.path}')}")
    builds = [_build(), *map(_build, gathering[:1] if is_left_out else ())]
    return [*builds, f"cd {shlex.quote(start)}", "ctest --output-on-failure --no-tests=error"]


def _is_about_tests(command: Command) -> bool:
    return "test" in f"{posixpath.basename(command.folder.path)} {command.first}".lower()


def _build(target: str = "") -> str:
    line = f"cmake --build {BUILD_FOLDER} --parallel {make.PROCESSORS}"
    return f"{line} --target {target}" if target else line


def _set_by_ci(folder: Folder) -> dict[str, str]:
    calls = (call for job in scripts.ci_jobs(folder) for call in job.calls if call.program == "cmake")
    return dict(pair for call in calls for pair in re.findall(r"-D ?([\w-]+)(?::\w+)?=(\w+)", call.line))


def _put_back(top: Folder, found: list[Command]) -> list[str]:
    """Some projects move a tracked header out of the way when they are configured. That must not be committed."""
    moves = []
    for command in found:
        if (command.name, command.first) == ("file", "RENAME") and len(command.arguments) > 2:
            old, new = (cmake_files.place(top, command, path).path for path in command.arguments[1:3])
            old, new = (posixpath.relpath(f"/{path}", f"/{top.path}") for path in (old, new))
            if top.has(old) and re.fullmatch(r"[\w./-]+", old + new, re.ASCII):
                moves.append(f"mv '$PWD/{new}' '$PWD/{old}' 2>/dev/null")
    return [f'trap "{"; ".join(moves)}" EXIT'] if moves else []
