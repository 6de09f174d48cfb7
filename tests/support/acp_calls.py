"""Calls to an ACP agent, made as the engine would make them."""

import json
import os
import sys
import threading
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from tests.support import acp_agent
from vibegit.agents import providers
from vibegit.agents.call import Call, Model, Tool
from vibegit.config import Provider, Security
from vibegit.process.secrets import Secrets
from vibegit.process.shell import Shell
from vibegit.usage import Usage

COMMAND = [sys.executable, "-IS", acp_agent.__file__]


def scripted(*turns, **script):
    """The settings of a provider whose agent takes these steps."""
    return {"command": COMMAND, "env": {"ACP_SCRIPT": json.dumps({"turns": turns, **script})}}


@dataclass
class AcpCaller:
    worktree: Path
    provider: dict
    security: Security = field(default_factory=Security)
    cancel_token: threading.Event = field(default_factory=threading.Event)
    spends: list = field(default_factory=list)
    warnings: list = field(default_factory=list)
    activities: list = field(default_factory=list)

    @property
    def spent(self):
        return sum(self.spends, Usage())

    @property
    def log(self):
        return (self.worktree.parent / "call.log").read_text()

    def __call__(self, prompt="Do the task.", **fields):
        with self.converse(**fields) as conversation:
            return conversation.ask(prompt)

    def converse(self, *, name="", unattended=False, **fields):
        shell = Shell(
            self.security,
            Secrets(os.environ),
            self.cancel_token,
            cache=self.worktree.parent / "cache",
            unattended=unattended,
            warn=self.warnings.append,
        )
        provider = Provider(kind="acp", **{"timeout_secs": 120} | self.provider)
        call = Call(
            role="coder",
            model=Model(provider_name="mine", provider=provider, name=name),
            instructions="You are the coder.",
            worktree=self.worktree,
            shell=shell,
            log=self.worktree.parent / "call.log",
            variables={"VIBE_ROLE": "coder"},
            spend=self.spends.append,
            **{"tools": frozenset(Tool), "permit": lambda: None, "doing": self.activities.append} | fields,
        )
        return closing(providers.converse(call))
