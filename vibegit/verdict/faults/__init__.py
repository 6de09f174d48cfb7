"""Tells a failure that this machine or the sandbox causes from one that the code causes.

A failure's words only say where to look. A fault needs evidence: the user has what the command misses, and
the command fails differently with a stand-in for it.
"""

from collections.abc import Mapping

from vibegit.config import PATH
from vibegit.flow.documents.validation import CommandResult
from vibegit.verdict import failures
from vibegit.verdict.check_worktree import CheckWorktree, EnvironmentFault
from vibegit.verdict.command_runs import CommandRun
from vibegit.verdict.faults import connections, missing, stand_ins
from vibegit.verdict.faults.failure import Failure, setting
from vibegit.workspace.workspaces import CANNOT_START, SERVICE_NOTE, TIMEOUT_NOTE

_SHOWN_CAUSES = 5
CORRECT_COMMANDS = f"Install what is missing, or correct [commands] in {PATH} (vibe init writes it)."
_READ_ONLY = (
    "It writes outside its worktree, where toolchains and path dependencies are read-only. Install or build "
    "that yourself, and let commands.setup skip the step, as `npm ci --ignore-scripts` does."
)
_GO_ON = "If the code is at fault after all, and this is to count as a red base, " + setting(
    "commands", "allow_red_base = true"
)


def refuse(
    checks: CheckWorktree, run: CommandRun, line: str = "", variables: Mapping[str, str] | None = None
) -> None:
    """Raises EnvironmentFault for a run on the base that has one. The worktree must be as the run left it.

    `line` and `variables` repeat the run, if its command is only a name.
    """
    result = run.result
    if not run.is_red or checks.workspaces.commands.allow_red_base:
        return
    failure = Failure(checks, run, line or result.command, variables or {})
    if result.exit_code in CANNOT_START:
        causes = _causes(failure) or [CORRECT_COMMANDS]
        raise EnvironmentFault("A validation command cannot start.", result, [*causes, _GO_ON])
    if causes := _causes(failure):
        what = "The base fails here, for a reason that is not in its code."
        raise EnvironmentFault(what, failures.judge(run, None).result, [*causes, _GO_ON])


def in_set_up(checks: CheckWorktree, result: CommandResult) -> list[str]:
    """The causes of a failed set-up, each with its remedy. It is not run again."""
    failure = Failure(checks, CommandRun(result=result), result.command, {})
    causes = [*(lack.advice for lack in missing.lacks(failure)), *_timeout(failure)]
    if any("read-only file system" in line.lower() for line in failure.lines):
        causes.append(_READ_ONLY)
    causes += connections.unknown_hosts(failure)
    return causes[:_SHOWN_CAUSES]


def is_suspected(checks: CheckWorktree, run: CommandRun) -> bool:
    """Whether a run on a change fails in a way that the base might now share, though it passed before."""
    if not run.is_red:
        return False
    failure = Failure(checks, run, run.result.command, {})
    if not run.has_finished or _lost_a_service(failure):
        return True
    return connections.is_suspected(failure) or any(missing.lacks(failure))


def _lost_a_service(failure: Failure) -> bool:
    return failure.run.result.output.endswith(SERVICE_NOTE)


def _causes(failure: Failure) -> list[str]:
    lacks = list(missing.lacks(failure))
    causes = [lack.advice for lack in lacks]
    if _lost_a_service(failure):
        correct = f"A service failed, as its output above shows. Correct services under [commands] in {PATH}."
        return [*causes, correct]
    if lacks and failure.run.has_finished and not stand_ins.change_the_failure(failure, lacks):
        causes = []
    causes += connections.causes(failure)
    return [*causes[:_SHOWN_CAUSES], *_timeout(failure)]


def _timeout(failure: Failure) -> list[str]:
    """Not by the exit code alone, which a command's own `timeout` gives too."""
    if not failure.run.result.output.endswith(TIMEOUT_NOTE):
        return []
    limit = failure.checks.workspaces.commands.timeout_secs
    longer = f"timeout_secs = {max(round(limit * 3), 60)}"
    return [
        f"It timed out at commands.timeout_secs, which is {limit:g}. To allow more, {setting('commands', longer)}"
    ]
