"""Calls to the installed agent programs, and what a scripted model must say to use each one's tools."""

import os
import shutil
import threading
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.installed_model import Use
from vibegit.agents.call import Call, Model, Tool
from vibegit.agents.installed.run import run_installed
from vibegit.config import Provider, Security
from vibegit.process import worktree_folder
from vibegit.process.secrets import Secrets
from vibegit.process.shell import Shell
from vibegit.usage import Usage

KINDS = ("claude-code", "codex", "gemini-cli", "opencode")
VERSIONS = {
    "@anthropic-ai/claude-code": "2.1.358",
    "@openai/codex": "0.177.3",
    "@google/gemini-cli": "0.72.0",
    "opencode-ai": "1.19.5",
}
MODELS = {
    "claude-code": "claude-sonnet-5-6",
    "codex": "gpt-5.5",
    "gemini-cli": "gemini-2.5-pro",
    "opencode": "scripted/model",
}
KEY_NAME, KEY = "SCRIPTED_MODEL_KEY", "made-up-key-for-the-scripted-model"
ALL_TOOLS = frozenset(Tool)
READING = frozenset({Tool.READ, Tool.SEARCH})


def base_url(kind, model):
    return model.url + ("/v1" if kind in ("codex", "opencode") else "")


def delete_worktrees():
    folder = worktree_folder.current()
    assert folder.is_relative_to(Path.home().resolve())
    shutil.rmtree(folder)


def run_command(kind, command):
    return {
        "claude-code": Use("Bash", {"command": command}),
        "codex": Use("exec_command", {"cmd": command}),
        "gemini-cli": Use("run_shell_command", {"command": command}),
        "opencode": Use("bash", {"command": command, "description": "A command"}),
    }[kind]


def write_file(kind, path, line):
    patch = f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\n"
    return {
        "claude-code": Use("Write", {"file_path": path, "content": f"{line}\n"}),
        "codex": Use("apply_patch", {"input": patch}),
        "gemini-cli": Use("write_file", {"file_path": path, "content": f"{line}\n"}),
        "opencode": Use("write", {"filePath": path, "content": f"{line}\n"}),
    }[kind]


def read_file(kind, path):
    return {
        "claude-code": Use("Read", {"file_path": path}),
        "codex": Use("exec_command", {"cmd": f"cat {path}"}),
        "gemini-cli": Use("read_file", {"file_path": path}),
        "opencode": Use("read", {"filePath": path}),
    }[kind]


@dataclass
class Caller:
    """Makes a call as the engine would, and records what it spends."""

    kind: str
    worktree: Path
    provider: dict
    security: Security = field(default_factory=Security)
    cancel_token: threading.Event = field(default_factory=threading.Event)
    shell_type: type = Shell
    spends: list = field(default_factory=list)

    @property
    def spent(self):
        return sum(self.spends, Usage())

    @property
    def log(self):
        return self.worktree.parent / "call.log"

    def __call__(self, prompt="Do the task.", *, name=None, unattended=False, **fields):
        provider = Provider(kind=self.kind, **self.provider)
        shell = self.shell_type(
            self.security,
            Secrets(os.environ),
            self.cancel_token,
            cache=self.worktree.parent / "cache",
            unattended=unattended,
            warn=print,
        )
        name = MODELS[self.kind] if name is None else name
        call = Call(
            role="coder",
            model=Model(provider_name=self.kind, provider=provider, name=name),
            instructions="",
            worktree=self.worktree,
            shell=shell,
            log=self.log,
            variables={"VIBE_ROLE": "coder"},
            spend=self.spends.append,
            **{"tools": ALL_TOOLS, "permit": lambda: None} | fields,
        )
        return run_installed(call, prompt)
