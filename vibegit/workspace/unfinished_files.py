"""The files of an agent that is still at work: reading them to be saved, and putting saved ones back."""

from collections.abc import Mapping
from typing import NamedTuple

from vibegit.errors import AgentError
from vibegit.git import git_crypt
from vibegit.git.merge import merge_trees
from vibegit.git.objects import Difference, Objects, Oid
from vibegit.git.worktree import Worktree
from vibegit.store import layout
from vibegit.workspace.private_reads import DecryptedLines
from vibegit.workspace.secret_scan import refuse_secrets
from vibegit.workspace.workspaces import Workspaces


class Edits(NamedTuple):
    files: Mapping[str, Difference] = {}
    force_added: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()
    """The files that hold a secret. `files` has their last version that held none."""
    stashed: tuple[str, ...] = ()
    """The files that the agent may have stashed. `files` has them as they were before that."""


class UnfinishedFiles:
    def __init__(self, workspaces: Workspaces, worktree: Worktree, start: Oid) -> None:
        """`start` is the code tree that the worktree was reset to."""
        self.edits = Edits()
        """As of the last `read` or `restore`."""
        self._workspaces = workspaces
        self._objects = workspaces.repo.objects
        self._worktree = worktree
        self._start = start
        self._decrypted = DecryptedLines(workspaces, worktree, start)
        self._is_safe: dict[tuple[str, Difference], bool] = {}

    def read(self) -> Edits:
        with self._worktree.with_copy_of_index() as copy:
            tree, force_added = copy.peek()
        files, withheld = {}, []
        for path, change in self._objects.compare(self._start, tree, skip=layout.TASKS).items():
            if any(side and side.is_submodule for side in change):
                continue
            if self._may_store(path, change):
                files[path] = change
                continue
            withheld.append(self._workspaces.shell.secrets.redact(path))
            if path in self.edits.files:
                files[path] = self.edits.files[path]
        stashed = sorted(self.edits.files.keys() - files.keys()) if self._worktree.private.has_stash else []
        files |= {path: self.edits.files[path] for path in stashed}
        force_added = [path for path in force_added if path in files]
        self.edits = Edits(files, tuple(force_added), tuple(withheld), tuple(stashed))
        return self.edits

    def restore(self, saved: Edits) -> tuple[str, ...]:
        """Returns the files whose edits collide with what the code has gained since, and so are left out."""
        objects, start, workspaces = self._objects, self._start, self._workspaces
        before, after = with_edits(objects, start, saved.files)
        merged = merge_trees(workspaces.repo, before, start, after, trusted=workspaces.base_code)
        files = objects.compare(start, layout.with_files_of(objects, merged.tree, start, merged.conflicts))
        self.edits = Edits(files, tuple(path for path in saved.force_added if path in files))
        if files:
            self._worktree.write({path: change.new for path, change in files.items()}, self.edits.force_added)
        return merged.conflicts

    def _may_store(self, path: str, change: Difference) -> bool:
        if (path, change) not in self._is_safe:
            objects, start, changes = self._objects, self._start, {path: change}
            try:
                git_crypt.refuse_plain_text(objects, start, changes, self._worktree.decrypted)
                refuse_secrets(objects, start, changes, (), self._workspaces.shell.secrets)
                # A scratch file, such as a patch, may quote what a filter has decrypted.
                is_quote = self._decrypted and self._decrypted.are_in(objects.content(change.new))
                self._is_safe[path, change] = not is_quote
            except AgentError:
                self._is_safe[path, change] = False
        return self._is_safe[path, change]


def with_edits(objects: Objects, code: Oid, files: Mapping[str, Difference]) -> tuple[Oid, Oid]:
    """`code` with those files as they were before the edits, and with them as they were after."""
    before = objects.edit(code, {path: change.old for path, change in files.items()})
    return before, objects.edit(before, {path: change.new for path, change in files.items()})
