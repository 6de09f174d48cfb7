"""Ask for a follow-up change. It also makes those that a pull request's reviewers asked for."""

from typing import Annotated

from typer import Option

from vibegit.cli import options as o
from vibegit.cli.execute import execute


def command(
    task: o.Task = None,
    change: Annotated[str, Option("--message", "-m", help="The change to make.", show_default=False)] = "",
    no_resume: o.NoResume = False,
    as_json: o.Json = False,
) -> None:
    execute("respin", task, text=change, resume=not no_resume, as_json=as_json)
