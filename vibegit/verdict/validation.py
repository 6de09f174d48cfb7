"""Runs the project's checks on an exact tree, in a worktree that no agent works in."""

import hashlib
import shlex
from pathlib import Path
from typing import NamedTuple

from vibegit.flow.state import CommandResult, Validation
from vibegit.git.objects import Oid
from vibegit.git.pool import Use
from vibegit.git.worktree import Worktree
from vibegit.store import layout
from vibegit.workspace.protected_paths import Change
from vibegit.workspace.workspaces import Workspaces

HOOK = "the pre-commit hook"


def digest(workspaces: Workspaces, code: Oid, *, with_hook: bool = True) -> str:
    """Identifies a pass: the tree, and the commands that ran on it."""
    hook = workspaces.repo.hook("pre-commit") if with_hook else None
    inputs = (code, workspaces.commands.setup, workspaces.commands.checks, hook and hook.read_bytes())
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()[:20]


def validate(workspaces: Workspaces, code: Oid, base: Oid, log: Path) -> tuple[Validation, Change]:
    """Also returns what the repository's pre-commit hook made of `code`, which is the tree that was validated."""
    change = Change(code, code)
    hook = workspaces.repo.hook("pre-commit")
    if not hook and not workspaces.commands.checks:
        return Validation(tree=code), change
    with workspaces.open(Use.CHECK, _commit(workspaces, code, base), log) as (worktree, failed_setup):
        if failed_setup:
            return Validation(tree=code, results=(failed_setup,)), change
        results = []
        if hook:
            verdict, change = _satisfy_hook(workspaces, hook, worktree, code, base, log)
            code = change.code
            results.append(verdict)
            if failure := workspaces.prepare(worktree, _commit(workspaces, code, base), log).failed_setup:
                results.append(failure)
        results += [workspaces.run(command, worktree, log) for command in workspaces.commands.checks]
        return Validation(tree=code, results=tuple(results)), change


def _commit(workspaces: Workspaces, code: Oid, base: Oid) -> Oid:
    """On top of the base, for tools that read the history, and without any task's files, for linters."""
    return workspaces.repo.commit(code, [base], "Validate")


class _HookRun(NamedTuple):
    result: CommandResult
    change: Change
    """What the hook changed, deleted or staged."""
    with_unstaged: Oid
    """Also with the new files that it did not stage, which are litter unless it fails without them."""


def _satisfy_hook(
    workspaces: Workspaces, hook: Path, worktree: Worktree, code: Oid, base: Oid, log: Path
) -> tuple[CommandResult, Change]:
    """Runs it again if it failed after changing files, as formatters and generators do."""

    def run_on(tree: Oid) -> _HookRun:
        worktree.reset(_commit(workspaces, tree, base))
        return _run_hook(workspaces, hook, worktree, tree, base, log)

    last = _run_hook(workspaces, hook, worktree, code, base, log)
    if last.result.exit_code and last.change.code != code:
        last = run_on(last.change.code)
    if last.result.exit_code and last.with_unstaged != last.change.code:
        with_new_files = run_on(last.with_unstaged)
        if not with_new_files.result.exit_code:
            last = with_new_files
    return last.result, last.change


def _run_hook(
    workspaces: Workspaces, hook: Path, worktree: Worktree, code: Oid, base: Oid, log: Path
) -> _HookRun:
    """The hook sees the task's diff staged."""
    objects = workspaces.repo.objects
    worktree.private.move_head(_commit(workspaces, layout.code_of(objects, base), base))
    worktree.private.copy_hooks()
    result = workspaces.run(shlex.quote(str(hook)), worktree, log, variables={"VIBE_PRE_COMMIT": "1"})
    staged = worktree.private.staged_paths() or set()
    everything = workspaces.snapshot(worktree, code)
    changes = objects.compare(code, everything.whole)
    kept = {path: change.new for path, change in changes.items() if change.old or path in staged}
    left_out = tuple(path for path in everything.left_out if path in kept)
    whole = objects.edit(code, kept)
    change = Change(layout.with_files_of(objects, whole, code, left_out), whole, left_out)
    return _HookRun(result.but(command=HOOK), change, everything.code)
