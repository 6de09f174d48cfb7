"""The commands in a CMake project's files, and which of its options switch its tests on."""

import re
from dataclasses import dataclass

from vibegit.detect.folder import Folder

LISTS = "CMakeLists.txt"

_MAX_FILES = 200
_STRING = r'"(?>(?:[^"\\]|\\.)*)"'
_COMMENT = re.compile(rf"({_STRING})|#\[(=*)\[.*?\]\2\]|#[^\n]*", re.DOTALL)
_COMMAND = re.compile(
    rf'^[ \t]*(\w+)[ \t]*\(((?>(?:{_STRING}|[^()"]|\([^()]*+\))*))\)', re.DOTALL | re.MULTILINE
)
_OWN_FOLDER = re.compile(r"\$\{(?:CMAKE_CURRENT_(?:SOURCE|LIST)_DIR)\}/?")
_TOP_FOLDER = re.compile(r"\$\{\w+_SOURCE_DIR\}/?")
_OTHERS_CODE = re.compile(
    r"(?i)(^|/)((third|3rd)[-_]?party|vendor(ed)?|extern(als?)?|deps|contrib|googletest)(/|$)"
)

_TESTS = {"TEST", "TESTS", "TESTING", "UNITTEST", "UNITTESTS", "TESTSUITE"}
_FILLERS = {"BUILD", "ENABLE", "ENABLED", "WITH", "OPTION", "OPT", "UNIT", "INCLUDE"}
_NEGATIONS = {"WITHOUT", "DISABLE", "NO", "SKIP"}
_SPECIAL = re.compile(
    r"FUZZ.*|PERF.*|BENCH|CUDA|GPU|MPI|INSTALL|INTEGRATION|STRESS|SLOW|LONG|EXTRA|ALL|NETWORK|ONLINE|VALGRIND"
    r"|COVERAGE|SYSTEM|USE|EXTERNAL|DOWNLOAD|FETCH|GOOGLE|PYTHON|JAVA|RUN|ONLY"
)
_TRUE = {"ON", "TRUE", "YES", "Y", "1"}
_FALSE = {"OFF", "FALSE", "NO", "N", "0"}


@dataclass(frozen=True)
class Command:
    name: str
    """In lower case."""
    arguments: tuple[str, ...]
    folder: Folder
    """The folder whose CMakeLists.txt runs it."""

    @property
    def first(self) -> str:
        return self.arguments[0] if self.arguments else ""


def read(top: Folder) -> list[Command]:
    """With those of included files and added folders, whatever the conditions, but not of vendored code."""
    found: list[Command] = []
    seen: set[str] = set()
    pending = [(top, top.below(LISTS))]
    project = ""
    while pending and len(seen) < _MAX_FILES:
        folder, file = pending.pop(0)
        if file.path in seen or _OTHERS_CODE.search(file.path.removeprefix(top.path)):
            continue
        seen.add(file.path)
        for name, text in _COMMAND.findall(_COMMENT.sub(r"\1", top.root.text(file.path))):
            text = text.replace("${PROJECT_NAME}", project)
            words = tuple(word.strip('"') for word in re.findall(rf"{_STRING}|\S+", text))
            command = Command(name.lower(), words, folder)
            found.append(command)
            named = place(top, command, command.first)
            if command.name == "project":
                project = project or command.first
            elif command.name == "add_subdirectory":
                pending.append((named, named.below(LISTS)))
            elif command.name == "include" and command.first.endswith(".cmake"):
                pending.append((folder, named))
            elif command.name == "include":
                modules = (top.below(f"{name}/{command.first}.cmake") for name in ("cmake", "CMake"))
                pending += [(folder, module) for module in modules if top.root.has(module.path)]
    return found


def place(top: Folder, command: Command, path: str) -> Folder:
    """The file or folder of the sources that one of the command's arguments names."""
    if found := _OWN_FOLDER.match(path):
        return command.folder.below(path[found.end() :])
    if found := _TOP_FOLDER.match(path):
        return top.below(path[found.end() :])
    return command.folder.below(path)


def test_switches(commands: list[Command], set_by_ci: dict[str, str]) -> dict[str, str]:
    """The options to set so that the ordinary tests are built, and none of those that need more of the machine."""
    defaults = _options(commands)
    about_tests = {name: words for name in defaults if (words := _qualifiers(name)) is not None}
    fewest = min(
        (len(words - _NEGATIONS) for name, words in about_tests.items() if name != "BUILD_TESTING"), default=0
    )
    switches = {}
    for name, words in about_tests.items():
        is_negative = bool(words & _NEGATIONS)
        wanted = _FALSE if is_negative else _TRUE
        is_main = len(words - _NEGATIONS) <= fewest
        if defaults[name] not in wanted and (is_main or set_by_ci.get(name, "").upper() in wanted):
            switches[name] = "OFF" if is_negative else "ON"
    return switches


def _options(commands: list[Command]) -> dict[str, str]:
    """Each with its default, which may be a reference to a variable."""
    found: dict[str, str] = {}
    for command in commands:
        arguments = [word.upper() for word in command.arguments]
        if command.name == "option":
            default = arguments[2] if len(arguments) > 2 else "OFF"
        elif command.name.endswith("_option"):  # cmake_dependent_option, or a macro of the project's
            default = ""
        elif command.name == "set" and arguments[2:4] == ["CACHE", "BOOL"] and "FORCE" not in arguments:
            default = arguments[1]
        else:
            continue
        if re.fullmatch(r"[\w-]+", command.first, re.ASCII):
            found.setdefault(command.first, default)
    return found


def _qualifiers(option: str) -> set[str] | None:
    """The words of its name besides `build tests`. None if it is not about the ordinary tests."""
    words = re.split(r"[_-]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", option).upper())
    meaningful = [word for word in words if word not in _FILLERS]
    if not meaningful or meaningful[-1] not in _TESTS or any(map(_SPECIAL.fullmatch, meaningful)):
        return None
    return set(meaningful[:-1])
