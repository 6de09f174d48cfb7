"""Run the real pipeline on a small project. The agent is scripted, so it needs no key or network."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from vibegit.cli import options as o


def command(
    folder: Annotated[Path | None, Argument(help="A new folder. Default: a temporary one.")] = None,
    as_json: o.Json = False,
) -> None:
    from vibegit.cli import render, session
    from vibegit.setup import demo
    from vibegit.tasks.start import start

    path = demo.create(folder)
    render.tell(demo.OPENING.format(path=path))
    project = session.open_project(path)
    with session.running(project):
        report = start(project, demo.REQUEST)
    show = render.as_json if as_json else render.report
    show(report)
    render.tell(demo.closing(path))
    raise Exit(report.exit_code)
