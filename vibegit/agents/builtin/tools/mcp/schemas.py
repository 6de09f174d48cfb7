"""Rewrites a tool's JSON Schema in the part of that language which every model API takes.

The server checks the arguments by its own schema, so a rule that is left out here still holds.
"""

import json
from typing import Any

from vibegit.agents.builtin.messages import Json
from vibegit.text import clip

_TYPES = ("object", "array", "string", "number", "integer", "boolean")
_IN_WORDS = """default format pattern minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength
    minItems maxItems"""
_DEEPEST = 10
_MOST_NODES = 1_000
"""A few references can stand for millions of nodes."""
_LONGEST_DESCRIPTION = 1_000


def portable(schema: Json) -> Json:
    """Always a plain object: at the top, the APIs refuse alternatives too, so their properties are joined."""
    top = _Rewriter(schema).node(schema, (), 0)
    properties = top.get("properties", {})
    for option in top.get("anyOf", ()):
        properties = properties | {
            name: value for name, value in option.get("properties", {}).items() if name not in properties
        }
    return {"type": "object", "properties": properties, "required": top.get("required", [])}


class _Rewriter:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._nodes_left = _MOST_NODES

    def node(self, schema: Any, within: tuple[str, ...], depth: int) -> Json:
        """`within` has the references that led here. One that leads back into them is not followed."""
        schema, within = self._joined(schema, within, depth)
        types = _types(schema)
        options = [*_list(schema.get("anyOf")), *_list(schema.get("oneOf"))]
        if len(types) > 1 and not options:
            shape = {key: schema[key] for key in ("properties", "required", "items") if key in schema}
            options, types = [shape | {"type": one} for one in types], []
        result = self._alternatives(options, within, depth)
        if len(types) == 1:
            result |= self._of_type(types[0], schema, within, depth, result)
        values = _list(schema.get("enum")) or ([schema["const"]] if "const" in schema else [])
        values = [value for value in values if value is not None]
        rules = {key: schema[key] for key in _IN_WORDS.split() if schema.get(key) is not None}
        if values and all(isinstance(value, str) and value for value in values):
            result |= {"type": "string", "enum": values}
        elif values:
            rules["one of"] = values
        if description := _description(schema.get("description") or result.get("description"), rules):
            result["description"] = description
        return result

    def _joined(self, schema: Any, within: tuple[str, ...], depth: int) -> tuple[Json, tuple[str, ...]]:
        """With what `$ref` and `allOf` name written out in place."""
        self._nodes_left -= 1
        if not isinstance(schema, dict):
            return {}, within
        if depth > _DEEPEST or self._nodes_left < 0:
            return {key: schema[key] for key in ("type", "description") if key in schema}, within
        parts = _list(schema.get("allOf"))
        if isinstance(reference := schema.get("$ref"), str):
            target = self._target(reference)
            parts = [*parts, {"type": _types(target)} if reference in within else target]
            within = (*within, reference)
        joined: Json = {}
        for part in parts:
            inner, within = self._joined(part, within, depth + 1)
            joined = _merged(joined, inner)
        return _merged(joined, schema), within

    def _target(self, reference: str) -> Json:
        """Only a place in the same schema. Nothing is downloaded."""
        place: Any = self._root if reference.startswith("#") else None
        for step in reference.split("/")[1:]:
            if isinstance(place, list):
                place = {str(index): item for index, item in enumerate(place)}
            place = _table(place).get(step.replace("~1", "/").replace("~0", "~"))
        return _table(place)

    def _alternatives(self, options: list[Any], within: tuple[str, ...], depth: int) -> Json:
        rewritten = [self.node(option, within, depth + 1) for option in options]
        typed = [option for option in rewritten if "type" in option or "anyOf" in option]
        if len(typed) > 1:
            return {"anyOf": typed}
        return typed[0] if typed else {}

    def _of_type(self, kind: str, schema: Json, within: tuple[str, ...], depth: int, so_far: Json) -> Json:
        if kind == "array":
            items = self.node(schema.get("items"), within, depth + 1)
            return {"type": kind, "items": items or so_far.get("items", {})}
        if kind != "object" or not (given := _table(schema.get("properties"))):
            return {"type": kind}
        properties = {name: self.node(given[name], within, depth + 1) for name in given}
        required = [name for name in properties if name in _list(schema.get("required"))]
        return {"type": kind, "properties": so_far.get("properties", {}) | properties, "required": required}


def _types(schema: Json) -> list[str]:
    """Without null, which not every API takes."""
    given = schema.get("type")
    if given is None and "properties" in schema:
        return ["object"]
    if given is None and "items" in schema:
        return ["array"]
    return [name for name in _TYPES if name == given or name in _list(given)]


def _merged(first: Json, second: Json) -> Json:
    merged = first | second
    if "properties" in merged:
        merged["properties"] = _table(first.get("properties")) | _table(second.get("properties"))
    return merged | {"required": [*_list(first.get("required")), *_list(second.get("required"))]}


def _description(given: Any, rules: Json) -> str:
    text = clip(given.strip(), _LONGEST_DESCRIPTION, head=1) if isinstance(given, str) else ""
    in_words = "; ".join(f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in rules.items())
    return f"{text} ({clip(in_words, _LONGEST_DESCRIPTION, head=1)})".strip() if rules else text


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _table(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
