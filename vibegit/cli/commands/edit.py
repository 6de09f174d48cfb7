"""Open the spec or the plan in your editor, and commit it."""

from typing import Annotated

from typer import Argument

from vibegit.cli import options as o


def command(
    task: o.Task,
    document: Annotated[str, Argument(metavar="spec|plan", help="Which document.")],
    as_json: o.Json = False,
) -> None:
    from vibegit.cli import asking, session

    report = asking.edit_in_editor(session.open_project(), task, document.casefold().removesuffix(".md"))
    session.finish(report, as_json=as_json)
