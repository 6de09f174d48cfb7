"""Reading the files in which programs keep their logins and settings, and picking parts of them."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from vibegit.errors import ProviderRefused
from vibegit.process.secrets import names_a_secret

Document = dict[str, Any]

_STRING = r'("(?>(?:[^"\\]|\\.)*)")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[}}\]])")
_ASSIGNMENT = re.compile(r"""^ *(?:export +)?(\w+) *= *(["']?)([^\0\n]*?)\2 *(?:#.*)?$""", re.MULTILINE)
_VARIABLE_NAME = re.compile(r"\{env:\w+\}|[A-Z]+(?:_[A-Z]+)+")
_OTHER_SECRET_NAMES = ("access", "refresh", "authorization", "anthropic_custom_headers")


def user_folder(variable: str, usual: str) -> Path:
    """The folder that a variable names, or else the usual one in the user's home."""
    return Path(os.environ.get(variable) or Path.home() / usual).absolute()


def from_json(data: bytes) -> Document:
    """Empty for anything but an object. A program may be halfway through writing the file."""
    try:
        return table(json.loads(data))
    except (ValueError, RecursionError):
        return {}


def read_json(path: Path) -> Document:
    try:
        return from_json(path.read_bytes())
    except OSError:
        return {}


def read_settings(path: Path) -> Document:
    """TOML, or JSON with comments. A broken file is refused, since it may name the server for the key."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix == ".toml":
            return tomllib.loads(text)
        for extra in (_COMMENT, _LAST_COMMA):
            text = extra.sub(lambda found: found[1] or "", text)
        return table(json.loads(text.strip() or "{}"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise ProviderRefused(f"{path} cannot be read: {error}.", "Correct that file.") from error


def read_variables(path: Path) -> dict[str, str]:
    """The plain assignments in a `.env` file."""
    try:
        text = path.read_text(errors="replace")
    except OSError:
        return {}
    return {name: value for name, _, value in _ASSIGNMENT.findall(text)}


def table(value: object) -> Document:
    return value if isinstance(value, dict) else {}


def only(document: object, keys: Iterable[str]) -> Document:
    return {key: table(document)[key] for key in keys if key in table(document)}


def merged(first: Document, second: Document) -> Document:
    result = dict(first)
    for key, value in second.items():
        result[key] = merged(table(first.get(key)), value) if isinstance(value, dict) else value
    return result


def to_toml(document: Document) -> str:
    return "".join(f"{_toml_pair(key, value)}\n" for key, value in document.items())


def _toml_pair(key: str, value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, dict):
        text = "{" + ", ".join(_toml_pair(*pair) for pair in value.items()) + "}"
    return f"{json.dumps(key, ensure_ascii=False)} = {text}"


def secrets_in(document: Document) -> Iterator[str]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield from secrets_in(value)
        elif not isinstance(value, str) or _VARIABLE_NAME.fullmatch(value):
            continue
        elif key.lower() in _OTHER_SECRET_NAMES or names_a_secret(key):
            yield value.removeprefix("Bearer ")


def numbered(name: str, values: Iterable[object]) -> dict[str, str]:
    """Variables NAME_1, NAME_2 and so on."""
    return {f"{name}_{number}": str(value) for number, value in enumerate(values, 1)}
