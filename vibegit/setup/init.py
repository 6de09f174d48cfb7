"""Writes a first `.vibe/config.toml`, with the commands that were detected."""

from pathlib import Path

from vibegit import config
from vibegit.config import Commands
from vibegit.engine.preflight import listed
from vibegit.errors import VibeError
from vibegit.git.objects import Oid
from vibegit.project.base_branch import find_base
from vibegit.project.project import Project
from vibegit.setup.config_file import array, commented, model_line
from vibegit.text import one_line

SUGGESTIONS = '# approvals = ["plan"]\n# max_cost_usd = 10'

_TEMPLATE = """\
# Every key is optional. They are all described in docs/reference/configuration.md of vibegit.

{model}

{commands}

[pipeline]
{pipeline}
"""
_COMMANDS = """\
[commands]
# Once in each worktree, and again when a dependency manifest changes.
setup = {setup}
# Each must pass, on the exact code, before a change counts as ready.
validate = {validate}
# After a change to a dependency manifest.
lock = {lock}"""
_MONOREPO = """\
# This repository has several packages. Without a [commands] table, each task is checked with the commands of the
# packages that it touches. A table would put one set in their place, for every task."""

_NO_MODEL = """\
# With no model here or in ~/.config/vibegit/config.toml, the provider whose API key is in the environment is used.
# model = "PROVIDER/MODEL"\
"""


def init(project: Project, model: str | None) -> list[str]:
    """Returns the lines to tell the user."""
    return [f"Wrote {config.PATH}.{write_config(project, model, SUGGESTIONS)}", 'Next: vibe run "TASK"']


def path_in_checkout(project: Project, name: str) -> Path:
    if project.repo.checkout is None:
        raise VibeError(f"A bare repository has no place for {name}.", "Run vibe init in a clone, and push.")
    return project.repo.checkout / name


def new_file(project: Project, name: str) -> Path:
    """The path of a file to create in the checkout. An existing file is never overwritten."""
    path = path_in_checkout(project, name)
    if path.exists():
        raise VibeError(f"{name} exists, and was not changed.", "Edit it, or remove it to start again.")
    return path


def current_commit(project: Project) -> Oid:
    repo = project.repo
    head = repo.here.attempt("rev-parse", "--quiet", "--verify", "HEAD").out.strip()
    return head or find_base(repo, None, repo.current_branch() or "", fetch=False).tip


def write_config(project: Project, model: str | None, pipeline: str, commands: Commands | None = None) -> str:
    """With the detected commands, unless others are given. Returns the lines that tell the user of them."""
    path = new_file(project, config.PATH)
    packages = project.packages(current_commit(project))
    package = None if commands else next(packages.below_root(), None)
    commands = commands or packages.commands()
    table = _COMMANDS.format(
        setup=array(commands.setup), validate=array(commands.checks), lock=array(commands.lock)
    )
    if commands.reports:
        table += f"\nreports = {array(commands.reports)}"
    told = listed(commands)
    if package:
        table = commented(_MONOREPO, table)
        told = (
            f"\n[commands] is commented out, since the repository has several packages, such as {one_line(package)}. "
            "Each task is checked with the commands of those that it touches."
        )
    elif not commands.checks:
        told += "\nNo test or lint command was found. Add yours to validate, or run: vibe init --propose"
    path.parent.mkdir(exist_ok=True)
    text = _TEMPLATE.format(
        model=model_line(model) if model else _NO_MODEL, commands=table, pipeline=pipeline
    )
    path.write_text(text, encoding="utf-8")
    return told
