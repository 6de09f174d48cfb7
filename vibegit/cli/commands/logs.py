"""Print transcripts and full command output of a local run."""

from typing import Annotated

from typer import Argument

from vibegit.cli import options as o


def command(
    task: o.Task = None,
    name: Annotated[
        str, Argument(metavar="NAME", help="Only logs whose name contains this.", show_default=False)
    ] = "",
    as_json: o.Json = False,
) -> None:
    from vibegit.cli import render, session
    from vibegit.cli.arguments import task_and_rest
    from vibegit.tasks import query

    project = session.open_project()
    view, words = task_and_rest(project, task, lambda word: not name and query.has_log(project, word))
    paths = query.logs(view, words[0] if words else name)
    if as_json:
        session.print_json(project, view, logs=list(map(str, paths)))
        return
    for path in paths:
        print(f"\n==> {path.stem} <==")
        with path.open(encoding="utf-8", errors="replace") as file:
            while piece := file.read(65_536):
                render.document(piece)
