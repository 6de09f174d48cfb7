"""Reads JUnit XML files: those that `commands.reports` names, and Maven's and Gradle's."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from vibegit.verdict.reports.unique_ids import numbered
from vibegit.verdict.reports.written_files import has_build_file, note_files, written_files
from vibegit.verdict.runners.base import TestResult, TestStatus

if TYPE_CHECKING:
    from junitparser import JUnitXml, TestCase

_BUILD_FILES = ("pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
_STANDARD_PATTERNS = [
    f"{modules}{folder}/TEST-*.xml"
    for modules in ("", "*/", "*/*/")
    for folder in ("target/surefire-reports", "target/failsafe-reports", "build/test-results/*")
]
_SOURCES = {"java": "java", "kotlin": "kt", "groovy": "groovy", "scala": "scala"}
_ADDRESS = re.compile(r"(?<= at 0x)[0-9a-fA-F]+|(?<=[\w;]@)[0-9a-f]{5,8}\b(?!\.\w)")


def prepare(folder: Path, worktree: Path, patterns: Sequence[str]) -> None:
    note_files(folder, worktree, _patterns(worktree, patterns))


def read(
    folder: Path, worktree: Path, patterns: Sequence[str], known: Sequence[TestResult]
) -> list[TestResult]:
    """`known` are the tests that a built-in runner has reported, which may have written a file too."""
    tests = []
    endings = None
    for path, content in written_files(folder, worktree, _patterns(worktree, patterns)):
        if endings is None:
            endings = _endings(known)
        found = [(case.name, _result(case, path, worktree)) for case in cases(content)]
        new = [test for name, test in found if (test.status, _words(name or "")) not in endings]
        # A few equal names are chance.
        tests += numbered(new if 2 * len(new) < len(found) else [test for _, test in found])
    return tests


def cases(content: bytes) -> list[TestCase]:
    """None, if the file is not JUnit XML or was cut short."""
    from junitparser import JUnitXml, JUnitXmlError

    if b"<!ENTITY" in content.partition(b"<testsuite")[0]:  # entities can expand without limit
        return []
    try:
        report = JUnitXml.fromstring(content.lstrip())
        return [case for suite in report for case in suite] + _cases_outside_suites(report)
    except (JUnitXmlError, SyntaxError, ValueError, LookupError, RecursionError):
        return []


def _cases_outside_suites(report: JUnitXml) -> list[TestCase]:
    from junitparser import TestCase

    return list(report.iterchildren(TestCase))  # type: ignore[no-untyped-call]


def _patterns(worktree: Path, patterns: Sequence[str]) -> list[str]:
    if has_build_file(worktree, *_BUILD_FILES):
        return [*patterns, *_STANDARD_PATTERNS]
    return list(patterns)


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", text))


def _endings(tests: Sequence[TestResult]) -> set[tuple[TestStatus, tuple[str, ...]]]:
    """A JUnit name is the end of the runner's own id, with other punctuation."""
    ids = [(test.status, _words(test.id)[-50:]) for test in tests]
    return {(status, words[start:]) for status, words in ids for start in range(len(words))}


def _result(case: TestCase, report: Path, worktree: Path) -> TestResult:
    from junitparser import Skipped

    group, name = (
        _ADDRESS.sub("", (text or "").replace(f"{worktree}/", "")).strip()
        for text in (case.classname, case.name)
    )
    failures = [result for result in case.result if not isinstance(result, Skipped)]
    status = TestStatus.PASSED
    if failures:
        status = TestStatus.FAILED
    elif case.result or case._elem.get("status") in ("disabled", "notrun", "skipped"):
        status = TestStatus.SKIPPED
    texts = []
    for failure in failures:
        message, text = failure.message or "", failure.text or ""
        texts += [text] if message in text else [message, text]
    return TestResult(
        id=name if group == name else ".".join(filter(None, [group, name])),
        name=re.split(r"[(\[{]", name)[0].strip() or name or group,
        status=status,
        file=_file(case, report, worktree),
        message="\n".join(texts),
    )


def _file(case: TestCase, report: Path, worktree: Path) -> str:
    """The file that the case names, or else where Maven and Gradle keep the source of its class."""
    candidates = [worktree / case._elem.get("file", "")]
    source = (case.classname or "").partition("$")[0].replace(".", "/")
    for folder in report.parents[:3]:
        if folder.name in ("target", "build"):
            candidates += [
                folder.parent / f"src/test/{kind}/{source}.{suffix}" for kind, suffix in _SOURCES.items()
            ]
    for candidate in candidates:
        path = Path(os.path.normpath(candidate))
        if path.is_relative_to(worktree) and os.path.isfile(path):  # noqa: PTH113 (a name may be too long)
            return str(path.relative_to(worktree))
    return ""
