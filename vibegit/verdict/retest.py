"""After a fix, runs what failed before the whole suite. If that still fails, the suite need not run."""

from collections.abc import Sequence
from dataclasses import dataclass

from vibegit.flow.documents.validation import CommandResult
from vibegit.git.objects import Oid
from vibegit.verdict import failures
from vibegit.verdict.check_worktree import CheckWorktree
from vibegit.verdict.command_runs import CommandRun
from vibegit.verdict.failures import MustPass

_WORTH_SKIPPING_SECS = 2
_MAX_FILES = 3
_NOTE = "\n[This failed before the fix too, so the other checks were not run.]"


@dataclass
class Retest:
    """It can only end a validation as red. A pass always takes the whole suite."""

    last: Sequence[CommandRun] = ()
    """The last run of the whole suite on the change."""
    may_cut_short: bool = False
    """Not for the last validation that a fixer can follow, since a person must see all that fails."""

    def still_red(
        self, checks: CheckWorktree, code: Oid, base_runs: Sequence[CommandRun], must_pass: MustPass
    ) -> CommandResult | None:
        commands = tuple(run.result.command for run in self.last)
        index = next((index for index, run in enumerate(self.last) if run.result.is_red), None)
        if not self.may_cut_short or index is None or commands != checks.workspaces.commands.checks:
            return None
        red = self.last[index]
        builds = [run for run in self.last[:index] if not run.tests]
        skipped = [run for run in self.last if run not in builds and (run is not red or red.failed)]
        if not red.has_finished or sum(run.seconds for run in skipped) < _WORTH_SKIPPING_SECS:
            return None
        if not (narrowed := _narrowed(red)):
            return None
        before = [run.result.command for run in builds]
        base = base_runs[index] if base_runs else None
        runs = checks.run_on(code, [*before, *narrowed], "What failed before the fix")
        if any(run.result.exit_code for run in runs[: len(before)]):
            return None
        for run in runs[len(before) :]:
            result = failures.judge(run, base, must_pass).result
            again = set(result.failed_tests) & red.failed
            if not run.has_finished or not (again if red.failed else result.is_red):
                continue
            # A test may fail only because it runs alone, and no fixer could mend that.
            fails_alike = any(run.tests[test].message == red.tests[test].message != "" for test in again)
            if fails_alike or _passes_on_base(checks, [*before, result.command], again):
                return result.but(output=result.output + _NOTE)
        return None


def _narrowed(red: CommandRun) -> list[str]:
    """Commands for the first files with a failing test. A command with no report is its own."""
    if not red.failed:
        return [] if red.tests else [red.result.command]
    files = (red.tests[test].file for test in red.result.failed_tests)
    commands = dict.fromkeys(filter(None, map(red.report.file_commands.get, files)))
    return list(commands)[:_MAX_FILES]


def _passes_on_base(checks: CheckWorktree, commands: Sequence[str], tests: set[str]) -> bool:
    run = checks.run_on(checks.base_code, commands, "The same on the base")[-1]
    return bool(tests & run.passed) if tests else not run.result.exit_code
