"""Show a task's status, and the command to run next."""

from vibegit.cli import options as o


def command(task: o.Task = None, as_json: o.Json = False) -> None:
    from vibegit.cli import session
    from vibegit.tasks.report import report

    session.finish(report(*session.open_task(task)), as_json=as_json)
