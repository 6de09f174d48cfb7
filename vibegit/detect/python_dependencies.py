"""The lists of development dependencies that a Python project offers, and which of them to install."""

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from vibegit.detect.folder import Folder, Value

_FOR_TESTS = ("test", "tests", "testing")
_FOR_DEVELOPERS = ("dev", "develop", "development")
_TASK_RUNNERS = {"tox", "tox-uv", "nox", "pre-commit"}  # a list of only these says nothing of the tests
_FILE_SHAPES = (
    "requirements-{}.txt",
    "requirements_{}.txt",
    "{}-requirements.txt",
    "{}_requirements.txt",
    "requirements/{}.txt",
    "{}/requirements.txt",
)
_DISTRIBUTION = re.compile(r"[A-Za-z0-9][\w.-]*")


class Declaration(Enum):
    EXTRA = auto()
    GROUP = auto()
    POETRY_GROUP = auto()
    FILE = auto()
    LIST = auto()
    PATH = auto()


@dataclass(frozen=True)
class Bundle:
    """One list of requirements, such as an extra, a group or a file."""

    kind: Declaration
    name: str
    purpose: str
    requirements: list[str]
    folder: str = "."
    """For a file or a path: the folder that its name starts from, and that pip has to run in."""

    @property
    def provides(self) -> set[str]:
        return distributions(self.requirements)


def distribution(requirement: str) -> str:
    found = _DISTRIBUTION.match(requirement)
    return re.sub(r"[_.]", "-", found[0].lower()) if found else ""


def distributions(requirements: Iterable[str]) -> set[str]:
    names = set(filter(None, map(distribution, requirements)))
    return names | {"pytest" for name in names if name.startswith("pytest-")}


def offered(folder: Folder) -> list[Bundle]:
    return [*_extras(folder), *_groups(folder.toml("pyproject.toml")), *files(folder), *_environments(folder)]


def for_tests(bundles: list[Bundle]) -> list[Bundle]:
    """A guess from their names: the test lists, or else the development ones."""
    for purposes in (_FOR_TESTS, _FOR_DEVELOPERS, ("tox",)):
        picked = [bundle for bundle in bundles if bundle.purpose in purposes]
        if any(not bundle.provides or bundle.provides - _TASK_RUNNERS for bundle in picked):
            break
    return picked


def smallest_with(bundles: list[Bundle], tool: str) -> list[Bundle]:
    having = [bundle for bundle in bundles if tool in bundle.provides]
    return sorted(having, key=lambda bundle: len(bundle.requirements))[:1]


def provided(bundles: Iterable[Bundle]) -> set[str]:
    return {name for bundle in bundles for name in bundle.provides}


def _extras(folder: Folder) -> Iterator[Bundle]:
    for table in (
        folder.toml("pyproject.toml")["project"]["optional-dependencies"],
        folder.toml("pyproject.toml")["tool"]["poetry"]["extras"],
        folder.ini("setup.cfg")["options.extras_require"],
        _setup_py_extras(folder.python("setup.py")),
    ):
        for name in filter(_DISTRIBUTION.fullmatch, table.names):
            yield Bundle(Declaration.EXTRA, name, name, table[name].lines)


def _setup_py_extras(tree: ast.Module) -> Value:
    """Read, never run: only the strings that are written out in `extras_require={...}` are found."""
    for node in ast.walk(tree):
        match node:
            case ast.keyword(arg="extras_require", value=ast.Dict(keys, values)):
                pairs = zip(keys, values, strict=True)
                return Value({name: _strings(value) for key, value in pairs if key for name in _strings(key)})
    return Value()


def _strings(tree: ast.AST) -> list[str]:
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [value for value in constants if isinstance(value, str)]


def _groups(pyproject: Value) -> Iterator[Bundle]:
    groups = pyproject["dependency-groups"]
    for name in groups.names:
        yield Bundle(Declaration.GROUP, name, name, list(_group_members(groups, name)))
    poetry = pyproject["tool"]["poetry"]
    for name in poetry["group"].names:
        yield Bundle(Declaration.POETRY_GROUP, name, name, poetry["group"][name]["dependencies"].names)
    if poetry["dev-dependencies"]:
        yield Bundle(Declaration.POETRY_GROUP, "dev", "dev", poetry["dev-dependencies"].names)
    pdm = pyproject["tool"]["pdm"]["dev-dependencies"]
    for name in pdm.names:
        yield Bundle(Declaration.LIST, name, name, [line for line in pdm[name].lines if line[0] != "-"])
    if uv := pyproject["tool"]["uv"]["dev-dependencies"]:
        yield Bundle(Declaration.LIST, "uv", "dev", uv.lines)


def _group_members(groups: Value, name: str) -> Iterator[str]:
    names = [name]
    for current in names:
        yield from groups[current].lines
        included = (item["include-group"].text for item in groups[current].items)
        names.extend(other for other in included if other not in names)


def files(folder: Folder) -> Iterator[Bundle]:
    for purpose in (*_FOR_TESTS, *_FOR_DEVELOPERS, "lint", "typing"):
        for path in (shape.format(purpose) for shape in _FILE_SHAPES):
            if folder.has(path):
                yield file(folder, path, purpose)


def file(folder: Folder, path: str, purpose: str) -> Bundle:
    """With the lines of the files that it includes."""
    paths = [path]
    lines = []
    for current in paths:
        for line in Value(folder.text(current)).lines:
            if found := re.fullmatch(r"(?:-r|--requirement)[ =]*(\S+).*", line):
                included = posixpath.normpath(posixpath.join(posixpath.dirname(current), found[1]))
                paths += [included] if included not in paths else []
            elif line[0] != "#":
                lines.append(line.partition(" #")[0].strip(" \\"))
    # pip takes the paths in a file from where it runs, and in a monorepo they are often written for the root.
    local = [
        line.removeprefix("-e").strip().partition("[")[0] for line in lines if line.startswith(("-e", "./"))
    ]
    local = [each for each in local if each.strip("./") and ":" not in each]
    start = next((place for place in (folder, *folder.parents) if all(map(place.has, local))), folder)
    name = posixpath.relpath(folder.below(path).path, start.path)
    return Bundle(Declaration.FILE, name, purpose, lines, start.path)


def _environments(folder: Folder) -> Iterator[Bundle]:
    """Neither tox nor Hatch is run, since they install as they go and validation has no network."""
    hatch = folder.toml("pyproject.toml")["tool"]["hatch"]["envs"]
    hatch = hatch or folder.toml("hatch.toml")["envs"]
    for name in ("hatch-test", *_FOR_TESTS, "default"):
        listed = hatch[name]["dependencies"].lines + hatch[name]["extra-dependencies"].lines
        purpose = "dev" if name == "default" else "test"
        if kept := [line for line in listed if "{" not in line]:
            yield Bundle(Declaration.LIST, name, purpose, kept)
        for extra in _extras(folder):
            if extra.name in hatch[name]["features"].lines:
                yield replace(extra, purpose=purpose)
    lines = [
        *folder.ini("tox.ini")["testenv"]["deps"].lines,
        *folder.toml("pyproject.toml")["tool"]["tox"]["env_run_base"]["deps"].lines,
    ]
    unconditional = [line for line in lines if _DISTRIBUTION.match(line) and not re.search("[:{]", line)]
    if unconditional:
        yield Bundle(Declaration.LIST, "tox", "tox", unconditional)
