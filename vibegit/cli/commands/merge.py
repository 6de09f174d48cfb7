"""Land a ready task on its base."""

from typing import Annotated

from typer import Option

from vibegit.cli import options as o


def command(
    task: o.Task,
    resolve: Annotated[
        bool, Option("--resolve", help="Have an agent resolve a conflict with the base.")
    ] = False,
    push: o.Push = False,
    as_json: o.Json = False,
) -> None:
    from vibegit.cli.session import finish, open_project, watched
    from vibegit.flow.commands import Command, Options, Verb
    from vibegit.pulls import dispatch

    project = open_project()
    options = Options(push=push, resolve=resolve)
    report = watched(project, lambda: dispatch.execute(project, task, Command(verb=Verb.MERGE), options))
    if report.status != "done" and not report.phases:
        project.tell(f"Not merged: only a ready task can be, and {report.task_id} is {report.status}.")
    finish(report, 0 if report.status == "done" else 1, as_json=as_json)
