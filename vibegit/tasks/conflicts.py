"""Which ready tasks would conflict with their base or with each other, found by merging in memory."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cache, partial
from posixpath import dirname
from typing import NamedTuple

from vibegit.errors import VibeError
from vibegit.flow.state import Status
from vibegit.git.merge import Merged, merge_trees
from vibegit.git.objects import Difference, Objects, Oid
from vibegit.git.repository import Repository
from vibegit.models import Frozen
from vibegit.project.base_branch import fork_point
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.store.view import TaskView
from vibegit.text import count, one_line

MAX_PAIRS = 100
"""For each base. Tasks that all edit one file would otherwise cost a merge for every two of them."""


class Conflict(Frozen):
    task: str | None = None
    """None for the base."""
    paths: tuple[str, ...]


class Collisions(Frozen):
    """What stands in one ready task's way."""

    base: str = ""
    conflicts: tuple[Conflict, ...] = ()
    not_compared: int = 0
    """Ready tasks that touch the same paths, and were beyond `MAX_PAIRS`."""

    @property
    def warnings(self) -> list[str]:
        lines = [
            f"It would conflict with {f'task {one.task}' if one.task else self.base} in {', '.join(one.paths)}."
            for one in self.conflicts
        ]
        if self.not_compared:
            lines.append(f"It shares files with {count(self.not_compared, 'more ready task')}, not compared.")
        return [one_line(line, 300) for line in lines]


class CollisionFinder:
    """Remembers its last answer, so that asking again costs no merge until a task or a base moves."""

    def __init__(self, project: Project) -> None:
        self._repo = _offline(project.repo)
        self._remote = project.remote
        self._asked: object = None
        self._found: dict[str, Collisions] = {}

    def find(self, views: Iterable[TaskView]) -> dict[str, Collisions]:
        """By task id. The earlier tasks are compared first. One that cannot be read or merged is left out."""
        groups = self._by_base(views)
        asked = {base: [(view.id, view.tip) for view in ready] for base, ready in groups.items()}
        if asked != self._asked:
            self._asked, self._found = asked, {}
            for (name, tip), ready in groups.items():
                with suppress(VibeError):
                    self._found |= _OnBase(self._repo, name, tip).collisions(ready)
        return self._found

    def _by_base(self, views: Iterable[TaskView]) -> dict[tuple[str, Oid], list[TaskView]]:
        groups = defaultdict(list)
        tip_of = cache(self._base_tip)
        for view in views:
            with suppress(VibeError):
                if view.state.status is Status.READY and (tip := tip_of(view.task.base, view.state.push)):
                    groups[view.task.base, tip].append(view)
        return groups

    def _base_tip(self, name: str, pushed: bool) -> Oid | None:
        """What a merge would land on, going by the last fetch."""
        local = self._repo.ref(ref := f"refs/heads/{name}")
        if self._remote is None or (local and not pushed):
            return local
        there = self._repo.ref(self._remote.tracking(ref))
        return there if there and (not local or self._repo.is_ancestor(local, there)) else local


class _Reach(NamedTuple):
    """Two changes can conflict only if one touches what the other touches or enters."""

    touched: frozenset[str]
    """Changed files, and folders that are gone."""
    entered: frozenset[str]
    """The folders above them."""
    edits: frozenset[tuple[str, Difference]]

    def meets(self, other: "_Reach") -> bool:
        return bool(
            self.touched & other.touched or self.touched & other.entered or self.entered & other.touched
        )


class _Change(NamedTuple):
    """Two commits. Their code trees are made only for a merge, which most tasks never need."""

    fork: Oid
    tip: Oid


