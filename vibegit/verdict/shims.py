"""Puts a script in front of a program on the PATH, and reads what each of its runs left."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from vibegit.verdict.report_files import read_report
from vibegit.verdict.runners.base import TestResult, TestStatus

SCRIPTS = Path(__file__).parents[1] / "data/runners"

_WORST_LAST = (TestStatus.SKIPPED, TestStatus.PASSED, TestStatus.FAILED)


def install(program: str, folder: Path) -> str:
    """The shell line that uses the script. A program that is not installed stays missing."""
    if os.pathsep in str(folder):
        return ""
    text = (SCRIPTS / "shim_start.sh").read_text() + (SCRIPTS / f"{program}.sh").read_text()
    quoted = shlex.quote(str(folder))
    script = folder / "bin" / program
    script.parent.mkdir()
    script.write_bytes(os.fsencode(f"#!/bin/sh\nfolder={quoted}\n{text}"))
    script.chmod(0o755)
    return f"if command -v {program} >{quoted}/real; then PATH={quoted}/bin:$PATH; fi"


def read_text(folder: Path, path: Path) -> str:
    return read_report(folder, path).decode(errors="replace")


def from_root(worktree: Path, path: str | Path) -> Path | None:
    """None if the absolute `path` is outside the worktree."""
    normal = Path(os.path.normpath(path))
    for root in (worktree, worktree.resolve()):
        if normal.is_relative_to(root):
            return normal.relative_to(root)
    return None


def merge_repeats(tests: Iterable[TestResult]) -> tuple[TestResult, ...]:
    """A test that ran more than once has failed if it ever failed, and is skipped only if it always was."""
    merged: dict[str, TestResult] = {}
    for test in tests:
        merged[test.id] = max(merged.get(test.id, test), test, key=lambda one: _WORST_LAST.index(one.status))
    return tuple(merged.values())


def in_folder(folder: Path, line: str) -> str:
    if folder == Path():
        return line
    return f"(cd {shlex.quote(f'./{folder}')} && {line})"
