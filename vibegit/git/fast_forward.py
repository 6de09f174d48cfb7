"""Moves a branch, with its checkout's files and index, as one step that no other git command can split.

`branches.py` runs this module as a process of its own, so that the step ends whole even if vibe is killed. It reads a
`Move` as JSON and prints a `MoveResult`, and imports little, since every merge waits for it to start.
"""

import json
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from vibegit.errors import DiskFull, RepositoryError
from vibegit.git.activity import SWITCHING, WRITING, GitProcess, running_commands
from vibegit.git.checkout_update import CheckoutUpdate, IndexChanged, Rewrite, refuse_under_rebase
from vibegit.git.command import Git, failure

_WAIT_SECS = 2
_POLL_SECS = 0.005
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "rebase-apply": "git am",
}


class Move(NamedTuple):
    ref: str
    """Empty if only the files of the one checkout are to change."""
    old: str
    """Empty if the branch is to be made."""
    new: str
    old_files: list[str]
    new_files: list[str]
    common_dir: str
    checkouts: dict[str, str]
    """The git folder of each of the user's working trees."""
    rewrite: Rewrite | None = None
    """For a checkout with uncommitted edits in the changed files."""
    rewritten_checkout: str = ""
    user_folder: str = ""
    """The one that vibe was started in."""


class MoveOutcome(StrEnum):
    MOVED = "moved"
    OUTDATED = "outdated"
    """The branch is no longer at `old`."""
    BUSY = "busy"
    REFUSED = "refused"
    DISK_FULL = "disk_full"


class MoveResult(NamedTuple):
    outcome: MoveOutcome
    cause: str = ""
    remedy: str = ""


class _Busy(RepositoryError):
    """It is worth trying again."""


class _Checkout(NamedTuple):
    path: Path
    git_dir: Path

    @property
    def git(self) -> Git:
        return Git(self.path, (f"--git-dir={self.git_dir}", f"--work-tree={self.path}"))

    @property
    def index_lock(self) -> Path:
        return self.git_dir / "index.lock"


