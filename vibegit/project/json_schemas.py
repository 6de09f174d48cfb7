"""JSON Schemas of the files that people write, for their editors."""

import json

from vibegit.agents.roles import Role
from vibegit.config import Config
from vibegit.errors import VibeError
from vibegit.flow.definition import Flow
from vibegit.models import Strict

FILES: dict[str, type[Strict]] = {"config": Config, "role": Role, "flow": Flow}


def json_schema(kind: str) -> str:
    if (model := FILES.get(kind.casefold())) is None:
        raise VibeError(f"There is no schema {kind!r}.", f"Choose {', '.join(FILES)}.")
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}
    if model is Role:
        del schema["required"]  # an override gives only what it changes
        schema["properties"]["tools"]["default"].sort()
    if model is Flow:
        schema["$defs"]["Route"] = {"anyOf": [{"type": "string"}, schema["$defs"]["Route"]]}
    return json.dumps(schema, indent=2) + "\n"
