"""Answer an agent's question, and continue."""

from typing import Annotated

from typer import Argument

from vibegit.cli import options as o
from vibegit.cli.arguments import id_and_last
from vibegit.cli.execute import execute


def command(
    task: o.Task = None,
    text: Annotated[
        list[str] | None, Argument(metavar="TEXT", help="The answer. Without ID, put it in quotes.")
    ] = None,
    no_resume: o.NoResume = False,
    push: o.Push = False,
    as_json: o.Json = False,
) -> None:
    task, answer = id_and_last(task, " ".join(text) if text else None, "TEXT", is_free_text=True)
    execute("answer", task, text=answer, resume=not no_resume, push=push, as_json=as_json)
