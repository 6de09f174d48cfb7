"""Commands that run with nobody at the keyboard."""

import os
import sys
from typing import Annotated

import typer
from typer import Option

app = typer.Typer()


@app.command()
def ci(
    minutes: Annotated[
        float, Option(min=0.001, help="After this long, save a checkpoint and start the next job.")
    ] = 330,
) -> None:
    """Handle one event of GitHub Actions."""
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


@app.command()
def watch(
    once: Annotated[
        bool, Option("--once", help="Make one pass, and exit when its tasks have stopped.")
    ] = False,
    jobs: Annotated[int, Option(min=1, max=64, metavar="N", help="Work on this many tasks at once.")] = 2,
    interval: Annotated[
        float, Option(min=0.05, max=86_400, metavar="SECS", help="Wait this long between polls.")
    ] = 60,
) -> None:
    """Poll the remote and its forge, and do whatever is outstanding."""
    from vibegit.cli import progress, render
    from vibegit.cli.session import open_project, watched
    from vibegit.tasks.report import Report
    from vibegit.triggers.watch.watcher import Watcher, WatchOptions

    def show(report: Report) -> None:
        if report.phases:
            render.report(report)
            sys.stdout.flush()

    project = open_project()
    project.listeners.append(progress.tell_with_task)
    watcher = Watcher(project, WatchOptions(once=once, jobs=jobs, interval_secs=interval), show)
    watched(project, watcher.run, keyboard=False, progress=False)
    raise typer.Exit(2 if watcher.errors else 0)
