"""Repeat a task's checks and evidence, with no model."""

import typer

from vibegit.cli import options as o


def command(task: o.Task = None, as_json: o.Json = False) -> None:
    from vibegit.cli import render, session
    from vibegit.tasks.report import report
    from vibegit.tasks.verify import verify

    project, view = session.open_task(task)
    verified = verify(project, view)
    if as_json:
        session.print_json(project, view, **verified.model_dump(mode="json"), holds=not verified.faults)
    else:
        lines = render.flags(report(project, view)) + render.verdict(verified.summary, verified.evidence)
        lines += [render.paint(fault, "red") for fault in verified.faults]
        typer.echo("\n".join((*lines, verified.verdict)))
    raise typer.Exit(1 if verified.faults else 0)
