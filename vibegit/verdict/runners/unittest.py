"""unittest and the runners built on it, such as Django's, through the Python hook."""

import glob
import os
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
        for test, record in zip(results, invocation.records, strict=True):
            if test.file and test.file not in commands and (line := _file_command(invocation, record)):
                commands[test.file] = line
    return TestReport(tests=tuple(tests), file_commands=commands)


def _module_path(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__")


def _result(invocation: Invocation, record: Record) -> TestResult:
    """The module is named from the repository's root, since its own name depends on how it was run."""
    file = invocation.relative(record.path)
    module = _module_path(file).replace("/", ".") or record.module
    name = invocation.stable(record.name)
    return TestResult(
        id=".".join(filter(None, [module, name])),
        name=(name or module).partition("(")[0].strip().rpartition(".")[2],
        status=record.status,
        file=file,
        message=record.message,
        is_load_error=record.is_load_error,
    )


def _file_command(invocation: Invocation, record: Record) -> str:
    start = invocation.start
    if start.takes_no_module:  # a script: the test file itself, or a runner whose arguments are unknown
        return invocation.shell_line([])
    path = _module_path(os.path.normpath(record.path))
    module = record.module
    import_root = path.removesuffix("/" + module.replace(".", "/"))
    if record.is_load_error and os.path.lexists(
        f"{import_root}/__init__.py"
    ):  # the name is only the last part
        module = os.path.relpath(path, start.folder or "/").replace("/", ".")
        import_root = start.folder
    if import_root == start.folder:
        return invocation.shell_line([module])
    if start.command[-1:] == ("unittest",) and "." not in module:
        return invocation.shell_line(
            ["discover", "-s", import_root, "-p", glob.escape(Path(record.path).name)]
        )
    return invocation.shell_line([module], import_root)
