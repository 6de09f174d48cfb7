"""Print a task's change to the code."""

from typing import Annotated

from typer import Option

from vibegit.cli import options as o


def command(
    task: o.Task,
    stat: Annotated[bool, Option("--stat", help="Only list the changed files.")] = False,
    protected: Annotated[
        bool, Option("--protected", help="Print the patches of what could not be committed.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    from vibegit.cli import render, session
    from vibegit.tasks import query

    project, view = session.open_task(task)
    text = query.left_out(view) if protected else query.diff(project, view, stat=stat)
    if as_json:
        session.print_json(project, view, diff=text)
    else:
        render.diff(text)
