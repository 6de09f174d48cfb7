"""Base types for data that crosses a boundary."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails


class Frozen(BaseModel):
    """An immutable record. Unknown fields are ignored, so that stored data may gain some."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @classmethod
    def if_readable(cls, file: Path) -> Self | None:
        """For a file that vibe can do without: None if it is missing, cut short or of another shape."""
        try:
            return cls.model_validate_json(file.read_bytes())
        except (OSError, ValidationError):
            return None


class Stored(Frozen):
    """A record in git. A field's alias is the key that it is stored under."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)


class Strict(Frozen):
    """A record that a person writes, where an unknown key is a typing mistake."""

    model_config = ConfigDict(extra="forbid", validate_by_name=True)


class CaselessEnum(StrEnum):
    """A closed set of words, matched whatever their letter case."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        typed = str(value).strip().casefold()
        return next((word for word in cls if word.value == typed), None)


def explain(error: ValidationError) -> str:
    return describe_faults(error.errors())


def describe_faults(faults: Sequence[ErrorDetails], skip: int = 0) -> str:
    """The first five as one line, each after its field's name. `skip` leaves out the start of the field's path."""
    lines = []
    for fault in faults[:5]:
        field = ".".join(map(str, fault["loc"][skip:]))
        message = fault["msg"].removeprefix("Value error, ").replace("valid tuple", "list")
        lines.append(f"{field}: {message}" if field else message)
    return "; ".join(lines)
