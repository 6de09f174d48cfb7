"""Moves a branch forward without harming whoever has it checked out."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from vibegit.clock import awake_seconds
from vibegit.errors import DiskFull, RepositoryError
from vibegit.git.checkout_update import Overlap, Rewrite, refuse_under_rebase, untracked_in_the_way
from vibegit.git.command import Git, failure
from vibegit.git.objects import EMPTY_TREE, Oid
from vibegit.git.repository import Repository
from vibegit.process.environment import without_git_variables

if TYPE_CHECKING:
    from vibegit.git.fast_forward import Move, MoveResult
    from vibegit.git.versions import Version

_FEW_PATHS = 100
_BUSY_WAIT_SECS = 30
"""How long to wait for a git command of the user's, such as a commit whose hook runs the tests."""


def advance(repo: Repository, name: str, old: Oid | None, new: Oid) -> bool:
    """Fast-forwards a task's branch, which is seldom checked out. False if it is no longer at `old`."""
    found = repo.refs(name).get(name) if _may_be_checked_out(repo, name) else None
    if found and (found.checkout or found.missing_checkout):
        return fast_forward(repo, name, old, new)
    refuse_under_rebase(repo.common_dir, name)
    return repo.swap(name, old, new)


def fast_forward(
    repo: Repository,
    name: str,
    old: Oid | None,
    new: Oid,
    waiting: Callable[[str], None] = lambda _: None,
    versions: "Sequence[Version]" = (),
) -> bool:
    """Moves a branch that the user may be working on at this very moment. False if it is no longer at `old`.

    `waiting` is called with the reason before each retry, and may raise to stop. `versions` are those of this
    change that the checkout may hold, uncommitted.
    """
    from vibegit.git.fast_forward import Move, MoveOutcome

    deadline = awake_seconds() + _BUSY_WAIT_SECS
    while repo.ref(name) == old:
        checkout, rewrite = refuse_overlap(repo, name, new, versions) or ("", None)
        files = _changed_files(repo, *(rewrite[:2] if rewrite else (old or EMPTY_TREE, new)))
        checkouts = {str(path): str(git_dir) for path, git_dir in repo.checkouts().items()}
        move = Move(name, old or "", new, *files, str(repo.common_dir), checkouts, rewrite, str(checkout))
        result = _perform(repo, move)
        if result.outcome != MoveOutcome.BUSY:
            return result.outcome == MoveOutcome.MOVED
        if awake_seconds() > deadline:
            raise RepositoryError(result.cause, result.remedy)
        waiting(result.cause)
    return False


def rewrite_files(repo: Repository, checkout: Path, rewrite: Rewrite) -> None:
    """Changes the checkout's files, all or none, and neither its index nor its branch."""
    from vibegit.git.fast_forward import Move, MoveOutcome

    checkouts = {str(checkout): Git(checkout)("rev-parse", "--absolute-git-dir")}
    files = _changed_files(repo, rewrite.old, rewrite.new)
    result = _perform(repo, Move("", "", "", *files, str(repo.common_dir), checkouts, rewrite))
    if result.outcome == MoveOutcome.BUSY:
        raise RepositoryError(result.cause, result.remedy)


def refuse_overlap(
    repo: Repository, name: str, new: Oid, versions: "Sequence[Version]" = ()
) -> tuple[Path, Rewrite] | None:
    """Raises `Overlap` if moving the branch would touch staged, unstaged, untracked or ignored work.

    One of `versions` is not in the way. If a checkout holds one, this returns how to bring it up to date.
    """
    found = repo.refs(name).get(name)
    if found and found.missing_checkout:  # its index would be left behind, as a staged revert
        raise RepositoryError(
            f"{name.removeprefix('refs/heads/')} is checked out in {found.missing_checkout}, which is gone.",
            "If you moved it, run this in its new place: git worktree repair. If you deleted it: git worktree prune",
            code="missing_checkout",
        )
    if found is None or found.checkout is None:
        return None
    if versions:
        from vibegit.git.checkout_merge import for_move

        if rewrite := for_move(repo, found.checkout, found.oid, new, versions):
            if obstacles := untracked_in_the_way(
                found.checkout, *_changed_files(repo, rewrite.old, rewrite.new)
            ):
                raise Overlap(found.checkout, obstacles)
            return found.checkout.resolve(), rewrite
    old_files, new_files = _changed_files(repo, found.oid, new)
    touched = sorted({*old_files, *new_files})
    dirty = set(uncommitted(found.checkout, touched if len(touched) <= _FEW_PATHS else ()))
    in_the_way = {*dirty.intersection(touched), *untracked_in_the_way(found.checkout, old_files, new_files)}
    # After a commit or a switch meanwhile, what was seen says nothing about this move.
    if in_the_way and repo.refs(name).get(name) == found:
        raise Overlap(found.checkout, sorted(in_the_way))
    return None


def _perform(repo: Repository, move: "Move") -> "MoveResult":
    """Raises if it was refused."""
    from vibegit.git.fast_forward import MoveOutcome, MoveResult

    with suppress(OSError):  # it may be gone already
        move = move._replace(user_folder=str(Path.cwd()))
    result = MoveResult(*json.loads(_in_own_process(repo, json.dumps(move))))
    if result.outcome == MoveOutcome.DISK_FULL:
        raise DiskFull(result.cause, result.remedy)
    if result.outcome == MoveOutcome.REFUSED:
        raise RepositoryError(result.cause, result.remedy)
    return result


def _changed_files(repo: Repository, old: Oid, new: Oid) -> tuple[list[str], list[str]]:
    """The changed paths that exist in `old`, and those in `new`. Submodules are never written to."""
    changes = repo.objects.compare(old, new).items()
    old_files = [path for path, change in changes if change.old and not change.old.is_submodule]
    new_files = [path for path, change in changes if change.new and not change.new.is_submodule]
    return old_files, new_files


def _in_own_process(repo: Repository, request: str) -> str:
    done = subprocess.run(
        [sys.executable, "-P", "-m", "vibegit.git.fast_forward"],
        cwd=repo.common_dir,
        env=without_git_variables(os.environ),
        input=request,
        capture_output=True,
        text=True,
        errors="replace",
        start_new_session=True,  # out of reach of Ctrl-C, and of a kill of vibe's process group
    )
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise failure("Updating the checkout", last_line or f"exit code {done.returncode}")
    return done.stdout


def uncommitted(checkout: Path, among: Sequence[str] = ()) -> list[str]:
    """The paths with uncommitted changes: among those given, or else in the whole checkout."""
    git = Git(checkout, ("--literal-pathspecs",))
    status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
    return [line[3:] for line in git.names(*status, "--", *among)]


def _may_be_checked_out(repo: Repository, name: str) -> bool:
    """Reads the HEAD files directly, which saves a git process at each checkpoint."""
    folder = repo.common_dir
    try:
        for head in (folder / "HEAD", *folder.glob("worktrees/*/HEAD")):
            branch = _target(head)
            if branch and (branch == name or _target(folder / branch)):
                return True
    except OSError:
        return True
    return (folder / "reftable").exists()


def _target(ref: Path) -> str | None:
    """The name that a symbolic ref leads to."""
    if ref.is_symlink():
        return str(ref.readlink())
    text = os.fsdecode(ref.read_bytes()) if ref.exists() else ""
    return text.removeprefix("ref:").strip() if text.startswith("ref:") else None
