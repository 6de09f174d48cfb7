"""Open the dashboard: watch, start and steer tasks."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from vibegit.errors import VibeError


def command() -> None:
    if not all(map(os.isatty, (0, 1, 2))) or os.environ.get("TERM") == "dumb":
        raise VibeError("The dashboard needs a terminal.", "In a script or a pipe, use: vibe list --json")
    from vibegit.cli.dashboard.app import Dashboard
    from vibegit.cli.render import tell

    app = Dashboard(Path.cwd())
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: app.jobs.cancel_all())
    try:
        with _stdin_hidden_from_git():
            app.run()
    finally:
        app.jobs.stop()  # no run may outlive the dashboard
    for task in app.jobs.stopped:
        tell(f"Stopped vibe/{task}. To continue: vibe resume {task}")
    raise typer.Exit(app.return_code or 0)


@contextmanager
def _stdin_hidden_from_git() -> Iterator[None]:
    """Git asks for passwords only if descriptor 0 is a terminal. Textual reads `sys.__stdin__` instead."""
    original = sys.__stdin__
    with os.fdopen(os.dup(0)) as keyboard, Path(os.devnull).open() as nothing:
        sys.__stdin__ = keyboard  # type: ignore[misc]
        os.dup2(nothing.fileno(), 0)
        try:
            yield
        finally:
            os.dup2(keyboard.fileno(), 0)
            sys.__stdin__ = original  # type: ignore[misc]
