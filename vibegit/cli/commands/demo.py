"""Run the real pipeline on a small project. The agent is scripted, so it needs no key or network."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from vibegit.cli import options as o


def command(
    folder: Annotated[
        Path | None, Argument(help="A new folder. Default: a temporary one.", show_default=False)
    ] = None,
    as_json: o.Json = False,
) -> None:
    from vibegit.cli import render
    from vibegit.cli.session import open_project, watched
    from vibegit.setup import demo as tour
    from vibegit.tasks.start import start

    path = tour.create(folder)
    render.tell(tour.OPENING.format(path=path))
    project = open_project(path)
    report = watched(project, lambda: start(project, tour.REQUEST))
    (render.as_json if as_json else render.report)(report)
    render.tell(tour.closing(path))
    raise typer.Exit(report.exit_code)
