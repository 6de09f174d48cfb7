"""Tries set-up and validation on the base, before any model is paid."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from vibegit.config import Commands
from vibegit.engine.validation import digest
from vibegit.engine.workspace import CANNOT_START, Workspaces, describe
from vibegit.errors import ConfigError
from vibegit.flow.state import CommandResult, Validation
from vibegit.git.objects import Oid
from vibegit.git.pool import Use
from vibegit.store import disk, layout


def try_base(workspaces: Workspaces, base: Oid, *, afresh: bool = False) -> Validation:
    """Once for each tree and set of commands. Raises ConfigError if the commands cannot work here."""
    repo = workspaces.project.repo
    code = layout.code_of(repo.objects, base)
    record = repo.common_dir / "vibe" / "baselines" / digest(workspaces, code, with_hook=False)
    if not afresh:
        with suppress(OSError, ValidationError):
            return Validation.model_validate_json(record.read_bytes())
    result = Validation(tree=code, results=_try(workspaces, code, base))
    if not any(disk.is_blamed_in(failure.output) for failure in result.failures):
        (repo.local_folder("baselines") / record.name).write_text(result.model_dump_json(), encoding="utf-8")
    return result


def _try(workspaces: Workspaces, code: Oid, base: Oid) -> tuple[CommandResult, ...]:
    project = workspaces.project
    log = project.repo.local_folder("logs") / ".base.log"
    log.unlink(missing_ok=True)
    if workspaces.commands.setup or workspaces.commands.checks:
        project.tell("Trying the commands on the base first.")
    with workspaces.open(Use.CHECK, project.repo.commit(code, [base], "Validate"), log) as (
        worktree,
        failure,
    ):
        if failure:
            raise _unusable("Set-up fails on the base.", failure)
        results = tuple(workspaces.run(command, worktree, log) for command in workspaces.commands.checks)
        for result in results:
            if result.exit_code in CANNOT_START:
                raise _unusable("A validation command cannot start.", result)
        return results


def _unusable(what: str, result: CommandResult) -> ConfigError:
    return ConfigError(
        f"{what} {describe(result)}\n",
        "Install what is missing, or correct [commands] in .vibe/config.toml (vibe init writes it).",
    )


def misdirected(commands: Commands, checkout: Path | None) -> str | None:
    """A validation program whose Python environment imports from the user's checkout, not from the worktree."""
    if checkout is None:
        return None
    words = {word for command in commands.checks for word in command.split()}
    programs = filter(None, (shutil.which(word) for word in words if word.startswith("/") or "/" not in word))
    for program in sorted(programs):
        for pattern in ("*.pth", "*.egg-link", "__editable__*.py"):
            for link in Path(program).parent.parent.glob(f"lib/python*/site-packages/{pattern}"):
                with suppress(OSError):
                    if any(os.fsencode(checkout) + end in link.read_bytes() + b"\n" for end in (b"/", b"\n")):
                        return program
    return None
