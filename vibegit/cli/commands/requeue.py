"""Retry what failed, with every retry budget reset."""

from vibegit.cli import options as o
from vibegit.cli.execute import execute


def command(
    task: o.Task = None, no_resume: o.NoResume = False, push: o.Push = False, as_json: o.Json = False
) -> None:
    execute("requeue", task, resume=not no_resume, push=push, as_json=as_json)
