"""Runs commands on exact trees, one after another, in a worktree that no agent works in."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vibegit.errors import ConfigError, VibeError
from vibegit.flow.documents.validation import CommandResult
from vibegit.git.objects import Oid
from vibegit.git.pool import Use
from vibegit.git.worktree import Worktree
from vibegit.store import layout
from vibegit.text import clip
from vibegit.verdict.command_runs import CommandRun, run_command
from vibegit.verdict.trials import Trial
from vibegit.workspace import leftovers
from vibegit.workspace.workspaces import Workspaces, describe


class Untrustworthy(VibeError):
    """The commands could not be run in a way that proves anything."""


class SetupFailed(Untrustworthy):
    def __init__(self, result: CommandResult) -> None:
        super().__init__(f"Nothing can be checked, since set-up fails. {describe(result)}")
        self.result = result


class EnvironmentFault(ConfigError):
    """A command fails on the base for a reason that no change to the code can mend."""

    def __init__(self, what: str, result: CommandResult, remedies: Iterable[str]) -> None:
        super().__init__(
            f"{what} {shown(result)}", "".join(f"\n{line}" for line in remedies), code="config_error"
        )


def shown(result: CommandResult) -> str:
    """For a terminal, where the output is quoted, and Python's heading would read as a crash of vibe's."""
    output = result.output.replace("Traceback (most recent call last):\n", "")
    lines = clip(output.strip(), 2_000, head=0.2).splitlines()
    return describe(result.but(output="\n".join(f"| {line}" for line in lines)))


class CheckWorktree:
    def __init__(self, workspaces: Workspaces, worktree: Worktree, base: Oid, log: Path) -> None:
        self.workspaces = workspaces
        self.objects = workspaces.repo.objects
        self.worktree = worktree
        self.base = base
        self.base_code = layout.code_of(self.objects, base)
        self.log = log

    def commit(self, code: Oid) -> Oid:
        """On top of the base, for tools that read the history, and without any task's files, for linters."""
        return self.workspaces.repo.commit(code, [self.base], "Validate")

    def check_out(self, code: Oid, *, keep_outputs: bool = False) -> None:
        """Raises SetupFailed. `keep_outputs` leaves the ignored files, so that a build need not start again."""
        if not keep_outputs:
            self.workspaces.distrust_if_changed(self.worktree)
        workspace = self.workspaces.prepare(
            self.worktree, self.commit(code), self.log, keep_outputs=keep_outputs
        )
        if workspace.failed_setup:
            raise SetupFailed(workspace.failed_setup)

    def run(self, command: str, timeout: float | None = None) -> CommandRun:
        return run_command(self.workspaces, command, self.worktree, self.log, timeout)

    def run_on(
        self,
        code: Oid,
        commands: Iterable[str],
        purpose: str,
        inspect: Callable[[CommandRun], None] = lambda _: None,
    ) -> list[CommandRun]:
        """Each command finds what those before it left, such as a build. `purpose` is for the log."""
        self.workspaces.shell.log(self.log, f"# {purpose}\n")
        self.check_out(code)
        runs = []
        for command in commands:
            runs.append(self.run(command))
            inspect(runs[-1])
        if tuple(run.result.command for run in runs) == self.workspaces.commands.checks:
            leftovers.learn(self.workspaces.repo, self.worktree, code)
        return runs

    def try_on(self, code: Oid, trial: Trial, purpose: str) -> CommandRun:
        """What an earlier run left could fail a command. So builds are kept only where a report says why it fails."""
        self.workspaces.shell.log(self.log, f"# {purpose}\n")
        self.check_out(code, keep_outputs=bool(trial.passing.tests))
        return self.run(trial.command, min(trial.timeout, self.workspaces.commands.timeout_secs))


@contextmanager
def check_worktree(workspaces: Workspaces, base: Oid, log: Path) -> Iterator[CheckWorktree]:
    """`base` is the commit that the trees are judged against."""
    with workspaces.borrow(Use.CHECK) as worktree:
        try:
            yield CheckWorktree(workspaces, worktree, base, log)
        except EnvironmentFault as error:
            fault = error  # raised once the pool has the worktree back, with its set-up for the next try
        else:
            return
    raise fault
