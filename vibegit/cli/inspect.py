"""Commands that look into flows, file formats and evidence."""

import json
from typing import Annotated

import typer
from typer import Argument, Option

from vibegit.cli import options as o

app = typer.Typer()


@app.command()
def verify(task: o.Task, as_json: o.Json = False) -> None:
    """Run a task's evidence again, with no model."""
    from vibegit.cli import render
    from vibegit.cli.session import open_project
    from vibegit.tasks import verify
    from vibegit.tasks.query import locate
    from vibegit.tasks.report import report

    project = open_project()
    view = locate(project, task)
    verified, standing = verify.verify(project, view), report(project, view)
    if as_json:
        fields = standing.model_dump(mode="json") | verified.model_dump(mode="json")
        print(json.dumps(fields | {"holds": not verified.faults}, indent=2))
    else:
        lines = [render.paint(f"FLAG: {flag}", "red", bold=True) for flag in standing.flags]
        lines += render.evidence(verified.evidence) if verified.evidence else []
        lines += [render.paint(fault, "red") for fault in verified.faults]
        typer.echo("\n".join((*lines, verified.verdict)))
    raise typer.Exit(int(bool(verified.faults)))


@app.command()
def flows(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Draw this flow.", show_default=False)
    ] = None,
    mermaid: Annotated[bool, Option("--mermaid", help="Draw it as a Mermaid flowchart.")] = False,
    as_json: o.Json = False,
) -> None:
    """List the flows, or draw one."""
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


@app.command()
def schema(kind: Annotated[str, Argument(metavar="config|role|flow", show_default=False)]) -> None:
    """Print the JSON Schema of a config, role or flow file."""
    from vibegit.project.json_schemas import json_schema

    print(json_schema(kind), end="")
