"""Holds requests and responses to Microsoft's descriptions of the API, which are in no package registry.

It does so only if VIBE_TEST_AZURE_SPECS names a checkout of MicrosoftDocs/vsts-rest-api-specs.
"""

import functools
import json
from pathlib import Path

from tests.support.machine import MACHINE_ENV

AREAS = {
    "build": "build",
    "core": "core",
    "git": "git",
    "ims": "identities",
    "policy": "policy",
    "security": "security",
    "wit": "workItemTracking",
}
# Microsoft's own clients use these, and the descriptions lack them.
UNDESCRIBED = ("connectiondata", "multilineFieldsFormat")
# Segments that the descriptions have, and that may be left out.
OPTIONAL = ("/{team}", "/{timelineid}")
# These hold any names, and are described as the classes that hold them.
FREE_FORM = ("PropertiesCollection", "JObject")
TYPES = {"string": str, "integer": int, "number": int | float, "boolean": bool, "array": list}


@functools.cache
def operations():
    found = {}
    for area, name in AREAS.items():
        path = Path(MACHINE_ENV["VIBE_TEST_AZURE_SPECS"], "specification", area, "7.1", f"{name}.json")
        spec = json.loads(path.read_text(encoding="utf-8-sig"))
        for template, methods in (spec["paths"] | spec.get("x-ms-paths", {})).items():
            key = functools.reduce(lambda it, cut: it.replace(cut, ""), OPTIONAL, template.lower())
            for method, operation in methods.items():
                found.setdefault((method, key.partition("?")[0]), []).append((spec["definitions"], operation))
    return found


def faults(route, query, request, response):
    template = route.template.lower()
    if "VIBE_TEST_AZURE_SPECS" not in MACHINE_ENV or template.endswith(UNDESCRIBED):
        return []
    variants = operations().get((route.method.lower(), template), [])
    found = (list(_against(*variant, route, query, request, response)) for variant in variants)
    return min(found, key=len, default=["Microsoft describes no such endpoint"])


def _against(definitions, operation, route, query, request, response):
    if operation["x-ms-docs-override-version"] != route.version:
        yield f"its version is {operation['x-ms-docs-override-version']}"
    known = {
        parameter["name"]: parameter
        for parameter in operation["parameters"]
        if parameter.get("in") in ("query", "body")
    }
    for name, value in query.items():
        if name not in known or value not in known[name].get("enum", [value]):
            yield f"unknown parameter {name}={value}"
    if request is not None:
        # A JSON Patch is a list, which is described as an object.
        patch = known["body"]["schema"].get("$ref", "").endswith("/JsonPatchDocument")
        steps = {"type": "array", "items": {"$ref": "/JsonPatchOperation"}}
        yield from _misfits(definitions, steps if patch else known["body"]["schema"], request, "request")
    if isinstance(response, dict):
        schema = operation["responses"]["200"]["schema"]
        body = response["value"] if schema.get("type") == "array" else response
        yield from _misfits(definitions, schema, body, "response")


def _misfits(definitions, schema, value, where):
    schema = _whole(definitions, schema)
    if value is None:
        return
    if not isinstance(value, TYPES.get(schema.get("type"), object)) or value not in schema.get(
        "enum", [value]
    ):
        yield f"{where} cannot be {value!r}"
    elif isinstance(value, list):
        for item in value:
            yield from _misfits(definitions, schema.get("items", {}), item, f"{where}[]")
    elif isinstance(value, dict) and (schema["properties"] or "additionalProperties" in schema):
        for name, item in value.items():
            if inner := schema["properties"].get(name) or schema.get("additionalProperties"):
                yield from _misfits(definitions, inner, item, f"{where}.{name}")
            elif name not in UNDESCRIBED:
                yield f"{where} has no {name}"


def _whole(definitions, schema):
    name = schema.get("$ref", "").rpartition("/")[2]
    schema = {} if name in FREE_FORM else definitions.get(name, schema)
    properties = dict(schema.get("properties", {}))
    for base in schema.get("allOf", ()):
        properties |= _whole(definitions, base)["properties"]
    return schema | {"properties": properties}
