"""List the flows, or draw one."""

import json
from typing import Annotated

from typer import Argument, Option

from vibegit.cli import options as o


def command(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Draw this flow.", show_default=False)
    ] = None,
    mermaid: Annotated[bool, Option("--mermaid", help="Draw it as a Mermaid flowchart.")] = False,
    as_json: o.Json = False,
) -> None:
    from vibegit.cli import render
    from vibegit.cli.session import open_project
    from vibegit.flow import draw
    from vibegit.text import one_line

    project = open_project()
    library = project.library
    if name or mermaid:
        flow = library.load(library.flow_source(name or project.config.pipeline.flow))
        as_drawing = draw.as_mermaid if mermaid else draw.as_text
        render.document(flow.model_dump_json(indent=2, by_alias=True) + "\n" if as_json else as_drawing(flow))
        return
    rows = [
        {"name": source.name, "source": source.label, "description": library.load(source).description}
        for source in library.flow_sources.values()
    ]
    width = max(len(row["name"]) for row in rows)
    lines = (f"{row['name']:{width}}  {one_line(row['description'] or row['source'])}\n" for row in rows)
    render.document(json.dumps(rows, indent=2) + "\n" if as_json else "".join(lines))
