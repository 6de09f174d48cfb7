"""Reads what the Python hook wrote, and rebuilds the shell line of an invocation."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from vibegit.models import Frozen
from vibegit.verdict.reports.python_hook import HOOK_FOLDER, VARIABLE
from vibegit.verdict.reports.report_files import json_lines, read_reports
from vibegit.verdict.runners.base import TestStatus

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# Shells, make, npm and Python set these for themselves.
_INCIDENTAL = re.compile(
    r"_|PWD|OLDPWD|SHLVL|MAKE\w*|MFLAGS|npm_\w+|INIT_CWD|LC_CTYPE|__\w+|PS1|COVERAGE_RUN|VIBE_\w+"
)


class Record(Frozen):
    key: str
    path: str
    name: str
    """What follows the file or the module in the test's id."""
    status: TestStatus
    module: str = ""
    message: str = ""
    is_load_error: bool = False


class Start(Frozen):
    command: tuple[str, ...] = ()
    folder: str = ""
    environment: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    takes_no_module: bool = False


@dataclass
class Invocation:
    start: Start
    records: list[Record]
    worktree: Path
    reports: Path
    environment_before: str
    """As `env` printed it before the command."""

    def __post_init__(self) -> None:
        forms = {str(self.worktree.absolute()), str(self.worktree.resolve())}
        self._roots = sorted(forms, key=len, reverse=True)
        self._root = re.compile(f"(?:{'|'.join(map(re.escape, self._roots))})(?![\\w.-])")

    def relative(self, path: str) -> str:
        """From the repository's root. Empty for a path outside it."""
        path = os.path.normpath(path)
        for root in self._roots:
            if path == root:
                return "."
            if path.startswith(f"{root}/"):
                return path[len(root) + 1 :]
        return ""

    def stable(self, name: str) -> str:
        """Without what differs between worktrees and runs."""
        return re.sub(r"(?<= at )0x[0-9a-fA-F]+", "0x", self._root.sub(".", name))

    def shell_line(self, arguments: Sequence[str], import_root: str = "") -> str:
        """Empty if the runner did not say how it was started, or the line would not work again."""
        folder = self.relative(self.start.folder)
        if not self.start.command or not folder:
            return ""
        if {".tox", ".nox"}.intersection(Path(self.relative(self.start.command[0])).parts):
            return ""  # the command made that Python, and the next check starts without it
        words = [*self._assignments, *self._pythonpath(import_root)]
        words += map(self._quote, [*self.start.command, *arguments])
        line = " ".join(words)
        if "\0" in line + folder:
            return ""
        return line if folder == "." else f"(cd {shlex.quote(f'./{folder}')} && {line})"

    def _quote(self, word: str) -> str:
        root = '"$PWD"' if self.relative(self.start.folder) == "." else '"$OLDPWD"'
        return root.join(shlex.quote(part) if part else "" for part in self._root.split(word)) or "''"

    def _is_inherited(self, name: str, value: str) -> bool:
        return f"\n{name}={value}\n" in f"\n{self.environment_before}"

    def _entries(self, name: str) -> list[str]:
        value = self.start.environment.get(name, "")
        return [entry for entry in value.split(":") if value and not entry.startswith(str(self.reports))]

    @cached_property
    def _assignments(self) -> list[str]:
        """What the command and its scripts added to the environment."""
        words = []
        for name, value in sorted(self.start.environment.items()):
            if not _NAME.fullmatch(name) or _INCIDENTAL.fullmatch(name) or name in ("PATH", "PYTHONPATH"):
                continue
            if not self._is_inherited(name, value) and str(self.reports) not in value:
                words.append(f"{name}={self._quote(value)}")
        before = "".join(re.findall(r"^PATH=(.*)", self.environment_before, re.M)[:1]).split(":")
        if added := [entry for entry in self._entries("PATH") if entry not in before]:
            words.append(f'PATH={self._quote(":".join(added))}:"$PATH"')
        return words

    def _pythonpath(self, import_root: str) -> list[str]:
        entries = self._entries("PYTHONPATH")
        is_inherited = self._is_inherited("PYTHONPATH", self.start.environment.get("PYTHONPATH", ""))
        has_hook = re.search(f"^PYTHONPATH=.*{HOOK_FOLDER}", self.environment_before, re.M)
        if has_hook and not import_root and (is_inherited or not entries):
            return []
        value = ":".join([import_root, *entries] if import_root else entries)
        if not value:
            return [f'PYTHONPATH="${{{VARIABLE}-}}"']
        return [f'PYTHONPATH={self._quote(value)}"${{{VARIABLE}:+:${VARIABLE}}}"']


def invocations(folder: Path, worktree: Path) -> Iterator[Invocation]:
    """`folder` is a runner's own."""
    for content in read_reports(folder, "*.jsonl"):
        start, records = {}, {}
        for line in json_lines(content):
            if "key" in line:
                records[str(line["key"])] = line
            else:
                start.update(line)
        valid = []
        for record in records.values():
            with suppress(ValidationError):
                valid.append(Record.model_validate(record))
        try:
            how = Start.model_validate(start)
        except ValidationError:
            how = Start()
        before = b"".join(read_reports(folder.parent / HOOK_FOLDER, "environment")).decode(errors="replace")
        yield Invocation(how, valid, worktree, folder.parent, before)
