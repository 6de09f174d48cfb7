"""What surrounds a command: the project, Ctrl-C, live progress, and the exit code."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from types import FrameType
from typing import NoReturn, TypeVar

import typer

from vibegit.cli import confirming, render
from vibegit.cli.progress import Pause, watching
from vibegit.errors import Cancelled, Interrupted
from vibegit.git.remote import Remote
from vibegit.git.repository import Repository
from vibegit.project.project import Project
from vibegit.store.view import TaskView
from vibegit.tasks.query import locate
from vibegit.tasks.report import Report

T = TypeVar("T")


def open_project(path: Path | None = None) -> Project:
    repo = Repository(path or Path.cwd())
    return Project(repo, Remote.of(repo), tell=render.tell)


def open_task(task: str) -> tuple[Project, TaskView]:
    project = open_project()
    return project, locate(project, task)


def _has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def _confirm(project: Project, pause: Pause, question: str) -> bool:
    with pause():
        return confirming.confirm(project, question)


def watched(project: Project, action: Callable[[], T], *, keyboard: bool = True, progress: bool = True) -> T:
    """Does something that may run a task, with progress shown and signals turned into a clean stop.

    Without a keyboard, SIGINT is the runner ending the job, and nobody's word to cancel the task.
    """

    def stop(number: int, _frame: FrameType | None) -> None:
        cancelled = keyboard and number == signal.SIGINT
        cause = (
            Cancelled("Cancelled with Ctrl-C.") if cancelled else Interrupted("The process was told to end.")
        )
        if not project.cancel_tokens:
            raise cause
        for cancel_token in list(project.cancel_tokens):
            cancel_token.cancel(cause)

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    earlier = {number: signal.signal(number, stop) for number in numbers}
    try:
        with watching(project) if progress else nullcontext(nullcontext) as pause:
            if keyboard and _has_terminal() and confirming.is_in_foreground():
                project.confirm = partial(_confirm, project, pause)
            return action()
    finally:
        project.confirm = None
        for number, handler in earlier.items():
            signal.signal(number, handler)


def drive(
    action: Callable[[Project], Report], *, as_json: bool, ran: bool = True, until: str | None = None
) -> NoReturn:
    """`ran=False` is for a command that only records, and so exits 0."""
    if os.environ.get("VIBE_PRE_COMMIT"):  # or a hook that starts a run would start another from within it
        render.tell("Nothing was done: a run is trying this hook as part of its validation.")
        raise typer.Exit
    project = open_project()
    report = watched(project, partial(action, project))
    if ran and not as_json and _has_terminal():
        from vibegit.cli.asking import ask_in_place

        report = ask_in_place(project, report, until)
    finish(report, report.exit_code if ran else 0, as_json=as_json)


def finish(report: Report, code: int, *, as_json: bool) -> NoReturn:
    if as_json:
        render.as_json(report)
    else:
        render.report(report)
    raise typer.Exit(code)