class _OnBase:
    """The ready tasks of one base."""

    def __init__(self, repo: Repository, name: str, tip: Oid) -> None:
        self._repo, self._name, self._tip = repo, name, tip
        self._code_of = cache(partial(layout.code_of, repo.objects))
        self._code = self._code_of(tip)
        self._merge = cache(partial(merge_trees, repo))
        self._reach = cache(partial(_reach, repo.objects))

    def collisions(self, ready: Sequence[TaskView]) -> dict[str, Collisions]:
        found: dict[str, list[Conflict]] = defaultdict(list)
        clean: dict[str, _Change] = {}
        for view in ready:
            with suppress(VibeError):
                change, paths = self._against_base(view)
                if paths:
                    found[view.id].append(Conflict(paths=paths))
                else:
                    clean[view.id] = change
        rivals = self._rivals(clean)
        for one, other in _take_pairs(rivals):
            if paths := self._between(clean[one], clean[other]):
                found[one].append(Conflict(task=other, paths=paths))
                found[other].append(Conflict(task=one, paths=paths))
        return {
            task: Collisions(base=self._name, conflicts=tuple(found[task]), not_compared=len(left))
            for task in (view.id for view in ready)
            if (left := rivals.get(task, set())) or found[task]
        }

    def _against_base(self, view: TaskView) -> tuple[_Change, tuple[str, ...]]:
        change = _Change(view.state.fork, view.tip)
        if not self._reach(*change).meets(self._reach(change.fork, self._tip)):
            return change, ()
        # Only now is it worth asking git whether a person has merged the base in by hand.
        change = change._replace(fork=fork_point(self._repo, self._tip, view.tip, view.state.fork))
        return change, self._on_base(change).conflicts

    def _on_base(self, change: _Change) -> Merged:
        return self._merge(self._code_of(change.fork), self._code, self._code_of(change.tip))

    def _rivals(self, changes: dict[str, _Change]) -> dict[str, set[str]]:
        """For each task, those whose change meets its own and is not the very same."""
        touching, entering, twins = defaultdict(set), defaultdict(set), defaultdict(set)
        for task, change in changes.items():
            touched, entered, edits = self._reach(*change)
            twins[edits].add(task)
            for path in touched:
                touching[path].add(task)
            for folder in entered:
                entering[folder].add(task)
        rivals = {}
        for task, change in changes.items():
            touched, entered, edits = self._reach(*change)
            near = [*(touching[path] for path in touched | entered), *(entering[path] for path in touched)]
            rivals[task] = set().union(*near) - twins[edits]
        return rivals

    def _between(self, one: _Change, other: _Change) -> tuple[str, ...]:
        with suppress(VibeError):
            return self._merge(self._code, self._on_base(one).tree, self._on_base(other).tree).conflicts
        return ()


def _take_pairs(rivals: dict[str, set[str]]) -> list[tuple[str, str]]:
    """Removes pairs from `rivals`, a round at a time, so that no one task uses up the limit."""
    pairs: list[tuple[str, str]] = []
    turns = Counter[str]()
    while waiting := [task for task, others in rivals.items() if others]:
        for task in waiting:
            if len(pairs) == MAX_PAIRS:
                return pairs
            if rivals[task]:
                other = min(rivals[task], key=lambda one: (turns[one], one))
                turns.update((task, other))
                rivals[task].remove(other)
                rivals[other].remove(task)
                pairs.append((task, other))
    return pairs


def _reach(objects: Objects, old: Oid, new: Oid) -> _Reach:
    files = objects.compare(old, new, skip=layout.TASKS)
    entered = frozenset(folder for path in files for folder in _folders(path))
    thinned = {folder for path, change in files.items() if not change.new for folder in _folders(path)}
    code = layout.code_of(objects, new) if thinned else new
    gone = (folder for folder in thinned if not objects.entry(code, folder))
    return _Reach(frozenset((*files, *gone)), entered, frozenset(files.items()))


def _folders(path: str) -> Iterator[str]:
    while path := dirname(path):
        yield path


def _offline(repo: Repository) -> Repository:
    """A partial clone would otherwise fetch the files that a merge reads."""
    repo = copy(repo)
    repo.git = replace(repo.git, variables={"GIT_ALLOW_PROTOCOL": "none"})
    repo.objects = repo.objects.through(repo.git)
    return repo
