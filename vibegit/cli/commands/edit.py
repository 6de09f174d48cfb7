"""Open the spec or the plan in your editor, and commit it."""

from typing import Annotated

from typer import Argument

from vibegit.cli import options as o


def command(
    task: o.Task,
    document: Annotated[str, Argument(metavar="spec|plan", help="Which document.", show_default=False)],
    as_json: o.Json = False,
) -> None:
    from vibegit.cli.asking import edit_in_editor
    from vibegit.cli.session import finish, open_project

    project = open_project()
    report = edit_in_editor(project, task, document.casefold().removesuffix(".md"))
    finish(report, 0, as_json=as_json)
