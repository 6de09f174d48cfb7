"""Drives the dashboard with Textual's pilot, and reads what is on its screen."""

import asyncio
import time
from multiprocessing import forkserver

import pytest

from vibegit.cli.dashboard.app import Dashboard
from vibegit.cli.dashboard.pager import Pager


class Person:
    def __init__(self, app, pilot):
        self.app = app
        self.press = pilot.press

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, f"It never came. The screen:\n{self.screen}"
            await asyncio.sleep(0.05)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def enters(self, text):
        await self.sees("Ctrl-J")
        self.app.focused.insert(text)
        await self.press("enter")

    async def confirms(self, *texts):
        await self.sees(*texts)
        await self.until(lambda: self.app.screen.query_one(Pager).lines)
        await self.press("y")

    async def does(self, key, label):
        """Presses a key once the footer offers it."""
        await self.until(lambda: f" {key} {label} " in self.screen.splitlines()[-1])
        await self.press(key)


@pytest.fixture
def at_dashboard(monkeypatch):
    """A decorator that opens the dashboard on a repository, and at once plays the function on it."""
    monkeypatch.setattr("vibegit.cli.dashboard.screen._POLL_SECS", 0.2)
    # After each key the pilot would wait for the process to go idle, which it does not while tasks run.
    monkeypatch.setattr("textual.app.wait_for_idle", asyncio.sleep)
    forkserver.ensure_running()  # it cannot start once Textual has replaced the standard streams

    def opened(repo, size=(160, 40)):
        async def play(script):
            app = Dashboard(repo.path)
            try:
                async with app.run_test(size=size, notifications=True) as pilot:
                    await script(Person(app, pilot))
            finally:
                app.jobs.stop()

        return lambda script: asyncio.run(play(script))

    return opened
