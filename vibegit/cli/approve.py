"""Commands that record a person's decision."""

from typing import Annotated

import typer
from typer import Argument, Option

from vibegit.cli import options as o
from vibegit.cli.execute import execute

app = typer.Typer()

Why = Annotated[str, Option("--message", "-m", metavar="WHY", help="The reason.", show_default=False)]
Content = Annotated[
    str | None, Option(metavar="ID", help="Only if the gate still shows the content with this id.")
]


@app.command()
def approve(
    task: o.Task,
    message: Annotated[
        str, Option("--message", "-m", help="A remark for the agents.", show_default=False)
    ] = "",
    content: Content = None,
    no_resume: o.NoResume = False,
    push: o.Push = False,
    as_json: o.Json = False,
) -> None:
    """Open the gate at which a task waits, and continue."""
    execute("approve", task, text=message, content=content, resume=not no_resume, push=push, as_json=as_json)


@app.command()
def reject(
    task: o.Task,
    message: Why,
    content: Content = None,
    no_resume: o.NoResume = False,
    push: o.Push = False,
    as_json: o.Json = False,
) -> None:
    """Send what waits at a gate back to its author, and continue."""
    execute("reject", task, text=message, content=content, resume=not no_resume, push=push, as_json=as_json)


@app.command()
def answer(
    task: o.Task,
    text: Annotated[list[str], Argument(metavar="TEXT", help="The answer.", show_default=False)],
    no_resume: o.NoResume = False,
    push: o.Push = False,
    as_json: o.Json = False,
) -> None:
    """Answer an agent's question, and continue."""
    execute("answer", task, text=" ".join(text), resume=not no_resume, push=push, as_json=as_json)


@app.command()
def accept(
    task: o.Task, message: Why, no_resume: o.NoResume = False, push: o.Push = False, as_json: o.Json = False
) -> None:
    """Overrule a block, on record. The run goes on, flagged."""
    execute("accept", task, text=message, resume=not no_resume, push=push, as_json=as_json)


@app.command()
def edit(
    task: o.Task,
    document: Annotated[str, Argument(metavar="spec|plan", help="Which document.", show_default=False)],
    as_json: o.Json = False,
) -> None:
    """Open the spec or the plan in your editor, and commit it."""
    from vibegit.cli.asking import edit_in_editor
    from vibegit.cli.session import finish, open_project

    project = open_project()
    report = edit_in_editor(project, task, document.casefold().removesuffix(".md"))
    finish(report, 0, as_json=as_json)
