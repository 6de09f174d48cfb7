"""Run a task's evidence again, with no model."""

import json

import typer

from vibegit.cli import options as o


def command(task: o.Task, as_json: o.Json = False) -> None:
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
