"""Tests whether what a command misses is why it fails, by running it again with empty stand-ins.

The real files and values stay hidden, since the user has not allowed them.
"""

import re
import shlex
from collections.abc import Iterable, Sequence

from vibegit.verdict.command_runs import CommandRun
from vibegit.verdict.faults.failure import Failure, Lack, printed, reason_of

# Times, addresses, process ids and the names of temporary files differ from run to run.
_VARYING = re.compile(r"/tmp\S*|\w*\d\w*")


def change_the_failure(failure: Failure, lacks: Sequence[Lack]) -> bool:
    """True also if a stand-in cannot be made."""
    checks = failure.checks
    shell = checks.workspaces.shell
    exports = [f"export {name}={shlex.quote(value)}" for name, value in failure.variables.items()]
    stand_ins = [f"{{ {lack.stand_in}; }} 2>/dev/null || exit 0" for lack in lacks]
    shell.log(checks.log, "# The same again, with empty stand-ins for what it misses\n")
    try:
        again = checks.run("\n".join((*exports, *stand_ins, failure.line)))
    finally:
        if clean_up := "\n".join(lack.clean_up for lack in lacks if lack.clean_up):
            shell.run(clean_up, checks.worktree.path, timeout=checks.workspaces.commands.timeout_secs)
    return not _fails_alike(failure.run, again)


def _fails_alike(before: CommandRun, again: CommandRun) -> bool:
    """A complaint may be gone, as long as the rest of the failure is there and nothing is new."""
    if not again.is_red:
        return False
    if before.failed:
        return before.failed <= again.failed and all(
            _steady(reason_of(again, test)) == _steady(reason_of(before, test)) for test in before.failed
        )
    lines = _steady(printed(again))
    return bool(lines) and lines <= _steady(printed(before))


def _steady(lines: Iterable[str]) -> set[str]:
    return {_VARYING.sub("", line) for line in lines}
