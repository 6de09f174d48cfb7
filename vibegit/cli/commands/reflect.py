"""Draw lessons from an ended task, and offer them on a branch."""

from vibegit.cli import options as o
from vibegit.cli.execute import execute


def command(task: o.Task = None, as_json: o.Json = False) -> None:
    execute("reflect", task, as_json=as_json)
