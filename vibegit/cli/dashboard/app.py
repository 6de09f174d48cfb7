"""The application: turns keys into dialogs, dialogs into jobs, and their results into messages."""

import asyncio
import os
import threading
from functools import partial
from pathlib import Path

from rich.table import Table
from rich.text import Text
from textual import work
from textual.app import App
from textual.binding import Binding
from textual.notifications import SeverityLevel

from vibegit.cli.dashboard import theme
from vibegit.cli.dashboard.actions import ACTIONS
from vibegit.cli.dashboard.dialog import Dialog, Form
from vibegit.cli.dashboard.jobs import Jobs, Operation
from vibegit.cli.dashboard.screen import Main
from vibegit.cli.session import open_project
from vibegit.errors import Stop, VibeError
from vibegit.flow.commands import Command, Options, Verb
from vibegit.flow.state import Status
from vibegit.pulls import dispatch
from vibegit.tasks import tell
from vibegit.tasks.report import Report
from vibegit.tasks.start import NewTask, start
from vibegit.text import count, encodable, one_line

_FETCH_SECS = 60
_NEW_HINT = "The first line is its title. It starts from the base's last commit, without uncommitted edits."
_KEYS = {
    "↑ ↓  j k": "Choose a task, or scroll the page",
    "← →  1-7": "Choose a tab",
    "Tab": "Move between the list and the page",
    "z  Enter": "Give the page the whole screen, and back",
    "n": "Start a task",
    **{action.key: action.help for action in ACTIONS.values()},
    "/": "Find tasks by id, title, status or phase",
    "f": "Fetch from the remote now",
    "q": "Quit",
}


class Dashboard(App[None]):
    CSS_PATH = "app.tcss"
    TITLE = "vibe ui"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [Binding("ctrl+c", "quit", show=False)]  # noqa: RUF012

    def __init__(self, path: Path) -> None:
        # Under NO_COLOR, Textual draws shades of grey unless it is told to use the terminal's colours.
        super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        self.register_theme(theme.THEME)
        self.theme = "ansi-dark" if self.no_color else theme.THEME.name
        self.animation_level = "none"
        self.jobs = Jobs(path, self._toast)
        self._project = open_project(path)
        self._project.tell = lambda _: None  # polling would repeat the same message
        self._draft = ""
        self._fetching = threading.Lock()
        self._fetch_error = ""

    def get_default_screen(self) -> Main:
        self.main = Main(self._project, self.jobs)
        return self.main

    def on_mount(self) -> None:
        self.action_fetch(asked=False)
        self.set_interval(_FETCH_SECS, partial(self.action_fetch, asked=False))
        self.set_interval(0.1, self._exit_once_stopped)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action != "do":
            return True
        name, row = str(parameters[0]), self.main.tasks.selected
        if row is None or (row.view.id in self.jobs.busy and name not in ("cancel", "tell")):
            return False
        return ACTIONS[name].applies(row.report)

    @work(group="asking")
    async def action_do(self, name: str) -> None:
        if (row := self.main.tasks.selected) is None or not ACTIONS[name].applies(row.report):
            return
        try:
            conflicts = self.main.conflicts(row)
            form, command = await asyncio.to_thread(ACTIONS[name].prepare, self._project, row, conflicts)
        except (VibeError, OSError) as error:
            self._toast(str(error), "error")
            return
        if (text := await self._ask(form)) is not None:
            await self._execute(row.view.id, command.but(text=encodable(text)))

    async def _execute(self, task: str, command: Command) -> None:
        report = await self._perform(
            task, lambda project: dispatch.execute(project, task, command, Options())
        )
        if report and command.verb is Verb.TELL:
            is_running = report.status is Status.RUNNING
            self._toast(
                tell.receipt(self._project, command, report), "information" if is_running else "warning"
            )
        elif report:
            bad = report.flags or report.status in (Status.FAILED, Status.BLOCKED)
            flagged = ", and FLAGGED" if report.flags else ""
            message = f"{report.task_id} is {report.status}{flagged}. {report.reason}"
            self._toast(message, "warning" if bad else "information")

    @work(group="asking")
    async def action_new(self) -> None:
        """The task is recorded before it runs, so that it is listed, and can be cancelled, during set-up."""
        form = Form(
            "New task", "start", Text(_NEW_HINT, theme.MUTED), "What should be done?", text=self._draft
        )
        if (text := await self._ask(form)) is None:
            return
        queued = await self._perform("", lambda project: start(project, NewTask(text=text, resume=False)))
        self._draft = "" if queued else text
        if queued:
            self.main.wanted, self.main.search = queued.task_id, ""
            await self._execute(queued.task_id, Command(verb=Verb.RESUME))

    @work(group="asking")
    async def action_find(self) -> None:
        form = Form("Find tasks", "find", field="Words of an id, title, status or phase", optional=True)
        if (words := await self._ask(form)) is not None:
            self.main.search = words
            self.main.reread()

    def action_keys(self) -> None:
        table = Table.grid(padding=(0, 3))
        for key, does in _KEYS.items():
            table.add_row(Text(key, f"bold {theme.BLUE}"), does)
        self.push_screen(Dialog(Form("Keys", "", table)))

    def action_fetch(self, asked: bool = True) -> None:
        """On a daemon thread, so that a remote that hangs holds up neither the screen nor quitting."""
        if self._fetching.acquire(blocking=False):
            threading.Thread(target=self._fetch, args=(asked,), daemon=True).start()

    async def action_quit(self) -> None:
        if not (busy := sorted(self.jobs.busy)):
            self.exit()
            return
        body = Text(f"{', '.join(filter(None, busy))}\nFinished work is kept, and each can be resumed.")
        form = Form(f"Stop {count(len(busy), 'run')} and quit?", "stop and quit", body)
        if not (isinstance(self.screen, Dialog) and self.screen.form.label == form.label):
            self.push_screen(Dialog(form), self._stop_runs)

    def _stop_runs(self, answer: str | None) -> None:
        if answer is not None:
            self._toast("Stopping…")
            self.jobs.cancel_all()

    def _exit_once_stopped(self) -> None:
        if self.jobs.closing:
            self.jobs.cancel_all()
            if not self.jobs.busy:
                self.exit()

    async def _ask(self, form: Form) -> str | None:
        """A key pressed twice must not put a second dialog under the first one's answer."""
        return await self.push_screen_wait(Dialog(form)) if self.screen is self.main else None

    async def _perform(self, task: str, operation: Operation) -> Report | None:
        if self.jobs.closing:
            return None
        future = self.jobs.begin(task, operation)
        self.main.reread()
        try:
            return await asyncio.wrap_future(future)
        except (VibeError, Stop, OSError) as error:
            self._toast(str(error), "warning" if isinstance(error, Stop) else "error")
            return None
        finally:
            self.main.reread()

    def _fetch(self, asked: bool) -> None:
        try:
            if asked or self.main.board.is_shared():
                self._project.catalog.fetch()
            self._fetch_error = ""
            if asked:
                self._toast("Fetched." if self._project.remote else "This repository has no remote.")
        except (VibeError, OSError) as error:
            if asked or str(error) != self._fetch_error:
                self._toast(f"{error} Showing what this clone has.", "warning")
            self._fetch_error = str(error)
        finally:
            self._fetching.release()

    def _toast(self, message: str, severity: SeverityLevel = "information") -> None:
        """Any thread may call it."""
        seconds = 4 if severity == "information" else 15
        self.notify(one_line(message, 600), severity=severity, timeout=seconds, markup=False)
