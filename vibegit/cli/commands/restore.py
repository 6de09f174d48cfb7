"""Take a damaged task back to its last good checkpoint."""

from vibegit.cli import options as o


def command(task: o.Task = None, as_json: o.Json = False) -> None:
    from vibegit.cli import session
    from vibegit.pulls.dispatch import update_forge
    from vibegit.tasks.obvious import task_id
    from vibegit.tasks.restore import restore

    project = session.open_project_to_run()
    with session.running(project):
        report = update_forge(project, restore(project, task_id(project, task, "restore")))
    session.finish(report, as_json=as_json)
