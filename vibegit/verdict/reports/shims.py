"""Puts a script in front of a program on the PATH, and reads what each of its runs left."""

import os
import shlex
from pathlib import Path

from vibegit.verdict.reports.report_files import read_report

SCRIPTS = Path(__file__).parents[2] / "data/runners"


def install(program: str, folder: Path) -> str:
    """The shell line that uses the script. A program that is not installed stays missing."""
    if os.pathsep in str(folder):
        return ""
    text = (SCRIPTS / "shim_start.sh").read_text() + (SCRIPTS / f"{program}.sh").read_text()
    quoted = shlex.quote(str(folder))
    script = folder / "bin" / program
    script.parent.mkdir()
    script.write_bytes(os.fsencode(f"#!/bin/sh\n_folder={quoted}\n{text}"))
    script.chmod(0o755)
    return f"if command -v {program} >{quoted}/real; then PATH={quoted}/bin:$PATH; fi"


def read_text(folder: Path, path: Path) -> str:
    try:
        return read_report(folder, path).decode(errors="replace")
    except ValueError:  # the path came from a report, and is no path below the folder
        return ""


def from_root(worktree: Path, path: str | Path) -> Path | None:
    """None if the absolute `path` is outside the worktree."""
    normal = Path(os.path.normpath(path))
    for root in (worktree, worktree.resolve()):
        if normal.is_relative_to(root):
            return normal.relative_to(root)
    return None


def in_folder(folder: Path, line: str) -> str:
    if folder == Path():
        return line
    return f"(cd {shlex.quote(f'./{folder}')} && {line})"
