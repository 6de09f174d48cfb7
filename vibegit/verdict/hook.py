"""Runs the repository's pre-commit hook on a change, and keeps what it makes of it."""

import shlex
from pathlib import Path
from typing import NamedTuple

from vibegit.flow.documents.validation import CommandResult
from vibegit.git.objects import Oid
from vibegit.store import layout
from vibegit.verdict.check_worktree import CheckWorktree
from vibegit.workspace.protected_paths import Change

HOOK = "the pre-commit hook"


class _HookRun(NamedTuple):
    result: CommandResult
    change: Change
    """What the hook changed, deleted or staged."""
    with_unstaged: Oid
    """Also with the new files that it did not stage, which are litter unless it fails without them."""


def satisfy_hook(checks: CheckWorktree, hook: Path, code: Oid) -> tuple[CommandResult, Change]:
    """Runs it again if it failed after changing files, as formatters and generators do."""

    def run_on(tree: Oid) -> _HookRun:
        checks.worktree.reset(checks.commit(tree))
        return _run_hook(checks, hook, tree)

    checks.check_out(code)
    last = _run_hook(checks, hook, code)
    if last.result.exit_code and last.change.code != code:
        last = run_on(last.change.code)
    if last.result.exit_code and last.with_unstaged != last.change.code:
        with_new_files = run_on(last.with_unstaged)
        if not with_new_files.result.exit_code:
            last = with_new_files
    return last.result, last.change


def _run_hook(checks: CheckWorktree, hook: Path, code: Oid) -> _HookRun:
    """The hook sees the task's diff staged."""
    workspaces, worktree, objects = checks.workspaces, checks.worktree, checks.objects
    worktree.private.move_head(checks.commit(checks.base_code))
    worktree.private.copy_hooks()
    result = workspaces.run(shlex.quote(str(hook)), worktree, checks.log, variables={"VIBE_PRE_COMMIT": "1"})
    staged = worktree.private.staged_paths() or set()
    everything = workspaces.snapshot(worktree, code)
    changes = objects.compare(code, everything.whole)
    kept = {path: change.new for path, change in changes.items() if change.old or path in staged}
    left_out = tuple(path for path in everything.left_out if path in kept)
    whole = objects.edit(code, kept)
    change = Change(layout.with_files_of(objects, whole, code, left_out), whole, left_out)
    return _HookRun(result.but(command=HOOK), change, everything.code)
