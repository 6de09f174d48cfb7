"""Remembers, in this clone, how the project's checks ran on a tree. A merged change is the next one's base."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from vibegit.git.filters import filters_digest
from vibegit.git.objects import Oid
from vibegit.models import Frozen
from vibegit.store import disk
from vibegit.verdict.check_worktree import CheckWorktree
from vibegit.verdict.command_runs import CommandRun
from vibegit.workspace.workspaces import CANNOT_START, Workspaces

FOLDER = "baselines"
_KEPT = 50


class _Record(Frozen):
    runs: tuple[CommandRun, ...]


def recall(workspaces: Workspaces, code: Oid) -> Sequence[CommandRun] | None:
    with suppress(OSError, ValidationError):
        return _Record.model_validate_json(_file(workspaces, code).read_bytes()).runs
    return None


def remember(workspaces: Workspaces, code: Oid, runs: Sequence[CommandRun]) -> None:
    """Keeps nothing that says more about the machine than about the tree."""
    for result in (run.result for run in runs):
        if result.exit_code in CANNOT_START or disk.is_blamed_in(result.output):
            return
    with suppress(OSError):  # without the record they are just run again
        file = _file(workspaces, code)
        file.write_text(_Record(runs=tuple(runs)).model_dump_json(exclude_defaults=True), encoding="utf-8")
        for old in sorted(file.parent.iterdir(), key=lambda path: path.stat().st_mtime)[:-_KEPT]:
            old.unlink()


def suite_on(checks: CheckWorktree, code: Oid, *, afresh: bool = False) -> Sequence[CommandRun]:
    """Raises SetupFailed."""
    workspaces = checks.workspaces
    if not afresh and (known := recall(workspaces, code)) is not None:
        return known
    purpose = "The checks on the base" if code == checks.base_code else "The checks on the change"
    runs = checks.run_on(code, workspaces.commands.checks, purpose)
    remember(workspaces, code, runs)
    return runs


def _file(workspaces: Workspaces, code: Oid) -> Path:
    commands = workspaces.commands
    files = (code, workspaces.included.digest(), filters_digest(workspaces.repo.config.items()))
    inputs = (files, commands.setup, commands.checks, commands.reports, commands.timeout_secs)
    return workspaces.repo.local_folder(FOLDER) / hashlib.sha256(ascii(inputs).encode()).hexdigest()[:20]
