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
    from vibegit import config
    from vibegit.cli import render
    from vibegit.cli.session import open_project
    from vibegit.engine.preflight import listed
    from vibegit.setup.init import write_config

    if github or action:
        from vibegit.setup.github_workflow import install

        render.document(install(open_project(), model, action))
        return
    commands = write_config(open_project(), model=model)
    missing = "" if commands.checks else "\nNo test or lint command was found: add yours to validate."
    render.document(f'Wrote {config.PATH}.{listed(commands)}{missing}\nNext: vibe run "TASK"\n')
