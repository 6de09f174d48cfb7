"""A server's schemas, rewritten for the strictest model API."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from vibegit.agents.builtin.tools.mcp.schemas import portable

TEXT = {"type": "string"}
NUMBER = {"type": "number"}


def rewritten(schema, **definitions):
    return portable({"properties": {"a": schema}, "$defs": definitions})["properties"]["a"]


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"type": ["string", "null"], "title": "A"}, TEXT),
        ({"anyOf": [TEXT, {"type": "null"}], "default": None}, TEXT),
        ({"type": ["string", "number"]}, {"anyOf": [TEXT, NUMBER]}),
        (
            {"oneOf": [TEXT, NUMBER], "description": "An id."},
            {"anyOf": [TEXT, NUMBER], "description": "An id."},
        ),
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"const": "x"}, {"type": "string", "enum": ["x"]}),
        ({"type": "number", "enum": [1, 2]}, NUMBER | {"description": "(one of: [1, 2])"}),
        (TEXT | {"format": "uri", "description": "Where."}, TEXT | {"description": 'Where. (format: "uri")'}),
        ({"$ref": "#/$defs/Name", "description": "Who."}, TEXT | {"description": "Who."}),
        ({"allOf": [{"$ref": "#/$defs/Name"}]}, TEXT),
        ({"$ref": "other.json#/$defs/Name"}, {}),
        (True, {}),
    ],
)
def test_a_property_keeps_its_meaning(schema, expected):
    assert rewritten(schema, Name=TEXT) == expected


def test_a_schema_that_holds_itself_is_written_out_once():
    tree = {"properties": {"children": {"items": {"$ref": "#/$defs/Tree"}}}}
    children = rewritten({"$ref": "#/$defs/Tree"}, Tree=tree)["properties"]["children"]
    assert children == {"type": "array", "items": {"type": "object"}}


def test_references_cannot_multiply_without_end():
    levels = {
        f"L{level}": {"properties": {name: {"$ref": f"#/$defs/L{level + 1}"} for name in "abcdefghij"}}
        for level in range(20)
    }
    assert len(json.dumps(rewritten({"$ref": "#/$defs/L0"}, **levels))) < 100_000


def test_alternatives_at_the_top_become_one_object():
    by_id = {"properties": {"id": NUMBER}, "required": ["id"]}
    schema = {
        "properties": {"team": TEXT},
        "required": ["team", "gone"],
        "oneOf": [by_id, {"properties": {"name": TEXT}}],
    }
    assert portable(schema) == {
        "type": "object",
        "properties": {"team": TEXT, "id": NUMBER, "name": TEXT},
        "required": ["team"],
    }


KEYS = st.sampled_from(
    [
        "type",
        "properties",
        "items",
        "required",
        "anyOf",
        "oneOf",
        "allOf",
        "$ref",
        "enum",
        "const",
        "description",
        "a",
    ]
)
LEAVES = st.sampled_from([None, True, 1, "", "a", "object", "array", "null", "string", "#", "#/properties/a"])
JUNK = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4), max_leaves=8
)


@given(st.dictionaries(KEYS, JUNK, max_size=4))
def test_any_json_becomes_a_valid_schema(schema):
    Draft202012Validator.check_schema(portable(schema))
    Draft202012Validator.check_schema(portable({"properties": {"a": schema}}))
