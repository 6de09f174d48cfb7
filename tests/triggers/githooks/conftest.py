"""Real git commands that fire the hooks, and a record of each time a hook started Python."""

import os
import shlex
import subprocess
import sys

import pytest

from tests.support.scratch import Ran, until


class Hooked:
    def __init__(self, folder):
        self._log = folder / "python-starts"
        self._log.touch()
        self._python = folder / "python"
        self._python.write_text(
            f'#!/bin/sh\necho "$6 $5" >>{shlex.quote(str(self._log))}\nexec {shlex.quote(sys.executable)} "$@"\n'
        )
        self._python.chmod(0o755)

    def install(self, checkout, *arguments):
        """Installs the hooks, with the interpreter that they name swapped for one that keeps count."""
        for placed in checkout.report("hooks", "install", *arguments)["hooks"]:
            path = checkout.path / placed["path"]
            line = f"python={shlex.quote(sys.executable)}\n"
            assert line in path.read_text()
            path.write_text(path.read_text().replace(line, f"python={shlex.quote(str(self._python))}\n"))
        return checkout

    @property
    def starts(self):
        return len(self._log.read_text().splitlines())

    @staticmethod
    def script(path, body):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)

    @staticmethod
    def git(checkout, *arguments, code=0, **variables):
        env = {**os.environ, "GIT_EDITOR": "true", **variables}
        done = subprocess.run(["git", *arguments], cwd=checkout.path, env=env, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return Ran(done.returncode, done.stdout, done.stderr)

    @staticmethod
    def worked(git_dir, task, saying):
        """Waits for the background process's last words, which come once it has let go of the task."""
        log = git_dir / "vibe" / "logs" / task / "0000-hook.log"
        until(
            lambda: log.exists() and f"vibe/{task} is {saying}" in log.read_text(), f"{task} being {saying}"
        )
        assert "Traceback" not in log.read_text()


@pytest.fixture
def hooked(tmp_path):
    return Hooked(tmp_path)
