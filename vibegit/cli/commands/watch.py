"""Poll the remote and its forge, and do whatever is outstanding."""

import sys
from typing import Annotated

from typer import Exit, Option


def command(
    once: Annotated[
        bool, Option("--once", help="Make one pass, and exit when its tasks have stopped.")
    ] = False,
    jobs: Annotated[int, Option(min=1, max=64, metavar="N", help="Work on this many tasks at once.")] = 2,
    interval: Annotated[
        float, Option(min=0.05, max=86_400, metavar="SECS", help="Wait this long between polls.")
    ] = 60,
) -> None:
    from vibegit.cli import progress, render, session
    from vibegit.tasks.report import Report
    from vibegit.triggers.watch.watcher import Watcher, WatchOptions

    def show(report: Report) -> None:
        if report.phases:
            render.report(report)
            sys.stdout.flush()

    project = session.open_project()
    project.listeners.append(progress.tell_with_task)
    watcher = Watcher(project, WatchOptions(once=once, jobs=jobs, interval_secs=interval), show)
    with session.running(project, keyboard=False, show_progress=False):
        watcher.run()
    raise Exit(2 if watcher.errors else 0)
