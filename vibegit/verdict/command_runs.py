"""Runs one command in a worktree, and reads what its test runners report."""

import hashlib
import re
import tempfile
from collections import Counter
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pydantic import Field

from vibegit.flow.documents.validation import CommandResult
from vibegit.git.worktree import Worktree
from vibegit.models import Frozen
from vibegit.process.shell import TIMED_OUT
from vibegit.text import uncoloured
from vibegit.verdict import runners
from vibegit.verdict.runners.base import TestReport, TestResult, TestStatus
from vibegit.workspace.workspaces import CANNOT_START, Workspaces

_MAX_COMPARED_BYTES = 4_000_000
# Positions, counts and times, which differ between two reports of one problem.
_NUMBER = re.compile(r"\s*\d[\d.,]*(?: ?m?s\b)?\s*")
_PLURAL = re.compile(r"(0(?:error|warning|problem|issue|file|offense))s\b")


class CommandRun(Frozen):
    result: CommandResult
    report: TestReport = TestReport()
    seconds: float = 0
    problems: dict[str, int] = Field(default_factory=dict)
    """Of a failure with no report: how often it printed each line, by a digest that leaves out the numbers."""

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
        logged = log.stat().st_size if log.exists() else 0
        start = clock.monotonic()
        result = workspaces.run(command, worktree, log, timeout=timeout, prelude=prelude, writable=[folder])
        seconds = clock.monotonic() - start
        report = runners.read(folder, worktree.path, patterns, workspaces.shell.secrets.redact)
        run = CommandRun(result=result, report=report, seconds=seconds)
    if result.exit_code and run.has_finished and not run.tests:
        return run.but(problems=_problems(result, log, logged, worktree))
    return run


def _problems(result: CommandResult, log: Path, start: int, worktree: Worktree) -> dict[str, int]:
    """Only the log has the whole output. Empty if there is none, or the log lacks its end."""
    text = ""
    with suppress(OSError), log.open("rb") as file:
        file.seek(start)
        data = file.read(_MAX_COMPARED_BYTES)
        text = uncoloured(data.decode(errors="replace")) if len(data) < _MAX_COMPARED_BYTES else ""
    end = result.output.strip().rpartition("\n")[2]
    if not end or end not in text:
        return {}
    return counted_lines(text.replace(str(worktree.path), ""))


def counted_lines(output: str) -> Counter[str]:
    lines = (_PLURAL.sub(r"\1", _NUMBER.sub("0", line)).strip() for line in output.splitlines())
    return Counter(hashlib.sha256(line.encode()).hexdigest()[:12] for line in lines if line)
