"""Results test by test, from the reports of whichever test runners a command starts."""

import pkgutil
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import cast

from vibegit.text import clip, encodable
from vibegit.verdict.runners.base import Runner, TestReport, TestResult

_MESSAGE_CAP = 1_500


@cache
def _runners() -> dict[str, Runner]:
    names = [module.name for module in pkgutil.iter_modules(__path__) if module.name != "base"]
    return {name: cast(Runner, import_module(f"{__name__}.{name}")) for name in names}


def prepare(folder: Path, worktree: Path, report_patterns: Sequence[str], command: str | None = None) -> str:
    """The shell lines to run before `command`. Knowing it spares most commands the Python shims."""
    from vibegit.verdict.reports import junit, python_hook

    junit.prepare(folder, worktree, report_patterns)
    lines = []
    for name, runner in _runners().items():
        (folder / name).mkdir()
        lines.append(runner.prepare(folder / name, worktree))
    lines.append(python_hook.prepare(folder, worktree, command))  # last, since it notes the environment
    return "\n".join(filter(None, lines))


def read(
    folder: Path, worktree: Path, report_patterns: Sequence[str], redact: Callable[[str], str] = str
) -> TestReport:
    """No two of its tests have the same id."""
    from vibegit.verdict.reports import junit, python_hook
    from vibegit.verdict.reports.unique_ids import merged

    python_hook.clean_up(worktree)
    reports = [runner.read(folder / name, worktree) for name, runner in _runners().items()]
    tests = [test for report in reports for test in report.tests]
    tests += junit.read(folder, worktree, report_patterns, tests)
    return TestReport(
        tests=tuple(merged(_tidy(test, worktree, redact) for test in tests)),
        file_commands={file: line for report in reports for file, line in report.file_commands.items()},
    )


def _tidy(test: TestResult, worktree: Path, redact: Callable[[str], str]) -> TestResult:
    """Some runners put the cause of a failure first and some last, so a message keeps both ends."""
    message = test.message.replace(f"{worktree}/", "").strip()
    if message:  # redacted first, since half a secret is not recognised
        message = clip(redact(message), _MESSAGE_CAP, head=0.3)
    return test.but(
        id=encodable(test.id),
        name=encodable(test.name),
        file=encodable(test.file),
        message=encodable(message),
    )
