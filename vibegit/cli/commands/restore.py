"""Take a damaged task back to its last good checkpoint."""

from vibegit.cli import options as o


def command(task: o.Task, as_json: o.Json = False) -> None:
    from vibegit.cli.session import drive
    from vibegit.pulls.dispatch import update_forge
    from vibegit.tasks import restore

    drive(lambda project: update_forge(project, restore.restore(project, task)), as_json=as_json, ran=False)
