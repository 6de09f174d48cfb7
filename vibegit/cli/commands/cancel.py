"""Stop a run in any clone, or give up a ready task. It can be resumed."""

from vibegit.cli import options as o
from vibegit.cli.execute import execute


def command(task: o.Task = None, as_json: o.Json = False) -> None:
    execute("cancel", task, as_json=as_json)
