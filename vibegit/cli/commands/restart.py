"""Start a new run from any phase, keeping the code on the branch."""

from typing import Annotated

from typer import Argument

from vibegit.cli import options as o
from vibegit.cli.arguments import id_and_last
from vibegit.cli.execute import execute


def command(
    task: o.Task = None,
    phase: Annotated[str | None, Argument(metavar="PHASE", help="Where the new run starts.")] = None,
    note: o.Note = "",
    until: o.Until = None,
    no_resume: o.NoResume = False,
    push: o.Push = False,
    as_json: o.Json = False,
) -> None:
    task, phase = id_and_last(task, phase, "PHASE")
    execute(
        "restart", task, phase=phase, note=note, until=until, resume=not no_resume, push=push, as_json=as_json
    )
