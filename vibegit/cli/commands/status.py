"""Show a task's status, and the command to run next."""

from vibegit.cli import options as o


def command(task: o.Task, as_json: o.Json = False) -> None:
    from vibegit.cli.session import finish, open_task
    from vibegit.tasks.report import report

    finish(report(*open_task(task)), 0, as_json=as_json)
