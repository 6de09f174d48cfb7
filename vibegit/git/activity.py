"""Finds the user's git commands that are under way in a checkout.

Git's locks do not cover a whole command. `git commit` reads the index before it locks it, and `git switch` writes
the index before it moves HEAD. A branch that moves in such a gap leaves an index that undoes the move.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

SWITCHING = frozenset({"checkout", "switch"})
WRITING = SWITCHING | {
    "add", "am", "apply", "bisect", "cherry-pick", "commit", "merge", "mv", "pull", "rebase", "reset",
    "restore", "revert", "rm", "stash",
}  # fmt: skip

_OPTIONS_WITH_A_VALUE = ("-c", "-C", "--git-dir", "--work-tree", "--namespace", "--config-env")


class GitProcess(NamedTuple):
    process: psutil.Process
    subcommand: str
    folder: Path
    """Its working folder, which is the top of its checkout."""

    def has_ended(self) -> bool:
        try:
            return not self.process.is_running() or self.process.status() == psutil.STATUS_ZOMBIE
        except psutil.Error:
            return True


def running_commands() -> list[GitProcess]:
    psutil.process_iter.cache_clear()  # a process that was a shell a moment ago may be git now
    return list(_git_among(psutil.process_iter()))


def calling_command(checkouts: Iterable[Path]) -> str | None:
    """The git command whose hook started this process and still waits for it, if there is one."""
    folders = set(checkouts)
    for caller in _git_among(psutil.Process().parents()):
        if caller.folder in folders and caller.subcommand in (*WRITING, "push"):
            return f"git {caller.subcommand}"
    return None


def _git_among(processes: Iterable[psutil.Process]) -> Iterator[GitProcess]:
    for process in processes:
        try:
            if process.name() == "git":
                yield GitProcess(process, _subcommand(process.cmdline()), Path(process.cwd()))
        except psutil.Error:  # it has ended, or is another user's
            continue


def _subcommand(argv: list[str]) -> str:
    words = iter(argv[1:])
    for word in words:
        if word in _OPTIONS_WITH_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word
    return ""
