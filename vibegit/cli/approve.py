"""Commands that record a person's decision."""

from typing import Annotated

import typer
from typer import Argument, Option

from vibegit.cli import options as o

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
    _rule(task, "approved", message, content, resume=not no_resume, push=push, as_json=as_json)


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
    _rule(task, "rejected", message, content, resume=not no_resume, push=push, as_json=as_json)


@app.command()
def answer(
    task: o.Task,
    text: Annotated[list[str], Argument(metavar="TEXT", help="The answer.", show_default=False)],
    no_resume: o.NoResume = False,
    push: o.Push = False,
    as_json: o.Json = False,
) -> None:
    """Answer an agent's question, and continue."""
    from vibegit.cli.session import drive
    from vibegit.tasks import approve
    from vibegit.tasks.hold import Options

    options = Options(resume=not no_resume, push=push)
    drive(
        lambda project: approve.answer(project, task, " ".join(text), options),
        as_json=as_json,
        ran=options.resume,
    )


@app.command()
def accept(
    task: o.Task, message: Why, no_resume: o.NoResume = False, push: o.Push = False, as_json: o.Json = False
) -> None:
    """Overrule a block, on record. The run goes on, flagged."""
    from vibegit.cli.session import drive
    from vibegit.tasks import execute
    from vibegit.tasks.hold import Options

    options = Options(resume=not no_resume, push=push)
    drive(
        lambda project: execute.accept(project, task, message, options), as_json=as_json, ran=options.resume
    )


@app.command()
def edit(
    task: o.Task,
    document: Annotated[str, Argument(metavar="spec|plan", help="Which document.", show_default=False)],
    as_json: o.Json = False,
) -> None:
    """Open the spec or the plan in your editor, and commit it."""
    from vibegit.cli.asking import edit_in_editor
    from vibegit.cli.session import finish, open_project
    from vibegit.pulls.dispatch import follow

    project = open_project()
    report = edit_in_editor(project, task, document.casefold().removesuffix(".md"))
    finish(follow(project, report), 0, as_json=as_json)


def _rule(
    task: str, verdict: str, message: str, content: str | None, *, resume: bool, push: bool, as_json: bool
) -> None:
    from vibegit.cli.session import drive
    from vibegit.flow.gates import GateVerdict
    from vibegit.tasks import approve
    from vibegit.tasks.hold import Options

    ruling = approve.Ruling(verdict=GateVerdict(verdict), message=message, content=content)
    options = Options(resume=resume, push=push)
    drive(lambda project: approve.rule(project, task, ruling, options), as_json=as_json, ran=resume)
