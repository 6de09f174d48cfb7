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
    from vibegit.cli import session
    from vibegit.flow.commands import Command, Options, Verb

    project = session.open_project()
    report = session.send(project, task, Command(verb=Verb.MERGE), Options(push=push, resolve=resolve))
    if report.status != "done" and not report.phases:
        project.tell(f"Not merged: {report.task_id} is {report.status}, and only a ready task can be merged.")
    session.finish(report, 0 if report.status == "done" else 1, as_json=as_json)
