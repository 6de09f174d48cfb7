"""Reads a file that a person wrote, and names what is wrong with it."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from vibegit.errors import ConfigError
from vibegit.models import describe_faults
from vibegit.text import suggest

MAX_BYTES = 1_000_000

M = TypeVar("M", bound=BaseModel)


def read(path: Path, source: str, limit: int = MAX_BYTES) -> bytes:
    """Stops just past the limit, for the caller to report."""
    try:
        with path.open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise ConfigError(f"{source} cannot be read: {error.strerror}.") from None


def decode(data: bytes, source: str) -> str:
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{source} is over the limit of 1 MB.", "Shorten it.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ConfigError(f"{source} is not UTF-8 text.", "Save it with the encoding UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse(data: bytes, source: str) -> dict[str, Any]:
    text = decode(data, source)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{source} is not valid TOML: {error}.", _remedy(text, str(error))) from None


def _remedy(text: str, error: str) -> str:
    """Names what pasting leaves behind, which often looks right in an editor."""
    place = re.search(r"line (\d+), column (\d+)\)$", error)
    rest = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :] if place else ""
    if rest.startswith("```"):
        return "Remove the Markdown fence around the file."
    if not rest[:1].isascii():
        name = unicodedata.name(rest[0], "character").lower()
        return f"Retype the {name} (U+{ord(rest[0]):04X}) there as plain ASCII, or put it in straight quotes."
    if error.startswith(("Unescaped '\\'", "Invalid hex value")):
        return "Put a value that has backslashes in single quotes."
    return "Correct that line."


def build(model: type[M], table: dict[str, Any], source: str) -> M:
    """Validates the table. An error in one of a flow's steps names that step."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        faults = error.errors()
    unknown = next((fault["loc"] for fault in faults if fault["type"] == "extra_forbidden"), None)
    place, skip = unknown or faults[0]["loc"], 0
    if place[:1] == ("steps",) and len(place) > 1 and isinstance(number := place[1], int):
        step = table["steps"][number]
        name = step.get("name", number + 1) if isinstance(step, dict) else number + 1
        source, skip = f"{source}, step {name}", 2
        faults = [fault for fault in faults if fault["loc"][:2] == place[:2]]
    if unknown:
        path = [str(part) for part in unknown]
        raise ConfigError(f"{source}: unknown key {'.'.join(path[skip:])}.", _nearest(model, path))
    raise ConfigError(f"{source}: {describe_faults(faults, skip)}.")


def _nearest(model: type[BaseModel], path: list[str]) -> str:
    """Names the right table when the key exists elsewhere, else the nearest key of its own table."""
    table = model
    for part in path[:-1]:
        if part in table.model_fields:
            table = next(_models_in(table.model_fields[part].annotation), table)
    if path[-1] in model.model_fields:
        return "It belongs at the top of the file, above the first table."
    for name, field in model.model_fields.items():
        has_key = any(path[-1] in inner.model_fields for inner in _models_in(field.annotation))
        if has_key and path[0] != "steps":
            return f"It belongs in [{name}{'.NAME' if get_origin(field.annotation) is dict else ''}]."
    return suggest(path[-1], (field.alias or name for name, field in table.model_fields.items()), likeness=0)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
