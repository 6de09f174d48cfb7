"""Writes a first `.vibe/config.toml`, with the commands that were detected."""

import json
import re
from pathlib import Path

from vibegit import config
from vibegit.config import Commands
from vibegit.engine.preflight import listed
from vibegit.errors import VibeError
from vibegit.project.base_branch import find_base
from vibegit.project.project import Project

_TEMPLATE = """\
# Every key is optional. They are all described in docs/reference/configuration.md of vibegit.

{model}

[commands]
# Once in each worktree, and again when a dependency manifest changes.
setup = {setup}
# Each must pass, on the exact code, before a change counts as ready.
validate = {validate}
# After a change to a dependency manifest.
lock = {lock}

[pipeline]
{pipeline}
"""

_NO_MODEL = '# With no model set, the provider whose API key is in the environment is used.\n# model = "PROVIDER/MODEL"'
_OPENING = re.compile(rb"\A(?:\xef\xbb\xbf)?(?:[ \t]*(?:#.*|\r?)\n)*")
_SUGGESTIONS = '# approvals = ["plan"]\n# max_cost_usd = 10'


def init(project: Project, model: str | None) -> list[str]:
    """Returns the lines to tell the user."""
    commands = write_config(project, model, _SUGGESTIONS)
    missing = "" if commands.checks else "\nNo test or lint command was found: add yours to validate."
    return [f"Wrote {config.PATH}.{listed(commands)}{missing}", 'Next: vibe run "TASK"']


def new_file(project: Project, name: str) -> Path:
    """The path of a file to create in the checkout. An existing file is never overwritten."""
    if project.repo.checkout is None:
        raise VibeError(f"A bare repository has no place for {name}.", "Run vibe init in a clone, and push.")
    path = project.repo.checkout / name
    if path.exists():
        raise VibeError(f"{name} exists, and was not changed.", "Edit it, or remove it to start again.")
    return path


def write_config(project: Project, model: str | None, pipeline: str) -> Commands:
    repo = project.repo
    path = new_file(project, config.PATH)
    head = repo.here.attempt("rev-parse", "--quiet", "--verify", "HEAD").out.strip()
    commit = head or find_base(repo, None, repo.current_branch() or "", fetch=False).tip
    commands = project.packages(commit).commands()
    path.parent.mkdir(exist_ok=True)
    text = _TEMPLATE.format(
        model=_model_line(model) if model else _NO_MODEL,
        setup=_array(commands.setup),
        validate=_array(commands.checks),
        lock=_array(commands.lock),
        pipeline=pipeline,
    )
    path.write_text(text, encoding="utf-8")
    return commands


def add_model(path: Path, model: str) -> None:
    """Inserts the key below the opening comments, and so above every table. No other byte changes."""
    data = path.read_bytes()
    end = b"\r\n" if b"\r\n" in data else b"\n"
    line = _model_line(model).encode() + end * 2
    path.write_bytes(_OPENING.sub(lambda opening: opening[0] + line, data, count=1))


def _model_line(model: str) -> str:
    return f"model = {json.dumps(model, ensure_ascii=False)}"


def _array(lines: tuple[str, ...]) -> str:
    """JSON's strings are TOML's too."""
    return json.dumps(lines, ensure_ascii=False, indent=4 if len(lines) > 1 else None)
