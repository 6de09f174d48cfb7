"""node:test, Jest, Vitest and Mocha, through one hook that NODE_OPTIONS loads into each node process."""

import json
import os
import shlex
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from vibegit.models import Frozen
from vibegit.verdict.reports.node_commands import Launch, file_command
from vibegit.verdict.reports.report_files import json_lines, read_reports
from vibegit.verdict.runners.base import TestReport, TestResult, TestStatus


class _Test(Frozen):
    kind: Literal["test"]
    file: str = ""
    titles: tuple[str, ...]
    """Empty for a result of the whole file."""
    status: TestStatus
    message: str = ""
    is_load_error: bool = False
    number: int = 1
    """Its place among the file's tests with the same titles."""


def prepare(folder: Path, worktree: Path) -> str:
    folder = folder.resolve()
    if ":" in str(folder) or not str(folder).isprintable():
        return ""  # PATH or NODE_OPTIONS could not hold it.
    option = shlex.quote("--require " + json.dumps(str(folder / "preload.cjs"), ensure_ascii=False))
    # They are copied, since the sandbox may hide the place where vibegit is installed.
    for name, content in _hook_files().items():
        if name.endswith(".cjs"):
            (folder / name).write_bytes(content)
    wrapper = folder / "bin" / "node"
    wrapper.parent.mkdir()
    wrapper.write_bytes(_hook_files()["wrapper.sh"].replace(b"@OPTION@", os.fsencode(option)))
    wrapper.chmod(0o755)
    lines = [f'export NODE_OPTIONS={option}"${{NODE_OPTIONS:+ $NODE_OPTIONS}}"']
    lines.append("unset PYTEST_CURRENT_TEST")  # The hook takes it to mean that a test started node.
    if os.path.exists(worktree / "package.json"):  # noqa: PTH110 (Path.exists can raise)
        lines.append(
            f'if command -v node >/dev/null; then PATH={shlex.quote(str(wrapper.parent))}:"$PATH"; fi'
        )
    return "\n".join(lines)


def read(folder: Path, worktree: Path) -> TestReport:
    root = worktree.resolve()
    results = []
    commands: dict[str, str] = {}
    launches: dict[int, Launch] = {}
    for content in read_reports(folder, "*.jsonl"):
        records = list(json_lines(content))
        try:
            launch = Launch.model_validate(records[0])
        except (IndexError, ValidationError):
            continue
        if b"\\u0000" in content.partition(b"\n")[0] or not launch.cwd.startswith("/"):
            continue
        launches[launch.pid] = launch
        if parent := launches.get(launch.parent_pid):
            # Newer versions of node give the child every option that they have, defaults too.
            launch = launch.but(node_options=parent.node_options)
        tests = _tests(launch, records[1:])
        paths = {name: _absolute(name, launch) for name in {test.file for test in tests}}
        names = {name: _from_root(path, root) for name, path in paths.items()}
        support = sorted({_absolute(name, launch) for name in launch.files} - set(paths.values()))
        results += [_result(test, names[test.file], root) for test in tests]
        if launch.runner == "mocha" and any(test.is_load_error for test in tests):
            support = []  # Mocha stopped there, so it is not known which files have tests.
        for name, path in sorted(paths.items()):
            if names[name] and _from_root(launch.cwd, root):
                commands.setdefault(names[name], file_command(launch, path, worktree, support))
    return TestReport(tests=tuple(results), file_commands=commands)


@cache
def _hook_files() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in files("vibegit").joinpath("data/runners/node").iterdir()}


def _tests(launch: Launch, records: list[dict[str, Any]]) -> list[_Test]:
    tests = []
    for record in records:
        with suppress(ValidationError):
            tests.append(_Test.model_validate(record))
    if launch.entry and {"kind": "end"} not in records:
        message = "The process was killed before its tests ended."
        tests.append(
            _Test(kind="test", file=launch.entry, titles=(), status=TestStatus.FAILED, message=message)
        )
    return tests


def _result(test: _Test, file: str, root: Path) -> TestResult:
    titles = [title.replace(str(root), ".") for title in test.titles]
    parts = [part for part in (file, *titles) if part] or ["(no name)"]
    number = f" #{test.number}" if test.number > 1 else ""
    return TestResult(
        id=" > ".join(parts) + number,
        name=parts[-1],
        status=test.status,
        file=file,
        message=test.message,
        is_load_error=test.is_load_error,
    )


def _absolute(name: str, launch: Launch) -> str:
    if not name or not name.isprintable():
        return ""
    return os.path.realpath(Path(launch.cwd, name))


def _from_root(path: str, root: Path) -> str:
    """Empty for a path outside the worktree."""
    try:
        return Path(path).relative_to(root).as_posix()
    except ValueError:
        return ""
