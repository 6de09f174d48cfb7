"""Answer an agent's question, and continue."""

from typing import Annotated

from typer import Argument

from vibegit.cli import options as o
from vibegit.cli.execute import execute


def command(
    task: o.Task,
    text: Annotated[list[str], Argument(metavar="TEXT", help="The answer.")],
    no_resume: o.NoResume = False,
    push: o.Push = False,
    as_json: o.Json = False,
) -> None:
    execute("answer", task, text=" ".join(text), resume=not no_resume, push=push, as_json=as_json)
