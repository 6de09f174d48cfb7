"""Print a task's events."""

from vibegit.cli import options as o


def command(task: o.Task = None, as_json: o.Json = False) -> None:
    from vibegit.cli import render, session

    project, view = session.open_task(task)
    if as_json:
        session.print_json(project, view, events=view.events())
    else:
        print("\n".join(map(render.event, view.events())))
