"""CTest. A shim asks it for JUnit XML. `make test` starts it by its full path, and then its logs serve."""

import re
from collections.abc import Iterator
from pathlib import Path

from vibegit.verdict.reports import junit, shims
from vibegit.verdict.reports.report_files import read_reports
from vibegit.verdict.reports.unique_ids import numbered
from vibegit.verdict.reports.written_files import has_build_file, note_files, written_files
from vibegit.verdict.runners.base import TestReport, TestResult, TestStatus

_LOGS = [f"{'*/' * depth}Testing/Temporary/LastTest*.log" for depth in range(4)]
_LOG_ENTRY = re.compile(r"^(\d+)/\d+ Testing: (.*)\n\1/\d+ Test: \2\n", re.M)


def prepare(folder: Path, worktree: Path) -> str:
    if not has_build_file(worktree, "CMakeLists.txt"):
        return ""
    note_files(folder, worktree, _LOGS)
    return shims.install("ctest", folder)


def read(folder: Path, worktree: Path) -> TestReport:
    tests = [
        test
        for content in read_reports(folder, "run-*/report.xml")
        for test in numbered(_from_junit(content))
    ]
    if has_build_file(worktree, "CMakeLists.txt"):
        logs = {path: text.decode(errors="replace") for path, text in written_files(folder, worktree, _LOGS)}
        for path in logs:
            if not path.name.startswith("LastTests"):
                tests += numbered(_from_log(path, logs))
    return TestReport(tests=tuple(tests))


def _result(name: str, status: TestStatus, output: str) -> TestResult:
    """GoogleTest's cases are called `Suite.Name`, or `Instance/Suite.Name/parameter`."""
    is_case = re.fullmatch(r"[\w/]+\.(\w+)(?:/.*|<.*)?", name)
    message = output if status is TestStatus.FAILED else ""
    return TestResult(id=name, name=is_case[1] if is_case else name, status=status, message=message)


def _from_junit(content: bytes) -> Iterator[TestResult]:
    for case in junit.cases(content):
        reason = "".join(result.message or "" for result in case.result)
        word = case._elem.get("status")
        status = TestStatus.FAILED  # also one that did not run because its program or its fixture is missing
        if word == "run":
            status = TestStatus.PASSED
        elif word == "disabled" or reason.startswith("SKIP_"):
            status = TestStatus.SKIPPED
        yield _result(case.name or "", status, f"{reason}\n{case.system_out or ''}")


def _from_log(path: Path, logs: dict[Path, str]) -> Iterator[TestResult]:
    """The log calls a test that did not run passed, so the status comes from the two lists beside it."""
    failed, skipped = (
        set(logs.get(path.with_name(path.name.replace("LastTest", f"LastTests{kind}")), "").splitlines())
        for kind in ("Failed", "Disabled")
    )
    parts = _LOG_ENTRY.split(logs[path])[1:]
    entries = {parts[index]: parts[index + 1 : index + 3] for index in range(0, len(parts), 3)}
    for number in sorted(entries, key=lambda number: (len(number), number)):
        name, text = entries[number]
        status = TestStatus.PASSED
        if f"{number}:{name}" in failed:
            status = TestStatus.FAILED
        elif f"{number}:{name}" in skipped:
            status = TestStatus.SKIPPED
        output = text.partition("\nOutput:\n")[2].partition("\n")[2].partition("<end of output>")[0]
        yield _result(name, status, output)
