"""Push a task's branch, so that other clones can continue it."""

from vibegit.cli import options as o
from vibegit.cli.execute import execute


def command(task: o.Task = None, as_json: o.Json = False) -> None:
    execute("push", task, as_json=as_json)
