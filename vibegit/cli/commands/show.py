"""Print one of a task's documents."""

from vibegit.cli import options as o


def command(task: o.Task = None, document: o.Document = None, as_json: o.Json = False) -> None:
    from vibegit.cli import render, session
    from vibegit.cli.arguments import id_and_last
    from vibegit.tasks import query

    task, document = id_and_last(task, document, "DOCUMENT")
    project, view = session.open_task(task)
    text = query.document(view, document)
    if as_json:
        session.print_json(project, view, text=text)
    else:
        render.document(text)
