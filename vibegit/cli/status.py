"""Commands that show tasks."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from vibegit.cli import options as o

if TYPE_CHECKING:
    from vibegit.project.project import Project
    from vibegit.store.view import TaskView

app = typer.Typer()


@app.command("list")
def list_tasks(
    fetch: Annotated[
        bool | None,
        Option(help="Ask the remote first. Default: unless all tasks here are local.", show_default=False),
    ] = None,
    as_json: o.Json = False,
) -> None:
    """List the tasks, newest first, and warn of conflicts."""
    from vibegit.cli import listing
    from vibegit.cli.session import open_project
    from vibegit.tasks import query

    project = open_project()
    listing.show(project, query.all_tasks(project, fetch=fetch), as_json=as_json)


@app.command()
def ui() -> None:
    """Open the dashboard: watch, start and steer tasks."""
    from vibegit.cli.dashboard.terminal import open_dashboard

    open_dashboard()


@app.command()
def status(task: o.Task, as_json: o.Json = False) -> None:
    """Show how a task stands, and the command that moves it on."""
    from vibegit.cli.session import finish
    from vibegit.tasks.report import report

    finish(report(*_open(task)), 0, as_json=as_json)


@app.command()
def show(task: o.Task, document: o.Document, as_json: o.Json = False) -> None:
    """Print one of a task's documents."""
    from vibegit.cli import render
    from vibegit.tasks import query

    project, view = _open(task)
    text = query.document(view, document)
    if as_json:
        _report_with(project, view, text=text)
    else:
        render.document(text)


@app.command()
def diff(
    task: o.Task,
    stat: Annotated[bool, Option("--stat", help="Only list the changed files.")] = False,
    protected: Annotated[
        bool, Option("--protected", help="Print the patches of what could not be committed.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    """Print a task's change to the code."""
    from vibegit.cli import render
    from vibegit.tasks import query

    project, view = _open(task)
    text = query.left_out(view) if protected else query.diff(project, view, stat=stat)
    if as_json:
        _report_with(project, view, diff=text)
    else:
        render.diff(text)


@app.command()
def history(task: o.Task, as_json: o.Json = False) -> None:
    """Print a task's events."""
    from vibegit.cli import render

    project, view = _open(task)
    if as_json:
        _report_with(project, view, events=[event.model_dump(mode="json") for event in view.events()])
    else:
        print("\n".join(map(render.event, view.events())))


@app.command()
def logs(
    task: o.Task,
    name: Annotated[
        str, Argument(metavar="[NAME]", help="Only logs whose name holds this.", show_default=False)
    ] = "",
    as_json: o.Json = False,
) -> None:
    """Print transcripts and full command output, where the run ran."""
    from vibegit.cli import render
    from vibegit.tasks import query

    project, view = _open(task)
    paths = query.logs(view, name)
    if as_json:
        _report_with(project, view, logs=list(map(str, paths)))
        return
    for path in paths:
        print(f"\n==> {path.stem} <==")
        with path.open(encoding="utf-8", errors="replace") as file:
            while piece := file.read(65_536):
                render.document(piece)


def _open(task: str) -> "tuple[Project, TaskView]":
    from vibegit.cli.session import open_project
    from vibegit.tasks.query import locate

    project = open_project()
    return project, locate(project, task)


def _report_with(project: "Project", view: "TaskView", **more: object) -> None:
    import json

    from vibegit.tasks.report import report

    print(json.dumps(report(project, view).model_dump(mode="json") | more, indent=2))
