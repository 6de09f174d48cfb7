"""A built-in agent in a scratch worktree, with a real shell and a scripted model on loopback."""

import os
import threading
from contextlib import ExitStack

import pytest

from tests.support.model_server import FORMATS, ModelServer, in_order, use
from vibegit.agents.builtin.agent import BuiltinAgent
from vibegit.agents.call import Call, Model, Tool
from vibegit.config import Provider, Security
from vibegit.process.secrets import Secrets
from vibegit.process.shell import Shell


class NoWaitEvent(threading.Event):
    """A cancel token that records the agent's waits and returns at once."""

    def __init__(self):
        super().__init__()
        self.waits = []

    def wait(self, timeout=None):
        self.waits.append(timeout)
        return self.is_set()


class Rig:
    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.worktree = folder / "worktree"
        self.worktree.mkdir()
        self.log = folder / "call.log"
        self.kind = "anthropic"
        self.cancel_token = NoWaitEvent()
        self.spent = []
        self.told = []
        self.sandbox = "off"
        self.server = None

    @property
    def requests(self):
        return self.server.requests

    def serve(self, *replies, **options):
        """Takes one script, or the replies in order."""
        script = replies[0] if callable(replies[0]) else in_order(*replies)
        self.server = self._stack.enter_context(ModelServer(script, **options))
        return self

    def call(self, model="local/scripted", provider=(), **fields):
        provider_name, _, name = model.partition("/")
        settings = {"kind": self.kind, "base_url": self.server and self.server.url, **dict(provider)}
        secrets = Secrets(os.environ)
        shell = Shell(
            Security(sandbox=self.sandbox),
            secrets,
            self.cancel_token,
            cache=self.folder / "cache",
            warn=self.told.append,
        )
        usual = {
            "role": "coder",
            "model": Model(provider_name=provider_name, provider=Provider(**settings), name=name),
            "instructions": "You are a coder.",
            "worktree": self.worktree,
            "tools": frozenset(Tool),
            "shell": shell,
            "log": self.log,
            "variables": {"VIBE_ROLE": "coder"},
            "permit": lambda: None,
            "spend": self.spent.append,
        }
        return Call(**usual | fields)

    def agent(self, **fields):
        return BuiltinAgent(self.call(**fields))

    def ask(self, message="Do the job.", **fields):
        return self.agent(**fields).ask(message)

    def tool(self, name, /, **arguments):
        """What the model is told after one call."""
        self.serve(use(name, **arguments), "Done.").ask()
        return self.requests[-1].last

    def put(self, name, content):
        path = self.worktree / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path


@pytest.fixture
def rig(tmp_path):
    with ExitStack() as stack:
        yield Rig(tmp_path, stack)


@pytest.fixture(params=FORMATS)
def kind(request, rig):
    """Runs the test once with each model API."""
    rig.kind = request.param
    return request.param
