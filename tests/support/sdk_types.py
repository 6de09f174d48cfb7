"""Checks request bodies against the vendors' SDK types. Reads `[[kind, body], ...]`, and prints the faults of each.

It runs as a program, with the SDKs on its path. Pydantic would skip unknown keys and the items of an `Iterable`.
"""

import json
import sys
from collections.abc import Iterable
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from anthropic.types import message_create_params
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params
from typing_extensions import get_type_hints, is_typeddict

TYPES = {
    "anthropic": message_create_params.MessageCreateParamsStreaming,
    "openai": completion_create_params.CompletionCreateParamsStreaming,
    "openai-responses": response_create_params.ResponseCreateParamsStreaming,
}


@cache
def hints(shape):
    return get_type_hints(shape, include_extras=True)


def faults(value, shape, where):
    shape = getattr(shape, "__value__", shape)  # a type alias
    origin, arguments = get_origin(shape), get_args(shape)
    if origin in (Annotated, Required, NotRequired):
        return faults(value, arguments[0], where)
    if origin in (Union, UnionType):
        return min((faults(value, option, where) for option in arguments), key=len)
    if is_typeddict(shape) and isinstance(value, dict):
        return _table_faults(value, hints(shape), where)
    if origin is dict and isinstance(value, dict):
        return [fault for key in value for fault in faults(value[key], arguments[1], f"{where}.{key}")]
    if isinstance(value, list) and _is_list_type(origin):
        return [fault for n, item in enumerate(value) for fault in faults(item, arguments[0], f"{where}.{n}")]
    return [] if _fits(value, shape) else [f"{where}: {value!r:.60} is no {shape!s:.80}"]


def _is_list_type(origin):
    return isinstance(origin, type) and issubclass(origin, Iterable) and origin is not dict


def _table_faults(value, fields, where):
    found = [f"{where}.{key}: unknown" for key in value if key not in fields]
    for key, shape in fields.items():
        if key in value:
            found += faults(value[key], shape, f"{where}.{key}")
        elif get_origin(shape) is Required:
            found.append(f"{where}.{key}: missing")
    return found


def _fits(value, shape):
    if get_origin(shape) is Literal:
        return value in get_args(shape)
    return shape in (object, Any, type(value)) or (shape is float and type(value) is int)


if __name__ == "__main__":
    print(json.dumps([faults(body, TYPES[kind], kind) for kind, body in json.load(sys.stdin)]))
