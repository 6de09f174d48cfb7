"""Reading a project's files, where a broken file or a value of the wrong type counts as empty."""

import ast
import codecs
import configparser
import json
import posixpath
import shlex
import tomllib
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath
from typing import TypeVar, cast

from vibegit.text import encodable

_T = TypeVar("_T")
_MAX_DEPTH = 100
_MAX_VALUES = 200_000


@dataclass(frozen=True)
class Value:
    """A place in a parsed file. Any key can be asked of it."""

    raw: object = None

    def __getitem__(self, key: str) -> "Value":
        return Value(self.raw.get(key) if isinstance(self.raw, dict) else None)

    __iter__ = None  # without this, Python would iterate for ever over 0, 1, 2 and so on

    def __bool__(self) -> bool:
        return self.raw is not None

    @property
    def names(self) -> list[str]:
        return [name for name in self.raw if name.isprintable()] if isinstance(self.raw, dict) else []

    @property
    def items(self) -> list["Value"]:
        return [Value(item) for item in self.raw] if isinstance(self.raw, list) else []

    @property
    def text(self) -> str:
        return encodable(self.raw.replace("\0", "")) if isinstance(self.raw, str) else ""

    @property
    def lines(self) -> list[str]:
        """The strings of a list, or the lines of a string."""
        lines = [item.text for item in self.items] or self.text.splitlines()
        return [line.strip() for line in lines if line.strip()]


@dataclass(frozen=True)
class Folder:
    """A folder of a repository's tracked files. Its methods take paths from the folder, which may start with `..`."""

    read_file: Callable[[str], bytes | None]
    list_folder: Callable[[str], Collection[str]]
    """Both take paths from the root."""
    path: str = "."
    _memo: dict[object, object] = field(default_factory=dict, compare=False, repr=False)
    """Shared by all the folders of one tree."""

    @cached_property
    def names(self) -> list[str]:
        """Without those that are not UTF-8, which no stored command can hold."""
        found = () if self.is_outside else self.list_folder(self.path)
        return sorted(name for name in found if name == encodable(name))

    @property
    def parents(self) -> list["Folder"]:
        """The nearest first, and the root last."""
        return [replace(self, path=str(path)) for path in PurePosixPath(self.path).parents]

    @property
    def root(self) -> "Folder":
        return replace(self, path=".")

    def below(self, path: str) -> "Folder":
        return Folder(self.read_file, self.list_folder, posixpath.normpath(f"{self.path}/{path}"), self._memo)

    def toward(self, path: str) -> list["Folder"]:
        """The folders that exist on the way down to `path`, which may be any text. The nearest comes first."""
        found = [self]
        for name in PurePosixPath(path).parts:
            if name not in self.list_folder(found[-1].path) or name != encodable(name):
                break
            found.append(found[-1].below(name))
        return [folder for folder in found[1:] if self.list_folder(folder.path)]

    def once(self, read: Callable[["Folder"], _T]) -> _T:
        """`read(self)`, remembered, since every language and package asks about the same few files."""
        if (read, self.path) not in self._memo:
            self._memo[read, self.path] = read(self)
        return cast(_T, self._memo[read, self.path])

    @property
    def is_outside(self) -> bool:
        return self.path.partition("/")[0] == ".."

    def glob(self, pattern: str) -> list["Folder"]:
        """The folders that match, where `**` stands for up to three levels."""
        found = [self]
        for part in filter(None, pattern.split("/")):
            if part == "**":
                level = found
                for _ in range(3):
                    level = [child for parent in level for child in parent.glob("*")]
                    found = found + level
            elif any(mark in part for mark in "*?["):
                found = [
                    parent.below(name)
                    for parent in found
                    for name in parent.names
                    if fnmatchcase(name, part) and not name.startswith(".") and name != "node_modules"
                ]
            else:
                found = [parent.below(part) for parent in found]
            found = [folder for folder in dict.fromkeys(found) if folder.names]
        return found

    def inside(self, *lines: str) -> tuple[str, ...]:
        """The shell lines, made to run in this folder when they are started at the root."""
        if self.path == ".":
            return lines
        place = shlex.quote(f"./{self.path}" if self.path.startswith("-") else self.path)
        return tuple(f"cd {place} && {line}" for line in lines)

    def read(self, path: str) -> bytes | None:
        file = self.below(path)
        return None if file.is_outside or file.path == "." else self.read_file(file.path)

    def has(self, *paths: str) -> bool:
        """Whether one of them is a file or a folder."""
        places = (posixpath.split(file.path) for file in map(self.below, paths) if not file.is_outside)
        return any(name in self.list_folder(folder or ".") for folder, name in places)

    def text(self, path: str) -> str:
        data = self.read(path) or b""
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell writes them
        return data.decode("utf-16" if wide else "utf-8-sig", "replace")

    def toml(self, path: str) -> Value:
        return self._parse(tomllib.loads, path)

    def json(self, path: str) -> Value:
        return self._parse(json.loads, path)

    def ini(self, path: str) -> Value:
        return self._parse(_ini, path)

    def yaml(self, path: str) -> Value:
        """Every scalar is a string."""
        return self._parse(_yaml, path)

    def python(self, path: str) -> ast.Module:
        tree = self._parse(_python, path).raw
        return tree if isinstance(tree, ast.Module) else ast.Module([], [])

    def _parse(self, parse: Callable[[str], object], path: str) -> Value:
        key = (parse, self.below(path).path)
        if key not in self._memo:
            self._memo[key] = _parsed(parse, self.text(path))
        return cast(Value, self._memo[key])


def parse_ini(text: str) -> Value:
    return _parsed(_ini, text)


def _parsed(parse: Callable[[str], object], text: str) -> Value:
    try:
        raw = parse(text)
    except (ValueError, RecursionError, configparser.Error):
        return Value()
    return Value(raw) if _can_be_walked(raw) else Value()


def _can_be_walked(raw: object) -> bool:
    """A small file can nest without end by dotted keys, or hold billions of values by YAML's aliases."""
    level, room = [raw], _MAX_VALUES
    for _ in range(_MAX_DEPTH):
        tables = (each for each in level if isinstance(each, dict | list))
        inner = (value for each in tables for value in (each.values() if isinstance(each, dict) else each))
        level = list(islice(inner, room))
        room -= len(level)
        if not level:
            return room > 0
    return False


def _python(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, MemoryError):  # the latter: nested too deeply
        return None


def _yaml(text: str) -> object:
    if not text:
        return None
    from vibegit.detect.yaml_text import load

    return load(text)


def _ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=("#",))
    parser.read_string(text)
    return {section: dict(parser[section]) for section in parser.sections()}
