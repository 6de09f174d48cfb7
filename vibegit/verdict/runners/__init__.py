"""Results test by test, from the reports of whichever test runners a command starts."""

import pkgutil
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import cast

from vibegit.verdict.runners.base import Runner, TestReport

RUNNERS: dict[str, Runner] = {
    module.name: cast(Runner, import_module(f"{__name__}.{module.name}"))
    for module in pkgutil.iter_modules(__path__)
    if module.name != "base"
}


def prepare(folder: Path, worktree: Path, report_patterns: Sequence[str]) -> str:
    """The shell lines to run before a command."""
    lines = []
    for name, runner in RUNNERS.items():
        (folder / name).mkdir()
        lines.append(runner.prepare(folder / name, worktree))
    return "\n".join(lines)


def read(folder: Path, worktree: Path, report_patterns: Sequence[str]) -> TestReport:
    """No two of its tests have the same id."""
    reports = [runner.read(folder / name, worktree) for name, runner in RUNNERS.items()]
    return TestReport(
        tests=tuple(test for report in reports for test in report.tests),
        file_commands={file: line for report in reports for file, line in report.file_commands.items()},
    )
