"""Runs a shell line between the runners' `prepare` and `read`, in a folder that stands for a worktree."""

import os
import subprocess
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

from vibegit.verdict import runners


@dataclass
class Reported:
    code: int
    output: str
    tests: dict
    file_commands: dict

    @property
    def statuses(self):
        return {id: str(test.status) for id, test in self.tests.items()}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(content).lstrip("\n"))


def reported(root, command, files=None, patterns=()):
    write(root, files or {})
    with tempfile.TemporaryDirectory(prefix="it's a report ") as name:
        prelude = runners.prepare(Path(name), root, patterns, command)
        done = subprocess.run(
            ["/bin/sh", "-c", f"{prelude}\n{command}"],
            cwd=root,
            env={name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        report = runners.read(Path(name), root, patterns)
    return Reported(
        done.returncode, done.stdout, {test.id: test for test in report.tests}, report.file_commands
    )
