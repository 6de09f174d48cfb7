"""pytest, through the Python hook."""

from pathlib import Path

from vibegit.verdict.reports.python_reports import Invocation, Record, invocations
from vibegit.verdict.reports.unique_ids import numbered
from vibegit.verdict.runners.base import TestReport, TestResult


def prepare(folder: Path, worktree: Path) -> str:
    """Nothing of its own: `python_hook.prepare` serves pytest and unittest."""
    return ""


def read(folder: Path, worktree: Path) -> TestReport:
    tests = []
    commands: dict[str, str] = {}
    for invocation in invocations(folder, worktree):
        results = [_result(invocation, record) for record in invocation.records]
        tests += numbered(results)
        for file in {test.file for test in results if test.file}.difference(commands):
            if Path(file).name != "conftest.py" and (line := invocation.shell_line([str(worktree / file)])):
                commands[file] = line
    return TestReport(tests=tuple(tests), file_commands=commands)


def _result(invocation: Invocation, record: Record) -> TestResult:
    file = invocation.relative(record.path)
    place = file or Path(record.path).name
    name = invocation.stable(record.name)
    return TestResult(
        id=f"{place}::{name}" if name else place,
        name=name.partition("[")[0].rpartition("::")[2] or Path(place).name,
        status=record.status,
        file=file,
        message=record.message,
        is_load_error=record.is_load_error,
    )
