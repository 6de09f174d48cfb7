"""Overrule a block, on record. The run goes on, flagged."""

from vibegit.cli import options as o
from vibegit.cli.execute import execute


def command(
    message: o.Why,
    task: o.Task = None,
    no_resume: o.NoResume = False,
    push: o.Push = False,
    as_json: o.Json = False,
) -> None:
    execute("accept", task, text=message, resume=not no_resume, push=push, as_json=as_json)
