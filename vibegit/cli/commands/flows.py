"""List the flows, or draw one."""

from typing import Annotated

from typer import Argument, Option

from vibegit.cli import options as o


def command(
    name: Annotated[str | None, Argument(metavar="NAME", help="Draw this flow.")] = None,
    mermaid: Annotated[bool, Option("--mermaid", help="Draw it as a Mermaid flowchart.")] = False,
    as_json: o.Json = False,
) -> None:
    from vibegit.cli import render, session
    from vibegit.flow import draw
    from vibegit.text import one_line

    project = session.open_project()
    library = project.library
    if name or mermaid:
        flow = library.load(library.flow_source(name or project.config.pipeline.flow))
        if as_json:
            render.print_lines(flow.model_dump_json(indent=2, by_alias=True))
        else:
            render.document(draw.as_mermaid(flow) if mermaid else draw.as_text(flow))
        return
    rows = [
        {"name": source.name, "source": source.label, "description": library.load(source).description}
        for source in library.flow_sources.values()
    ]
    if as_json:
        render.as_json(rows)
        return
    width = max(len(row["name"]) for row in rows)
    for row in rows:
        render.print_lines(f"{row['name']:{width}}  {one_line(row['description'] or row['source'])}")
