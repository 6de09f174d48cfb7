"""Runs one command in a worktree, and reads what its test runners report."""

import tempfile
from functools import cached_property
from pathlib import Path

from vibegit.flow.documents.validation import CommandResult
from vibegit.git.worktree import Worktree
from vibegit.models import Frozen
from vibegit.process.shell import TIMED_OUT
from vibegit.verdict import runners
from vibegit.verdict.runners.base import TestReport, TestResult, TestStatus
from vibegit.workspace.workspaces import CANNOT_START, Workspaces


class CommandRun(Frozen):
    result: CommandResult
    report: TestReport = TestReport()
    seconds: float = 0

    @cached_property
    def tests(self) -> dict[str, TestResult]:
        return {test.id: test for test in self.report.tests}

    @cached_property
    def passed(self) -> set[str]:
        return {test.id for test in self.report.tests if test.status is TestStatus.PASSED}

    @cached_property
    def failed(self) -> set[str]:
        return {test.id for test in self.report.tests if test.status is TestStatus.FAILED}

    @cached_property
    def passed_names(self) -> set[str]:
        return {self.tests[test].name for test in self.passed}

    @property
    def is_red(self) -> bool:
        """Before any failure is excused."""
        return bool(self.result.exit_code or self.failed)

    @property
    def timed_out(self) -> bool:
        return self.result.exit_code == TIMED_OUT

    @property
    def has_finished(self) -> bool:
        """It could start, and was not cut off."""
        return not self.timed_out and self.result.exit_code not in CANNOT_START


def run_command(
    workspaces: Workspaces, command: str, worktree: Worktree, log: Path, timeout: float | None = None
) -> CommandRun:
    clock, patterns = workspaces.project.clock, workspaces.commands.reports
    with tempfile.TemporaryDirectory(dir=worktree.path.parent, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        prelude = runners.prepare(folder, worktree.path, patterns, command)
        start = clock.monotonic()
        result = workspaces.run(command, worktree, log, timeout=timeout, prelude=prelude, writable=[folder])
        seconds = clock.monotonic() - start
        report = runners.read(folder, worktree.path, patterns, workspaces.shell.secrets.redact)
        return CommandRun(result=result, report=report, seconds=seconds)
