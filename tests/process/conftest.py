"""A repository with a worktree in the user's cache folder, and a shell for it."""

import os
import subprocess
import threading
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from vibegit.config import Security
from vibegit.process.sandbox import why_unavailable
from vibegit.process.secrets import Secrets
from vibegit.process.shell import Shell


@dataclass
class Site:
    checkout: Path
    worktree: Path
    cache: Path
    warnings: list[str] = field(default_factory=list)

    def git(self, *arguments, cwd=None):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        command = ["git", *identity, "-c", "protocol.file.allow=always", *map(str, arguments)]
        return subprocess.run(
            command, cwd=cwd or self.checkout, check=True, capture_output=True, text=True
        ).stdout

    def write(self, path, text, mode=0o644):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def shell(self, sandbox="off", *, unattended=False, key_names=(), **security):
        if sandbox == "on":
            sandbox = "required"
            if obstacle := why_unavailable():
                pytest.skip(str(obstacle))
        return Shell(
            Security(sandbox=sandbox, **security),
            Secrets(os.environ, key_names),
            threading.Event(),
            cache=self.cache,
            readable=[self.checkout, self.checkout / ".git"],
            unattended=unattended,
            warn=self.warnings.append,
        )

    def run(self, command, sandbox="on", **options):
        return self.shell(sandbox).run(command, self.worktree, **{"timeout": 60, **options})


@pytest.fixture
def site(tmp_path, home):
    pool = home / ".cache/vibegit/project"
    site = Site(tmp_path / "project", pool / "work/project", pool / "packages")
    site.write(site.checkout / "src/origin.py", "PLACE = 'checkout'\n")
    site.git("init", "--quiet")
    site.git("add", ".")
    site.git("commit", "--quiet", "--message", "Start")
    site.git("clone", "--quiet", "--shared", ".", site.worktree)
    return site
