"""Approve what waits at a gate, and continue."""

from typing import Annotated

from typer import Option

from vibegit.cli import options as o
from vibegit.cli.execute import execute


def command(
    task: o.Task,
    message: Annotated[
        str, Option("--message", "-m", help="A note for the agents.", show_default=False)
    ] = "",
    content: o.Content = None,
    no_resume: o.NoResume = False,
    push: o.Push = False,
    as_json: o.Json = False,
) -> None:
    execute("approve", task, text=message, content=content, resume=not no_resume, push=push, as_json=as_json)
