"""Handle one event of GitHub Actions."""

import os
import sys
from typing import Annotated

import typer
from typer import Option


def command(
    minutes: Annotated[
        float, Option(min=0.001, help="After this long, save a checkpoint and start the next job.")
    ] = 330,
) -> None:
    from vibegit.cli import render
    from vibegit.cli.session import open_project, watched
    from vibegit.forges.github.job import Job, PlainLog
    from vibegit.triggers.github_action import handle

    # For good, so that the message of an error that ends the process is covered too.
    sys.stdout, sys.stderr = PlainLog(sys.stdout), PlainLog(sys.stderr)
    job, project = Job(os.environ), open_project()
    synced = watched(project, lambda: handle(project, job, minutes), keyboard=False)
    for report in synced.reports:
        render.report(report)
    for error in synced.errors:
        render.tell(f"vibe: {error}")
    # Waiting for a person is no failure of the job, and nor is finding a task that failed earlier.
    failed = any(report.status == "failed" and report.phases for report in synced.reports)
    raise typer.Exit(2 if synced.errors else int(failed))
