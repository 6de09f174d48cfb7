"""Keeps the whole output of commands whose output was cut."""

import hashlib
import tempfile
import weakref
from functools import cached_property
from pathlib import Path

from vibegit.agents.builtin.tools.paths import WorktreeFiles

VARIABLE = "VIBE_OUTPUT"
"""The sandbox shows, read-only, a folder that a variable names."""


class SavedOutputs:
    """A private folder that lasts as long as the conversation."""

    def __init__(self, worktree: Path) -> None:
        self._place = worktree.parent
        """The pool deletes it with the worktree if vibe is killed."""

    @cached_property
    def files(self) -> WorktreeFiles:
        folder = tempfile.TemporaryDirectory(prefix="output-", dir=self._place, ignore_cleanup_errors=True)
        weakref.finalize(self, folder.cleanup)
        return WorktreeFiles(Path(folder.name))

    def path_for(self, command: str) -> Path:
        """The same command gets the same file, so that a repeated call still has the same result."""
        return self.files.root / f"{hashlib.sha256(command.encode()).hexdigest()[:8]}.txt"

    def name_of(self, path: str) -> Path | None:
        """None unless `path` is a file of this folder."""
        given = Path(path)
        if given.is_absolute() and given.parent == self.files.root:
            return self.files.locate(given.name)
        return None
