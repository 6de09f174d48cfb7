"""Rebuilds a task's branch from what is left, after git objects were lost or corrupted."""

import re
from contextlib import suppress

from vibegit.errors import DamagedTask, LostObject
from vibegit.git.objects import EMPTY_TREE, Entry, Oid, subtree
from vibegit.git.repository import Repository
from vibegit.store import layout
from vibegit.store.catalog import Tips
from vibegit.store.view import TaskView


class Salvage:
    """Looks only at what the task changed. It sets aside each corrupt file that it meets."""

    def __init__(self, repo: Repository, task_id: str, tips: Tips) -> None:
        self._repo = repo
        self._objects = repo.objects
        self._id = task_id
        self._tips = [tip for tip in dict.fromkeys(tips) if tip]
        self._can_read: dict[Oid, bool] = {}
        self._parents: dict[Oid, list[Oid]] = {}
        self._whole: dict[Oid, bool] = {}
        self._checkpoints: list[TaskView] = []
        """Those whose records can be read, newest first."""
        self._walk([*self._tips, *self._logged()])

    @property
    def is_needed(self) -> bool:
        return not all(map(self.is_intact, self._tips))

    def is_intact(self, tip: Oid) -> bool:
        """Whether the commit, and all the task's history behind it, can be read."""
        seen, waiting = set(), [tip]
        while waiting:
            if (commit := waiting.pop()) not in seen:
                seen.add(commit)
                if not self._whole.get(commit, True):
                    return False
                waiting += self._parents.get(commit, [])
        return True

    def rebuilt(self) -> Oid:
        """A commit with an intact history, the state of the last whole checkpoint, and all code that is left."""
        good = next((view for view in self._checkpoints if self._whole[view.tip]), None)
        if good is None:
            raise DamagedTask(
                f"Nothing readable is left of task {self._id} in this clone.",
                f"Push it from another, or drop it: git update-ref -d {layout.BRANCHES}{self._id}",
            )
        intact = (view.tip for view in self._checkpoints if self.is_intact(view.tip))
        parents = [next(intact, good.state.fork)]
        if not self._repo.is_ancestor(good.state.fork, parents[0]):
            parents.append(good.state.fork)
        damaged = (tip for tip in self._tips if not self.is_intact(tip) and self._is_there(tip))
        newest = next(damaged, good.tip)
        code = self._mended(self._objects.tree_of(newest), self._objects.tree_of(good.tip))
        tree = layout.with_files_of(self._objects, code, good.tip, [layout.folder(self._id)])
        message = f"restore: the state of {good.tip[:12]}, after objects were lost"
        return self._repo.commit_on_branch(tree, parents, message)

    def _logged(self) -> list[Oid]:
        """The branch's earlier tips, newest first. Git will not read the reflog of a broken ref."""
        with suppress(OSError):
            log = (self._repo.common_dir / "logs" / layout.BRANCHES / self._id).read_bytes()
            return [oid.decode() for oid in reversed(re.findall(rb"^\w{40} (\w{40}) ", log, re.M))]
        return []

    def _walk(self, starts: list[Oid]) -> None:
        """Goes back from each start as far as the base."""
        waiting, forks = starts[::-1], set[Oid]()
        shallow = (self._repo.common_dir / "shallow").read_text().split() if self._repo.is_shallow else []
        while waiting:
            commit = waiting.pop()
            if commit in self._whole or commit in forks:
                continue
            if not self._is_there(commit):
                self._whole[commit] = False
                continue
            view = TaskView(self._repo, self._id, commit)
            if not view.is_task and commit not in starts:
                continue
            if view.is_readable:
                self._checkpoints.append(view)
                forks.add(view.state.fork)
            self._parents[commit] = [] if commit in shallow else self._objects.parents(commit)
            self._whole[commit] = True
            waiting += reversed(self._parents[commit])
        self._checkpoints.sort(key=lambda view: view.state.seq, reverse=True)
        base = self._checkpoints[0].state.fork if self._checkpoints else None
        known = self._objects.tree_of(base) if base and self._is_there(base) else EMPTY_TREE
        for commit in self._parents:
            tree = self._objects.tree_of(commit)
            self._whole[commit] = self._is_there(tree) and self._mended(tree, known) == tree

    def _mended(self, tree: Oid, good: Oid) -> Oid:
        """The tree, with each lost entry taken from the tree `good`. What both share is not read."""
        if tree == good or not self._is_there(tree):
            return good
        others = self._objects.children(good) if self._is_there(good) else {}
        changes: dict[str, Entry | None] = {}
        for name, entry in self._objects.children(tree).items():
            other = others.get(name)
            if entry == other or entry.is_submodule:
                continue
            if not self._is_there(entry.oid):
                changes[name] = other
            elif entry.is_tree:
                inner = self._mended(entry.oid, other.oid if other and other.is_tree else EMPTY_TREE)
                if inner != entry.oid:
                    changes[name] = None if inner == EMPTY_TREE else subtree(inner)
        return self._objects.edit(tree, changes) if changes else tree

    def _is_there(self, oid: Oid) -> bool:
        if oid not in self._can_read:
            self._objects.set_aside_corrupt(oid)
            try:
                self._objects.load(oid)
                self._can_read[oid] = True
            except LostObject:
                self._can_read[oid] = False
        return self._can_read[oid]
