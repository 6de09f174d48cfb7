"""Send what waits at a gate back to its author, and continue."""

from vibegit.cli import options as o
from vibegit.cli.execute import execute


def command(
    message: o.Why,
    task: o.Task = None,
    content: o.Content = None,
    no_resume: o.NoResume = False,
    push: o.Push = False,
    as_json: o.Json = False,
) -> None:
    execute("reject", task, text=message, content=content, resume=not no_resume, push=push, as_json=as_json)
