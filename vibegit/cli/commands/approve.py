"""Approve what waits at a gate, and continue."""

from vibegit.cli import options as o
from vibegit.cli.execute import execute


def command(
    task: o.Task = None,
    message: o.Note = "",
    content: o.Content = None,
    no_resume: o.NoResume = False,
    push: o.Push = False,
    as_json: o.Json = False,
) -> None:
    execute("approve", task, text=message, content=content, resume=not no_resume, push=push, as_json=as_json)
