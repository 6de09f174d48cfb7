"""Runs a JavaScript project's command between `prepare` and `read`, and installs the runners from npm once."""

import hashlib
import os
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from tests.support.github.specs import CACHE
from tests.support.machine import MACHINE_ENV
from vibegit.verdict.runners import node

PACKAGES = MACHINE_ENV.get(
    "VIBE_TEST_NPM_PACKAGES", "jest@30.5.2 mocha@12.0.3 vitest@3.2.7 yarn@1.22.22"
).split()


class Run(NamedTuple):
    exit_code: int
    output: str
    tests: tuple
    file_commands: dict

    @property
    def statuses(self):
        return {test.id: test.status.value for test in self.tests}


class Project:
    def __init__(self, root, files):
        self.root = root
        for name, text in {"package.json": "{}", **files}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)

    def with_packages(self, packages=PACKAGES):
        (self.root / "node_modules").symlink_to(_install(packages) / "node_modules")
        return self

    def run(self, command):
        with tempfile.TemporaryDirectory(dir=self.root.parent, prefix="it's a ") as name:
            done = subprocess.run(
                ["/bin/sh", "-c", f"{node.prepare(Path(name), self.root)}\n{command}"],
                cwd=self.root,
                env={**os.environ, "npm_config_update_notifier": "false"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                check=False,
            )
            report = node.read(Path(name), self.root)
        return Run(done.returncode, done.stdout, report.tests, report.file_commands)


def _install(packages):
    folder = CACHE.parent / "npm" / hashlib.sha256(repr(packages).encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "installed").exists():
            (folder / "package.json").write_text("{}")
            command = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", *packages]
            subprocess.run(command, cwd=folder, env=MACHINE_ENV, check=True)
            (folder / "installed").touch()
    return folder
