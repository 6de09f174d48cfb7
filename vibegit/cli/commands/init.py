"""Write .vibe/config.toml with this project's detected commands."""

from typing import Annotated

from typer import Option

from vibegit.cli import options as o


def command(
    model: o.Model = None,
    github: Annotated[bool, Option("--github", help="Also write the GitHub Actions workflow.")] = False,
    action: Annotated[
        str | None,
        Option(metavar="OWNER/REPO@REF", help="Where the workflow finds the action. Implies --github."),
    ] = None,
) -> None:
    from vibegit.cli import render, session
    from vibegit.setup import github_workflow, init

    project = session.open_project()
    lines = github_workflow.install(project, model, action) if github or action else init.init(project, model)
    render.print_lines(*lines)
