"""Commands that set vibegit up, check it and tidy after it."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from vibegit.cli import options as o

app = typer.Typer()


@app.command()
def init(
    model: o.Model = None,
    github: Annotated[bool, Option("--github", help="Also write the GitHub Actions workflow.")] = False,
    action: Annotated[
        str | None,
        Option(metavar="OWNER/REPO@REF", help="Where the workflow finds the action. Implies --github."),
    ] = None,
) -> None:
    """Write .vibe/config.toml with the commands found for this project."""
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


@app.command()
def doctor(
    probe: Annotated[
        bool, Option("--probe", help="Also ask each model to call a tool. This costs a little.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    """Check git, the repository, config, commands and sandbox."""
    from vibegit.cli import render
    from vibegit.setup.doctor import Level, examine

    marks = {Level.OK: "green", Level.WARNING: "yellow", Level.PROBLEM: "red"}
    findings = []
    for finding in examine(Path.cwd(), probe=probe):
        findings.append(finding)
        if not as_json:
            text = f"{finding.topic}: {finding.text}" + (f"\nFix: {finding.fix}" if finding.fix else "")
            typer.echo(render.paint(f"{finding.level:9}", marks[finding.level]), nl=False)
            render.document(text.strip().replace("\n", "\n" + " " * 9) + "\n")
    if as_json:
        render.as_json(findings)
    raise typer.Exit(int(any(finding.level is Level.PROBLEM for finding in findings)))


@app.command()
def demo(
    folder: Annotated[
        Path | None, Argument(help="A new folder. Default: a temporary one.", show_default=False)
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Run the real pipeline on a small project, with a scripted agent. Needs no key or network."""
    from vibegit.cli import render
    from vibegit.cli.session import open_project, watched
    from vibegit.setup import demo as tour
    from vibegit.tasks.start import start

    path = tour.create(folder)
    render.tell(tour.OPENING.format(path=path))
    project = open_project(path)
    report = watched(project, lambda: start(project, tour.REQUEST))
    (render.as_json if as_json else render.report)(report)
    render.tell(tour.closing(path))
    raise typer.Exit(report.exit_code)


@app.command()
def clean(as_json: o.Json = False) -> None:
    """Remove idle worktrees, and the local branches of merged tasks."""
    from vibegit.cli import render
    from vibegit.cli.session import open_project
    from vibegit.setup import clean
    from vibegit.text import count

    cleaned = clean.clean(open_project())
    if as_json:
        render.as_json(cleaned)
        return
    lines = [f"Removed {count(cleaned.worktrees, 'worktree')}."]
    lines += [f"Removed {branch}; its record stays in the archive." for branch in cleaned.removed]
    lines += [f"Kept {branch}: {why}" for branch, why in cleaned.kept.items()]
    render.document("\n".join(lines) + "\n")
