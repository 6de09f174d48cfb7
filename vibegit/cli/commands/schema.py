"""Print the JSON Schema of a config, role or flow file."""

from typing import Annotated

from typer import Argument


def command(kind: Annotated[str, Argument(metavar="config|role|flow")]) -> None:
    from vibegit.project.json_schemas import json_schema

    print(json_schema(kind), end="")
