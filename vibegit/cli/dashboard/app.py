"""The application: turns keys into dialogs, dialogs into jobs, and their ends into messages."""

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
from vibegit.cli.dashboard.actions import ACTIONS, NEW, Subject
from vibegit.cli.dashboard.dialog import Ask, Dialog
from vibegit.cli.dashboard.jobs import Call, Jobs
from vibegit.cli.dashboard.screen import Main
from vibegit.cli.session import open_project
from vibegit.errors import Stop, VibeError
from vibegit.flow.commands import Command, Options, Verb
from vibegit.flow.state import Status
from vibegit.pulls import dispatch
from vibegit.tasks.report import Report
from vibegit.tasks.start import NewTask, start
from vibegit.text import count, one_line

_FETCH_SECS = 60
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
        # In its own colours Textual answers NO_COLOR with shades of grey; in the terminal's, with none.
        super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        self.register_theme(theme.THEME)
        self.theme = "ansi-dark" if self.no_color else theme.THEME.name
        self.animation_level = "none"
        self.jobs = Jobs(path, self._say)
        self._project = open_project(path)
        self._project.tell = lambda _: None  # reading goes on all the time, and would say the same each time
        self._draft = ""
        self._fetching = threading.Lock()
        self._fetch_fault = ""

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
        if row is None or (row.view.id in self.jobs.busy and name != "cancel"):
            return False
        return ACTIONS[name].applies(row.report)

    @work(group="asking")
    async def action_do(self, name: str) -> None:
        if (row := self.main.tasks.selected) is None or not ACTIONS[name].applies(row.report):
            return
        try:
            offer = await asyncio.to_thread(
                ACTIONS[name].offer, Subject(self._project, row, self.main.conflicts(row))
            )
        except (VibeError, OSError) as error:
            self._say(str(error), "error")
            return
        if (text := await self._ask(offer.ask)) is not None:
            await self._execute(row.view.id, offer.command(text))

    async def _execute(self, task: str, command: Command) -> None:
        call = partial(dispatch.execute, task=task, command=command, options=Options())
        self._tell_end(await self._perform(task, call))

    @work(group="asking")
    async def action_new(self) -> None:
        """The task is recorded before it runs, so that it is listed, and can be cancelled, during set-up."""
        if (text := await self._ask(NEW._replace(text=self._draft))) is None:
            return
        queued = await self._perform("", lambda project: start(project, NewTask(text=text, resume=False)))
        self._draft = "" if queued else text
        if queued:
            self.main.wanted, self.main.search = queued.task_id, ""
            await self._execute(queued.task_id, Command(verb=Verb.RESUME))

    @work(group="asking")
    async def action_find(self) -> None:
        ask = Ask("Find tasks", "find", field="Words of an id, title, status or phase", optional=True)
        if (words := await self._ask(ask)) is not None:
            self.main.search = words
            self.main.reread()

    def action_keys(self) -> None:
        table = Table.grid(padding=(0, 3))
        for key, does in _KEYS.items():
            table.add_row(Text(key, f"bold {theme.BLUE}"), does)
        self.push_screen(Dialog(Ask("Keys", "", table)))

    def action_fetch(self, asked: bool = True) -> None:
        """On a daemon thread, so that a remote that hangs holds up neither the screen nor quitting."""
        if self._fetching.acquire(blocking=False):
            threading.Thread(target=self._fetch, args=(asked,), daemon=True).start()

    async def action_quit(self) -> None:
        if not (busy := sorted(self.jobs.busy)):
            self.exit()
            return
        body = Text(f"{', '.join(filter(None, busy))}\nFinished work is kept, and each can be resumed.")
        ask = Ask(f"Stop {count(len(busy), 'run')} and quit?", "stop and quit", body)
        if not (isinstance(self.screen, Dialog) and self.screen.ask.verb == ask.verb):
            self.push_screen(Dialog(ask), lambda yes: None if yes is None else self._leave_with_a_word())

    def leave(self) -> None:
        """Stops this dashboard's runs, and exits when they have saved. A signal handler may call it."""
        self.jobs.cancel_all()

    def _leave_with_a_word(self) -> None:
        self._say("Stopping…")
        self.leave()

    def _exit_once_stopped(self) -> None:
        if self.jobs.closing:
            self.jobs.cancel_all()
            if not self.jobs.busy:
                self.exit()

    async def _ask(self, ask: Ask) -> str | None:
        """A key pressed twice must not put a second dialog under the first one's answer."""
        return await self.push_screen_wait(Dialog(ask)) if self.screen is self.main else None

    async def _perform(self, task: str, call: Call) -> Report | None:
        if self.jobs.closing:
            return None
        future = self.jobs.begin(task, call)
        self.main.reread()
        try:
            return await asyncio.wrap_future(future)
        except (VibeError, Stop, OSError) as error:
            self._say(str(error), "warning" if isinstance(error, Stop) else "error")
            return None
        finally:
            self.main.reread()

    def _tell_end(self, report: Report | None) -> None:
        if report:
            bad = report.flags or report.status in (Status.FAILED, Status.BLOCKED)
            flagged = ", and FLAGGED" if report.flags else ""
            self._say(
                f"{report.task_id} is {report.status}{flagged}. {report.reason}",
                "warning" if bad else "information",
            )

    def _fetch(self, asked: bool) -> None:
        try:
            if asked or self.main.board.is_shared():
                self._project.catalog.fetch()
            self._fetch_fault = ""
            if asked:
                self._say("Fetched." if self._project.remote else "This repository has no remote.")
        except (VibeError, OSError) as error:
            if asked or str(error) != self._fetch_fault:
                self._say(f"{error} Going by what this clone has.", "warning")
            self._fetch_fault = str(error)
        finally:
            self._fetching.release()

    def _say(self, message: str, severity: SeverityLevel = "information") -> None:
        """Any thread may call it."""
        seconds = 4 if severity == "information" else 15
        self.notify(one_line(message, 600), severity=severity, timeout=seconds, markup=False)
