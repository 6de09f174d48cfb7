"""Print a task's events."""

from vibegit.cli import options as o


def command(task: o.Task, as_json: o.Json = False) -> None:
    from vibegit.cli import render
    from vibegit.cli.session import open_task
    from vibegit.tasks.report import report

    project, view = open_task(task)
    if as_json:
        render.json_with(
            report(project, view), events=[event.model_dump(mode="json") for event in view.events()]
        )
    else:
        print("\n".join(map(render.event, view.events())))
