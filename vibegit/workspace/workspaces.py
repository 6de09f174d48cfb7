"""Checks out and sets up worktrees, runs commands in them, and collects what an agent changed."""

import hashlib
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from vibegit.config import Commands
from vibegit.errors import AgentError
from vibegit.flow.documents.validation import CommandResult
from vibegit.git.objects import Oid
from vibegit.git.pool import Use
from vibegit.git.setup_files import SetupFiles
from vibegit.git.worktree import Worktree
from vibegit.process.network import Network
from vibegit.process.sandbox import lasting
from vibegit.process.shell import Shell
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.text import clip, names
from vibegit.workspace import left_out
from vibegit.workspace.protected_paths import Change, vet

CANNOT_START = (126, 127)

_OUTPUT_CAP = 6_000
_STALE = "stale"
# An editable install, a change of folder, the shell's `.` and the name of an extra or a group read no sources.
_NOT_COPIED = re.compile(
    r"(?:^|(?<=[\s(]))(?:-e|--editable|cd|--extras?|--group|--with)[ =]\S+|(?:^|&& |; )\. ", re.M
)


class Workspace(NamedTuple):
    worktree: Worktree
    failed_setup: CommandResult | None


def describe(result: CommandResult) -> str:
    ending = f"exited with {result.exit_code}:\n{result.output}" if result.is_red else "passed."
    if result.failed_tests:
        ending = f"has failing tests ({', '.join(result.failed_tests)}), and {ending}"
    if result.old_failures:
        ending += f"\nThese fail on the base too, and need not pass: {names(result.old_failures)}."
    return f"`{result.command}` {ending}".strip()


class Workspaces:
    def __init__(
        self,
        project: Project,
        shell: Shell,
        commands: Commands,
        base: Oid,
        *,
        base_network: Network = Network.OPEN,
    ) -> None:
        """`base` is a commit of the base branch: code that no model has changed.

        `base_network` is what set-up may reach there, which must be less if a model wrote the commands.
        """
        self._base_network = base_network
        self._base = base
        self.project = project
        self.repo = project.repo
        self.shell = shell
        self.commands = commands
        self._objects = project.repo.objects

    def borrow(self, use: Use) -> AbstractContextManager[Worktree]:
        return self.project.pool.borrow(use, self._base, self.shell.cancel_token)

    @contextmanager
    def for_agent(self, commit: Oid, log: Path, *, set_up: bool) -> Iterator[Workspace]:
        with self.borrow(Use.WORK) as worktree:
            workspace = self.prepare(worktree, commit, log, set_up=set_up)
            with lasting.shared_tmp(worktree.path):
                yield workspace

    def distrust_if_changed(self, worktree: Worktree) -> None:
        """Set-up runs again if a command has changed what it installed. One check must not sway the next."""
        if not worktree.installed.is_intact(worktree.path):
            worktree.installed = SetupFiles(stamp=_STALE)

    def prepare(
        self, worktree: Worktree, commit: Oid, log: Path, *, set_up: bool = True, keep_outputs: bool = False
    ) -> Workspace:
        if not set_up or (stamp := self._stamp(commit)) == worktree.installed.stamp:
            worktree.reset(commit, keep_ignored=keep_outputs)
            return Workspace(worktree, None)
        worktree.installed = SetupFiles(stamp=_STALE)
        worktree.reset(commit)
        is_base = layout.code_of(self._objects, commit) == layout.code_of(self._objects, self._base)
        network = self._base_network if is_base else Network.REGISTRIES
        lasting.forget_home(worktree.path)
        failure = self._first_failure(self.commands.setup, worktree, log, network, is_setup=True)
        worktree.note_installed(_STALE if failure else stamp)
        worktree.reset(commit)  # set-up may have rewritten a tracked file
        return Workspace(worktree, failure)

    def run(
        self, command: str, worktree: Worktree, log: Path, timeout: float | None = None, **how: Any
    ) -> CommandResult:
        """`how` goes to `Shell.run`."""
        limit = timeout or self.commands.timeout_secs
        finished = self.shell.run(command, worktree.path, timeout=limit, log=log, **how)
        output = ""
        if not finished.ok:
            output = clip(finished.output, _OUTPUT_CAP, f"the whole is in the log {log.stem}", head=0.3)
        if finished.timed_out:
            output += "\n[stopped: it ran longer than commands.timeout_secs]"
        return CommandResult(command=command, exit_code=finished.exit_code, output=output)

    def collect(self, worktree: Worktree, start: Oid, log: Path) -> Change:
        """The change from the code tree `start`, with lock files brought up to date. Raises AgentError."""
        change = self.snapshot(worktree, start)
        lost = tuple(left_out.find(self._objects, worktree, start, change.code, self.shell.secrets))
        if lock := self._lock_commands(start, change.code):
            worktree.installed = worktree.installed.but(stamp=_STALE)
            if failure := self._first_failure(lock, worktree, log, Network.REGISTRIES):
                raise AgentError(f"The lock file could not be updated. {describe(failure)}")
            change = self.snapshot(worktree, start)
        return change._replace(lost_files=lost)

    def snapshot(self, worktree: Worktree, start: Oid) -> Change:
        end = layout.code_of(self._objects, worktree.snapshot())
        protected = self.project.config.security.protected_paths
        return vet(self._objects, start, end, protected, self.shell.secrets)

    def _lock_commands(self, old: Oid, new: Oid) -> Sequence[str]:
        manifests = filter(_is_manifest, self._objects.compare(old, new))
        return self.project.lock_commands(self._base, manifests)

    def _first_failure(
        self, commands: Sequence[str], worktree: Worktree, log: Path, network: Network, **how: Any
    ) -> CommandResult | None:
        results = (self.run(command, worktree, log, network=network, **how) for command in commands)
        return next((result for result in results if result.exit_code), None)

    def _stamp(self, commit: Oid) -> str:
        """Changes when set-up must run again: with its commands, a manifest, or a path that they name."""
        if not self.commands.setup:
            return ""
        words = re.findall(r"[\w./-]+", _NOT_COPIED.sub(" ", "\n".join(self.commands.setup)))
        named = tuple("" if path == "." else f"{path}/" for path in map(posixpath.normpath, words))
        files = self._objects.walk(layout.code_of(self._objects, commit))
        inputs = [pair for pair in files if f"{pair[0]}/".startswith(named) or _is_manifest(pair[0])]
        return hashlib.sha256(ascii((self.commands.setup, inputs)).encode()).hexdigest()


def _is_manifest(path: str) -> bool:
    from vibegit.detect import is_manifest

    return is_manifest(path)
