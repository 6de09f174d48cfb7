"""Checks out and sets up worktrees, runs commands in them, and collects what an agent changed."""

import copy
import hashlib
import posixpath
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from vibegit.config import Commands
from vibegit.errors import AgentError
from vibegit.flow.documents.validation import CommandResult
from vibegit.git import git_crypt
from vibegit.git.included_files import IncludedFiles
from vibegit.git.objects import Oid
from vibegit.git.pool import Use
from vibegit.git.setup_files import SetupFiles, as_pattern
from vibegit.git.worktree import Worktree
from vibegit.process.network import Network
from vibegit.process.sandbox import lasting
from vibegit.process.shell import Shell
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.text import clip, names, uncoloured
from vibegit.workspace import left_out, leftovers
from vibegit.workspace.protected_paths import Change, vet
from vibegit.workspace.saved_setup import SavedSetup
from vibegit.workspace.surroundings import CheckoutSurroundings

CANNOT_START = (126, 127)
TIMEOUT_NOTE = "\n[stopped: it ran longer than commands.timeout_secs]"
SERVICE_NOTE = "\n[a service of commands.services failed]"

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
        self.included = project.included_files(base)
        self._objects = project.repo.objects
        self._setup_inputs: dict[Oid, str] = {}
        self.surroundings = CheckoutSurroundings(project, base)

    def cancelled_by(self, cancel_token: threading.Event) -> "Workspaces":
        """For work in the background, which can be stopped without stopping the run."""
        other = copy.copy(self)
        other.shell = self.shell.cancelled_by(cancel_token)
        return other

    @contextmanager
    def borrow(self, use: Use, stamp: str | None = None) -> Iterator[Worktree]:
        with self.project.pool.borrow(use, self._base, self.shell.cancel_token, stamp) as worktree:
            if use is Use.CHECK:
                worktree.included = self.included
            else:
                worktree.leftovers = leftovers.recall(self.repo, self.base_code).patterns
            self.surroundings.give_to(worktree.path)
            yield worktree

    @contextmanager
    def for_agent(self, commit: Oid, log: Path, *, set_up: bool) -> Iterator[Workspace]:
        # An agent that needs no set-up leaves the worktrees that have one to the others.
        with self.borrow(Use.WORK, self._stamp(commit) if set_up else "") as worktree:
            workspace = self.prepare(worktree, commit, log, set_up=set_up)
            with lasting.shared_tmp(worktree.path):
                yield workspace

    def distrust_if_changed(self, worktree: Worktree) -> None:
        """Set-up runs again if a command has changed what it installed. One check must not sway the next."""
        worktree.remove_included()
        if not worktree.installed.is_intact(worktree.path):
            worktree.installed = SetupFiles(stamp=_STALE)

    def prepare(
        self, worktree: Worktree, commit: Oid, log: Path, *, set_up: bool = True, keep_outputs: bool = False
    ) -> Workspace:
        if not set_up or (stamp := self._stamp(commit, worktree.included)) == worktree.installed.stamp:
            self._reset(worktree, commit, keep_outputs=keep_outputs)
            return Workspace(worktree, None)
        failure = self._set_up(worktree, commit, stamp, log)
        worktree.reset(commit)  # set-up may have rewritten a tracked file
        return Workspace(worktree, failure)

    def run(
        self, command: str, worktree: Worktree, log: Path, timeout: float | None = None, **how: Any
    ) -> CommandResult:
        """`how` goes to `Shell.run`."""
        limit = timeout or self.commands.timeout_secs
        how.setdefault("services", self.commands.services)
        finished = self.shell.run(command, worktree.path, timeout=limit, log=log, **how)
        output = ""
        if not finished.ok:
            plain = self.shell.secrets.redact(uncoloured(finished.output))  # a colour may have split a secret
            output = clip(plain, _OUTPUT_CAP, f"the whole is in the log {log.stem}", head=0.3)
        if finished.service_failed and not finished.ok:
            output += SERVICE_NOTE
        elif finished.timed_out:
            output += TIMEOUT_NOTE
        return CommandResult(command=command, exit_code=finished.exit_code, output=output)

    def collect(self, worktree: Worktree, start: Oid, log: Path, task_text: str = "") -> Change:
        """The change from the code tree `start`, with lock files brought up to date. Raises AgentError."""
        change = self._agents_change(worktree, start, task_text)
        lost = tuple(left_out.find(self._objects, worktree, start, change.code, self.shell.secrets))
        if lock := self._lock_commands(start, change.code):
            worktree.installed = worktree.installed.but(stamp=_STALE)
            if failure := self._first_failure(lock, worktree, log, Network.REGISTRIES):
                raise AgentError(f"The lock file could not be updated. {describe(failure)}")
            change = self._agents_change(worktree, start, task_text)
        return change._replace(lost_files=lost)

    def snapshot(self, worktree: Worktree, start: Oid) -> Change:
        return self._vet(worktree, start, layout.code_of(self._objects, worktree.snapshot()))

    @property
    def base_code(self) -> Oid:
        return layout.code_of(self._objects, self._base)

    def _set_up(self, worktree: Worktree, commit: Oid, stamp: str, log: Path) -> CommandResult | None:
        """From a copy of an earlier set-up, if one fits. Without a sandbox, any command could change that copy."""
        self._uninstall(worktree, commit)
        if stamp and self.shell.confines:
            code = layout.code_of(self._objects, commit)
            saved = SavedSetup(self.project, stamp, self.shell.cancel_token)
            with saved.locked():
                if saved.fits(worktree):
                    if saved.restore(worktree, code):
                        self.shell.log(log, "# Set-up is copied from an earlier one with the same inputs\n")
                        worktree.note_installed(stamp)
                        return None
                    self._uninstall(worktree, commit)
                # Set-up may run changed code, which must have no say in how the base is checked.
                is_own = code == self.base_code or stamp != self._stamp(self._base, worktree.included)
                if is_own and saved.wants(worktree):
                    if not (failure := self._install(worktree, commit, stamp, log)):
                        saved.save(worktree, code)
                    return failure
        return self._install(worktree, commit, stamp, log)

    def _uninstall(self, worktree: Worktree, commit: Oid) -> None:
        worktree.installed = SetupFiles(stamp=_STALE)
        self._reset(worktree, commit)
        lasting.forget_home(worktree.path)

    def _install(self, worktree: Worktree, commit: Oid, stamp: str, log: Path) -> CommandResult | None:
        is_base = layout.code_of(self._objects, commit) == self.base_code
        network = self._base_network if is_base else Network.REGISTRIES
        failure = self._first_failure(self.commands.setup, worktree, log, network, is_setup=True)
        worktree.note_installed(_STALE if failure else stamp)
        return failure

    def _reset(self, worktree: Worktree, commit: Oid, *, keep_outputs: bool = False) -> None:
        worktree.reset(commit, keep_ignored=keep_outputs)
        for path, content in worktree.decrypted.items():
            self.shell.secrets.learn_file(path, content)

    def _agents_change(self, worktree: Worktree, start: Oid, task_text: str) -> Change:
        """Without what the checks write. The task may ask for such a file by its name."""
        asked_for = leftovers.asked_for(worktree.leftover_files(), task_text)
        end = layout.code_of(self._objects, worktree.snapshot(also=asked_for))
        rewritten = leftovers.rewritten_by_checks(self.repo, self.base_code, worktree, start, end)
        undone = [path for path in rewritten if not leftovers.is_named(path, task_text)]
        change = self._vet(worktree, start, layout.with_files_of(self._objects, end, start, undone))
        return change._replace(leftovers=(*undone, *worktree.leftover_files()))

    def _vet(self, worktree: Worktree, start: Oid, end: Oid) -> Change:
        changes = self._objects.compare(start, end)
        git_crypt.refuse_plain_text(self._objects, start, changes, worktree.decrypted)
        # Landing such a file would overwrite the user's own.
        included = self.included.paths.intersection(changes)
        new = [as_pattern(path) for path in included if self._objects.entry(start, path) is None]
        protected = (*self.project.config.security.protected_paths, *new)
        return vet(self._objects, start, end, protected, self.shell.secrets)

    def _lock_commands(self, old: Oid, new: Oid) -> Sequence[str]:
        manifests = filter(_is_manifest, self._objects.compare(old, new))
        return self.project.lock_commands(self._base, manifests)

    def _first_failure(
        self, commands: Sequence[str], worktree: Worktree, log: Path, network: Network, **how: Any
    ) -> CommandResult | None:
        results = (
            self.run(command, worktree, log, services=(), network=network, **how) for command in commands
        )
        return next((result for result in results if result.exit_code), None)

    def _stamp(self, commit: Oid, included: IncludedFiles | None = None) -> str:
        """Changes with set-up's commands, a path that they name, a manifest, an included file or the surroundings."""
        if not self.commands.setup:
            return ""
        words = re.findall(r"[\w./-]+", _NOT_COPIED.sub(" ", "\n".join(self.commands.setup)))
        named = tuple("" if path == "." else f"{path}/" for path in map(posixpath.normpath, words))
        code = layout.code_of(self._objects, commit)
        if (inputs := self._setup_inputs.get(code)) is None:
            files = self._objects.listing(code).items()
            used = [pair for pair in files if f"{pair[0]}/".startswith(named) or _is_manifest(pair[0])]
            inputs = self._setup_inputs[code] = hashlib.sha256(ascii(used).encode()).hexdigest()
        copied_in = (included.digest() if included else "") + self.surroundings.digest
        return hashlib.sha256(ascii((self.commands.setup, inputs, copied_in)).encode()).hexdigest()


def _is_manifest(path: str) -> bool:
    from vibegit.detect.ecosystems import is_manifest

    return is_manifest(path)
