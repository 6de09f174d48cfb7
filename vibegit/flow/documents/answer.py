"""The base of everything that a model writes: forgiving about form, strict about meaning."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, model_validator

from vibegit.models import Frozen


def word(value: Any) -> Any:
    """`Changes requested` and `changesRequested` both become `changes_requested`."""
    if not isinstance(value, str):
        return value
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s-]+", "_", value.strip(" \t\n.!*")).casefold()


def tidied(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {word(key): value for key, value in fields.items() if value is not None}


def synonyms(table: Mapping[str, str]) -> BeforeValidator:
    """`table` gives, for each word, the others that mean it."""
    meanings = {other: meant for meant, others in table.items() for other in others.split()}
    return BeforeValidator(lambda value: meanings.get(str(word(value)), word(value)))


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(_text, value)).strip()
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_text(inner)}" for key, inner in value.items()).strip()
    text = value if isinstance(value, str) else json.dumps(value)
    return text.replace("\0", "").encode(errors="replace").decode().strip()


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


Text = Annotated[str, BeforeValidator(_text)]


def _message(value: Any) -> str:
    """Some models give the parts. Anything else that is no text is no message."""
    if isinstance(value, dict):
        parts = tidied(value)
        return _text(f"{_text(parts.get('subject', ''))}\n\n{_text(parts.get('body', ''))}")
    return _text(value) if isinstance(value, str | list) else ""


MessageText = Annotated[str, BeforeValidator(_message)]
Listed = BeforeValidator(lambda value: [item for item in as_list(value) if item not in ("", None)])
Texts = Annotated[tuple[Text, ...], Listed]


class Answer(Frozen):
    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, value: Any) -> Any:
        return cls.reshape(tidied(value)) if isinstance(value, dict) else value

    @classmethod
    def reshape(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return fields
