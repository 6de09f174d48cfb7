"""The summary that stays at the foot of a terminal while a run goes on."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from vibegit.cli.render import MARKS, duration
from vibegit.flow.events import Event, EventKind
from vibegit.flow.state import SubtaskStatus
from vibegit.project.project import Project
from vibegit.store.local_lock import LocalLock
from vibegit.text import one_line


class LiveSummary:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._began = time.monotonic()
        self._last: Event | None = None
        self._working: list[str] = []
        self._spinner = Spinner("dots", style="cyan")
        self.display = Live(
            console=Console(stderr=True), get_renderable=self._draw, transient=True, redirect_stdout=False
        )

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops redrawing, which would erase a question and what is typed after it."""
        self.display.stop()
        try:
            yield
        finally:
            self.display.start()

    def on_event(self, event: Event) -> None:
        self._last = event
        working = [title for title in self._working if title != event.subtask]
        if event.kind is EventKind.SUBTASK_STARTED:
            working.append(event.subtask or "")
        self._working = working

    def _draw(self) -> Group:
        doing = "checking"
        if last := self._last:
            # The heartbeat has the usage of every model request; events come less often.
            doing = f"{last.phase} · {LocalLock(self._project.repo, last.task_id).heartbeat().usage}"
        self._spinner.update(text=Text(f"{doing} · {duration(time.monotonic() - self._began)}", style="bold"))
        mark = MARKS[SubtaskStatus.RUNNING]
        lines = (
            Text(f"  {mark} {one_line(title)}", no_wrap=True, overflow="ellipsis") for title in self._working
        )
        return Group(self._spinner, *lines)
