"""Repositories with a chat, and the chat's side of a watcher in any clone of them."""

from contextlib import ExitStack
from datetime import timedelta

import pytest

from tests.support.github.fixtures import github
from tests.support.telegram.server import telegram
from tests.support.telegram.standin import CHAT, MAINTAINER
from vibegit.clock import Clock
from vibegit.git.remote import Remote
from vibegit.git.repository import Repository
from vibegit.project.project import Project
from vibegit.triggers.telegram.chat import open_chat

__all__ = ["github", "telegram"]


class FastClock(Clock):
    ahead = timedelta()

    def now(self):
        return super().now() + self.ahead

    def skip(self, **span):
        self.ahead += timedelta(**span)


@pytest.fixture
def clock():
    return FastClock()


@pytest.fixture
def told():
    return []


@pytest.fixture
def shared(scratch, telegram, monkeypatch):
    for name, value in telegram.env.items():
        monkeypatch.setenv(name, value)

    def make(*approvals, **config):
        pipeline = {"push": True, "approvals": list(approvals)}
        return scratch.shared(pipeline=pipeline, telegram={"chat": CHAT, "users": [MAINTAINER]}, **config)

    return make


@pytest.fixture
def chat_in(clock, told):
    with ExitStack() as stack:

        def opened(checkout):
            repo = Repository(checkout.path)
            project = Project(repo, Remote.of(repo), clock, tell=told.append)
            project.catalog.fetch()
            return stack.enter_context(open_chat(project))

        yield opened
