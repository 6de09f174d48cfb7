"""Sets up the small project that `vibe demo` works on."""

import json
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from vibegit import config
from vibegit.errors import VibeError
from vibegit.git.command import Git
from vibegit.git.repository import BOT
from vibegit.project.library import DATA
from vibegit.tasks.start import NewTask

REQUEST = NewTask(
    id="demo",
    merge=True,
    text=(
        "Add slugify and truncate to textkit\n\n"
        "slugify turns a title into a URL slug. truncate shortens a text to a given width, with an ellipsis."
    ),
)

OPENING = """\
The pipeline that follows is real: the worktrees, the tests, the checkpoints and the merge.
The agent is not. It is a script with fixed answers and one planned mistake; no model is called.
The repository is {path}
"""

_CONFIG = """\
# The agent of this demo is a script that knows one task. Name a real model to give it others.
model = "scripted"

[providers.scripted]
kind = "command"
command = {agent}

[prices.scripted]
input = 0
output = 0

[commands]
validate = {validate}

[security]
sandbox = "off"  # only the demo's own code runs here
"""


def create(folder: Path | None) -> Path:
    path = (folder or Path(tempfile.mkdtemp(prefix="vibe-demo-"))).absolute()
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise VibeError(f"{path} is not empty.", "Name a new folder, or none.")
    shutil.copytree(
        DATA / "demo" / "project", path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
    )
    agent = json.dumps([sys.executable, "-I", str(DATA / "demo" / "agent.py")], ensure_ascii=False)
    validate = json.dumps([f"{shlex.quote(sys.executable)} -m unittest"], ensure_ascii=False)
    (path / config.PATH).parent.mkdir()
    (path / config.PATH).write_text(_CONFIG.format(agent=agent, validate=validate), encoding="utf-8")
    git = Git(path).with_settings(f"user.name={BOT.name}", f"user.email={BOT.email}")
    git("init", "--quiet", "--initial-branch=main", "--template=")
    git("config", "commit.gpgsign", "false")
    git("add", "--all", "--force")
    git("commit", "--quiet", "--message=Start textkit")
    return path


def closing(path: Path) -> str:
    vibe = "vibe" if shutil.which("vibe") else f"{shlex.quote(sys.executable)} -m vibegit"
    return (
        f"\nLook around:\n  cd {shlex.quote(str(path))}\n"
        "  git log --oneline vibe/demo   # the run's checkpoints\n"
        "  git show --stat main          # the one commit that landed\n"
        f"  {vibe} show demo plan\n"
        f"  {vibe} history demo"
    )
