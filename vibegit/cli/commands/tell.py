"""Give the agents a note. Those that are running hear it at their next turn."""

from typing import Annotated

from typer import Argument

from vibegit.cli import options as o
from vibegit.cli.arguments import id_and_last


def command(
    task: o.Task = None,
    text: Annotated[
        list[str] | None, Argument(metavar="TEXT", help="The note. Without ID, put it in quotes.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    from vibegit.cli import render, session
    from vibegit.flow.commands import Command, Options, Verb
    from vibegit.tasks.tell import receipt

    task, note = id_and_last(task, " ".join(text) if text else None, "TEXT", is_free_text=True)
    project = session.open_project_to_run()
    telling = Command(verb=Verb.TELL, text=note)
    report = session.send(project, task, telling, Options())
    render.tell(receipt(project, telling, report))
    session.finish(report, as_json=as_json)
