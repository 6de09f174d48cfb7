"""List the tasks, newest first, and warn of conflicts."""

from typing import Annotated

from typer import Option

from vibegit.cli import options as o


def command(
    fetch: Annotated[
        bool | None,
        Option(help="Ask the remote first. Default: unless all tasks here are local.", show_default=False),
    ] = None,
    as_json: o.Json = False,
) -> None:
    from vibegit.cli import listing
    from vibegit.cli.session import open_project
    from vibegit.tasks import query

    project = open_project()
    listing.show(project, query.all_tasks(project, fetch=fetch), as_json=as_json)
