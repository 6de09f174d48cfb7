"""Runs the repository's pre-commit hook on a change, and keeps what it makes of it."""

import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vibegit.errors import RepositoryError
from vibegit.flow.documents.validation import HOOK, CommandResult
from vibegit.git.objects import EMPTY_TREE, Oid
from vibegit.store import layout
from vibegit.verdict import faults, suite_cache
from vibegit.verdict.check_worktree import CheckWorktree, SetupFailed
from vibegit.verdict.command_runs import CommandRun
from vibegit.workspace.protected_paths import Change

_VARIABLES = {"VIBE_PRE_COMMIT": "1"}
_MAX_REPLAYED_FILES = 100
_DURATION = re.compile(r"\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds?)\b|\d\d:\d\d:\d\d")


class _HookRun(NamedTuple):
    result: CommandResult
    change: Change
    """What the hook changed, deleted or staged."""
    with_unstaged: Oid
    """Also with the new files that it did not stage, which are litter unless it fails without them."""


def satisfy_hook(checks: CheckWorktree, hook: Path, code: Oid) -> tuple[CommandResult, Change]:
    """If it fails just as on the base, that is an old failure. Raises EnvironmentFault if it cannot work here."""
    result, change = _settle(checks, hook, code, checks.base_code)
    if not result.exit_code:
        suite_cache.remember_hook_passed(checks.workspaces, change.code, hook)
        return result, change
    if checks.base_code == EMPTY_TREE:
        return result, change
    try:
        on_base = try_on_base(checks, hook)
    except SetupFailed:
        return result, change
    if _ending(result) == _ending(on_base):
        return result.but(excused=True, old_failures=(HOOK,)), change
    return result.but(red_on_base=on_base.is_red), change


def try_on_base(checks: CheckWorktree, hook: Path) -> CommandResult:
    """Red if it fails whatever is staged. Raises EnvironmentFault and SetupFailed.

    With nothing staged, most hooks start no tool. So the base's last commit is tried first, as if it were new.
    """
    checks.workspaces.shell.log(checks.log, "# The pre-commit hook on the base\n")
    for head in dict.fromkeys((_before_last_commit(checks), checks.base_code)):
        result, _ = _settle(checks, hook, checks.base_code, head)
        if not result.exit_code:
            suite_cache.remember_hook_passed(checks.workspaces, checks.base_code, hook)
            break
        faults.refuse(checks, CommandRun(result=result), shlex.quote(str(hook)), _VARIABLES)
    return result


def _before_last_commit(checks: CheckWorktree) -> Oid:
    """The base's own code if that commit is very large, or this clone lacks what came before it."""
    with suppress(RepositoryError):
        for parent in checks.objects.parents(checks.base)[:1]:
            code = layout.code_of(checks.objects, parent)
            if len(checks.objects.compare(code, checks.base_code)) <= _MAX_REPLAYED_FILES:
                return code
    return checks.base_code


def _ending(result: CommandResult) -> tuple[int, str]:
    return result.exit_code, _DURATION.sub("", result.output)


def _settle(checks: CheckWorktree, hook: Path, code: Oid, head: Oid) -> tuple[CommandResult, Change]:
    """Runs it again if it failed after changing files, as formatters and generators do."""

    def run_on(tree: Oid) -> _HookRun:
        checks.worktree.reset(checks.commit(tree))
        return _run_hook(checks, hook, tree, head)

    checks.check_out(code)
    last = _run_hook(checks, hook, code, head)
    if last.result.exit_code and last.change.code != code:
        last = run_on(last.change.code)
    if last.result.exit_code and last.with_unstaged != last.change.code:
        with_new_files = run_on(last.with_unstaged)
        if not with_new_files.result.exit_code:
            last = with_new_files
    return last.result, last.change


def _run_hook(checks: CheckWorktree, hook: Path, code: Oid, head: Oid) -> _HookRun:
    """The hook sees the diff from the tree `head` staged."""
    workspaces, worktree, objects = checks.workspaces, checks.worktree, checks.objects
    worktree.private.move_head(checks.commit(head))
    worktree.private.copy_hooks()
    result = workspaces.run(shlex.quote(str(hook)), worktree, checks.log, variables=_VARIABLES)
    staged = worktree.private.staged_paths() or set()
    everything = workspaces.snapshot(worktree, code)
    changes = objects.compare(code, everything.whole)
    kept = {path: change.new for path, change in changes.items() if change.old or path in staged}
    left_out = tuple(path for path in everything.left_out if path in kept)
    whole = objects.edit(code, kept)
    change = Change(layout.with_files_of(objects, whole, code, left_out), whole, left_out)
    return _HookRun(result.but(command=HOOK), change, everything.code)