class _FastForward:
    def __init__(self, move: Move) -> None:
        self._move = move
        self._common_dir = Path(move.common_dir)
        self._git = Git(self._common_dir, ("--git-dir=.",))
        self._checkouts = [_Checkout(Path(path), Path(folder)) for path, folder in move.checkouts.items()]

    def run(self) -> bool:
        """Every checkout is locked, since any of them could be switching to the branch."""
        holder = self._holder()
        _require_ended(self._competing_commands(holder))
        with ExitStack() as locks:
            for checkout in self._checkouts:
                if _lock_index(checkout):
                    locks.callback(checkout.index_lock.unlink)
                elif checkout == holder:
                    raise self._lock_error(holder)
            # A command that has started by now either fails at the lock, or is past it and about to end.
            _require_ended(self._competing_commands(holder))
            was_switched = self._move.rewrite and (
                not holder or str(holder.path) != self._move.rewritten_checkout
            )
            if self._holder() != holder or was_switched:
                raise _Busy(f"A checkout keeps switching to and from {self._move.ref}.", "Try again.")
            if self._tip() != self._move.old:
                return False
            if holder:
                return self._move_with_files(holder)
            refuse_under_rebase(self._common_dir, self._move.ref)
            moved = self._swap(self._git)
            _wait_for(self._competing_commands(None))
            return moved

    def rewrite_files(self) -> bool:
        move, (checkout,) = self._move, self._checkouts
        assert move.rewrite is not None
        _require_ended(self._competing_commands(checkout))
        if not _lock_index(checkout):
            raise self._lock_error(checkout)
        update = self._update(checkout)
        with ExitStack() as stack:
            stack.callback(checkout.index_lock.unlink)
            _refuse_unfinished(checkout)
            try:
                update.rewrite(Rewrite(*move.rewrite))
            except (RepositoryError, OSError):
                update.undo()
                update.discard_backup()
                raise
            update.discard_backup()
        return True

    def _move_with_files(self, holder: _Checkout) -> bool:
        move = self._move
        _refuse_unfinished(holder)
        update = self._update(holder)
        moved = False
        try:
            if move.rewrite:
                update.rewrite(Rewrite(*move.rewrite))
            else:
                update.apply(move.old, move.new)
            moved = self._swap(holder.git)
        finally:
            if not moved:
                update.undo()
                update.discard_backup()
        # Commands that read the old index must meet the lock, or they would write that index back.
        _wait_for(self._competing_commands(holder))
        if holder.git.attempt("rev-parse", "HEAD").out.strip() == move.old:
            update.undo()  # `git switch -c` needs no lock, and has left for a branch without the change
        update.discard_backup()
        return moved

    def _update(self, checkout: _Checkout) -> CheckoutUpdate:
        move = self._move
        return CheckoutUpdate(
            checkout.git, checkout.git_dir, move.old_files, move.new_files, Path(move.user_folder)
        )

    def _swap(self, git: Git) -> bool:
        move = self._move
        reply = git.with_settings("core.filesRefLockTimeout=2000").attempt(
            "update-ref", "-m", "vibe: fast-forward", move.ref, move.new, move.old
        )
        if reply.ok or self._tip() != move.old:
            return reply.ok
        raise failure(f"Moving {move.ref}", reply.err)

    def _tip(self) -> str:
        return self._git.attempt("rev-parse", "--quiet", "--verify", self._move.ref).out.strip()

    def _holder(self) -> _Checkout | None:
        for checkout in self._checkouts:
            if checkout.git.attempt("symbolic-ref", "--quiet", "HEAD").out.strip() == self._move.ref:
                return checkout
        return None

    def _competing_commands(self, holder: _Checkout | None) -> list[GitProcess]:
        watched = {checkout.path: SWITCHING for checkout in self._checkouts}
        if holder:
            watched[holder.path] = WRITING
        return [git for git in running_commands() if git.subcommand in watched.get(git.folder, ())]

    def _lock_error(self, holder: _Checkout) -> RepositoryError:
        cause = f"The index of {holder.path} is locked."
        remedy = f"If no git command is running there, remove {holder.index_lock}."
        with suppress(FileNotFoundError):
            is_old = time.time() - holder.index_lock.stat().st_mtime >= _WAIT_SECS
            if is_old and not any(git.folder == holder.path for git in running_commands()):
                return RepositoryError(cause, remedy)
        return _Busy(cause, remedy)


def _refuse_unfinished(checkout: _Checkout) -> None:
    for name, operation in _UNFINISHED.items():
        if (checkout.git_dir / name).exists():
            raise RepositoryError(
                f"{checkout.path} is in the middle of a {operation}.", "Finish or abort it first."
            )


def _lock_index(checkout: _Checkout) -> bool:
    """Takes the lock as git does, by making a file."""
    deadline = time.monotonic() + _WAIT_SECS
    while time.monotonic() < deadline:
        try:
            checkout.index_lock.touch(exist_ok=False)
            return True
        except FileExistsError:
            time.sleep(_POLL_SECS)
    return False


def _wait_for(commands: Sequence[GitProcess]) -> list[GitProcess]:
    """Returns those that are still running after a short wait."""
    deadline = time.monotonic() + _WAIT_SECS
    while True:
        running = [command for command in commands if not command.has_ended()]
        if not running or time.monotonic() >= deadline:
            return running
        time.sleep(_POLL_SECS)


def _require_ended(commands: Sequence[GitProcess]) -> None:
    if running := _wait_for(commands):
        raise _Busy(
            f"git {running[0].subcommand} is under way in {running[0].folder}.", "Let it finish first."
        )


def _result(move: Move) -> MoveResult:
    try:
        try:
            step = _FastForward(move)
            moved = step.run() if move.ref else step.rewrite_files()
            return MoveResult(MoveOutcome.MOVED if moved else MoveOutcome.OUTDATED)
        except OSError as error:
            raise failure("Updating the checkout", str(error)) from None
    except (_Busy, IndexChanged) as error:
        return MoveResult(MoveOutcome.BUSY, error.cause, error.remedy)
    except DiskFull as error:
        return MoveResult(MoveOutcome.DISK_FULL, error.cause, error.remedy)
    except RepositoryError as error:
        return MoveResult(MoveOutcome.REFUSED, error.cause, error.remedy)


if __name__ == "__main__":
    print(json.dumps(_result(Move(*json.load(sys.stdin)))))
