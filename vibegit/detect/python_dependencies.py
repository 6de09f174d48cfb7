"""The lists of development dependencies that a Python project offers, and which of them to install."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Bundle:
    """One list of requirements, such as an extra, a group or a file."""

    kind: Declaration
    name: str
    purpose: str
    requirements: list[str]

    @property
    def provides(self) -> set[str]:
        return distributions(self.requirements)


def distributions(requirements: Iterable[str]) -> set[str]:
    found = (_DISTRIBUTION.match(requirement) for requirement in requirements)
    names = {re.sub(r"[_.]", "-", name[0].lower()) for name in found if name}
    return names | {"pytest" for name in names if name.startswith("pytest-")}


def offered(folder: Folder) -> list[Bundle]:
    return [*_extras(folder), *_groups(folder.toml("pyproject.toml")), *files(folder), *_tox(folder)]


def chosen(bundles: list[Bundle], tools: Iterable[str]) -> list[Bundle]:
    """The test lists, or else the development ones, plus the smallest list for each tool that they lack."""
    for purposes in (_FOR_TESTS, _FOR_DEVELOPERS, ("tox",)):
        picked = [bundle for bundle in bundles if bundle.purpose in purposes]
        if any(not bundle.provides or bundle.provides - _TASK_RUNNERS for bundle in picked):
            break
    for tool in tools:
        if not any(tool in bundle.provides for bundle in picked):
            having = [bundle for bundle in bundles if tool in bundle.provides]
            picked += sorted(having, key=lambda bundle: len(bundle.requirements))[:1]
    return picked


def _extras(folder: Folder) -> Iterator[Bundle]:
    for table in (
        folder.toml("pyproject.toml")["project"]["optional-dependencies"],
        folder.ini("setup.cfg")["options.extras_require"],
        _setup_py_extras(folder.text("setup.py")),
    ):
        for name in filter(_DISTRIBUTION.fullmatch, table.names):
            yield Bundle(Declaration.EXTRA, name, name, table[name].lines)


def _setup_py_extras(source: str) -> Value:
    """Read, never run: only the strings that are written out in `extras_require={...}` are found."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the last: nested too deeply
        return Value()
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
                yield Bundle(Declaration.FILE, path, purpose, Value(folder.text(path)).lines)


def _tox(folder: Folder) -> Iterator[Bundle]:
    """tox itself is not run, since it installs as it goes and validation has no network."""
    lines = [
        *folder.ini("tox.ini")["testenv"]["deps"].lines,
        *folder.toml("pyproject.toml")["tool"]["tox"]["env_run_base"]["deps"].lines,
    ]
    unconditional = [line for line in lines if _DISTRIBUTION.match(line) and not re.search("[:{]", line)]
    if unconditional:
        yield Bundle(Declaration.LIST, "tox", "tox", unconditional)
