"""Print one of a task's documents."""

from vibegit.cli import options as o


def command(task: o.Task, document: o.Document, as_json: o.Json = False) -> None:
    from vibegit.cli import render
    from vibegit.cli.session import open_task
    from vibegit.tasks import query
    from vibegit.tasks.report import report

    project, view = open_task(task)
    text = query.document(view, document)
    if as_json:
        render.json_with(report(project, view), text=text)
    else:
        render.document(text)
