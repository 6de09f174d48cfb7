"""Excuses a detected check, such as a linter, that is red on the base and finds nothing new in the change."""

from collections import Counter
from collections.abc import Sequence

from vibegit.flow.documents.validation import WHOLE_COMMAND
from vibegit.verdict.command_runs import CommandRun
from vibegit.verdict.failures import Judged, MustPass
from vibegit.verdict.runners.base import TestResult, TestStatus
from vibegit.workspace.workspaces import Workspaces


def may_stay_red(workspaces: Workspaces, base_runs: Sequence[CommandRun]) -> list[int]:
    """The places of the red commands that nobody asked for. With no passing test, one may be the build or the suite."""
    if not workspaces.project.detects_commands or not any(run.passed for run in base_runs):
        return []
    return [index for index, run in enumerate(base_runs) if run.problems]


def excuse(judged: Judged, base: CommandRun, must_pass: MustPass) -> Judged:
    run, result = judged.run, judged.result
    if not run.problems or result.exit_code != base.result.exit_code:
        return judged
    if Counter(run.problems) - Counter(base.problems):
        note = "It fails on the base too, but prints something new. Only what is new has to be mended.\n"
        return Judged(run.but(result=result.but(output=note + result.output)))
    if must_pass(TestResult(id=result.command, name=WHOLE_COMMAND, status=TestStatus.FAILED)):
        return judged
    return Judged(run.but(result=result.but(excused=True, old_failures=(result.command,))))
