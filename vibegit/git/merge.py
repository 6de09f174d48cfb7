"""Three-way merges of trees, in memory, with the results that git would give.

libgit2's own merge of trees drops files without reporting a conflict, and knows no folder renames. So each
path that either side changed is accounted for here: it ends up in the tree, or among the conflicts.
"""

import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from posixpath import join
from typing import NamedTuple

from vibegit.errors import RepositoryError
from vibegit.git.drivers import Drivers
from vibegit.git.lines import Blobs
from vibegit.git.objects import Entry, Oid, translated
from vibegit.git.renames import Renames, Side, find_renames, parents
from vibegit.git.repository import Repository

_MARKER = re.compile(rb"^(?:<{7,}|>{7,}) ", re.MULTILINE)
_OURS, _THEIRS = 0, 1
_LABELS = ("ours", "theirs")


class Merged(NamedTuple):
    tree: Oid
    """Where there are conflicts, the files hold markers: never commit it as it is."""
    conflicts: tuple[str, ...] = ()
    """Every path involved. Some, such as the old name of a renamed file, are not in the tree."""


def merge_trees(
    repo: Repository,
    ancestor: Oid,
    ours: Oid,
    theirs: Oid,
    *,
    trusted: Oid | None = None,
    cancel_token: threading.Event | None = None,
) -> Merged:
    """`trusted` is a tree that no agent wrote: the attributes and the drivers' scripts come from it.

    Without one the attributes are the ancestor's, and a file that needs a driver of the user's is a conflict.
    """
    if ancestor in (ours, theirs) or ours == theirs:
        return Merged(theirs if ancestor == ours else ours)
    with translated("Merging"):
        return _Merge(repo, ancestor, ours, theirs, trusted, cancel_token or threading.Event()).result()


def common_tree(repo: Repository, first: Oid, second: Oid) -> Oid:
    """The tree to merge two commits against. Several merge bases are merged first, as git does."""
    bases = repo.merge_bases(first, second)
    if not bases:
        raise RepositoryError(
            f"The commits {first[:12]} and {second[:12]} share no history here, so they cannot be merged.",
            "In a shallow clone, fetch the rest: git fetch --unshallow",
        )
    tree = repo.objects.tree_of(bases[0])
    for base in bases[1:]:
        tree = merge_trees(repo, common_tree(repo, bases[0], base), tree, repo.objects.tree_of(base)).tree
    return tree


def with_markers(repo: Repository, tree: Oid, paths: Iterable[str]) -> list[str]:
    return [path for path in paths if _MARKER.search(repo.objects.read(tree, path) or b"")]


@dataclass
class _Versions:
    base: Entry | None
    sides: list[Entry | None]


class _Merge:
    """One merge. It looks only at the paths that a side changed."""

    def __init__(
        self,
        repo: Repository,
        ancestor: Oid,
        ours: Oid,
        theirs: Oid,
        trusted: Oid | None,
        cancel_token: threading.Event,
    ) -> None:
        self._repo = repo
        self._ancestor = ancestor
        self._sides = [Side(tree, repo.objects.compare(ancestor, tree)) for tree in (ours, theirs)]
        self._versions: dict[str, _Versions] = {}
        for number, side in enumerate(self._sides):
            for path, (old, new) in side.changes.items():
                self._versions.setdefault(path, _Versions(old, [old, old])).sides[number] = new
        self._files: dict[str, Entry] = {}
        self._conflicts: set[str] = set()

        mine, other = self._sides
        contested = mine.changes.keys() & other.changes.keys()
        if contested and repo.is_partial:
            for tree in (ours, theirs):
                repo.git("diff", "--shortstat", ancestor, tree)  # fetches the blobs in one go
        self._renames = [find_renames(repo, mine, other), find_renames(repo, other, mine)]
        targets = {new for renames in self._renames for old, new in renames.files.items() if old in contested}
        self._drivers = Drivers(
            repo, trusted or ancestor, contested | targets, cancel_token, trusted=trusted is not None
        )

    def result(self) -> Merged:
        for side, renames in enumerate(self._renames):
            self._conflicts |= renames.ambiguous
            for old, new in renames.files.items():
                if old in self._sides[1 - side].changes:
                    self._follow_rename(side, old, new)
        for path, versions in self._versions.items():
            self._merge_path(path, versions.base, *versions.sides)
        for side, renames in enumerate(self._renames):
            self._follow_folder_renames(renames, self._sides[1 - side])
        self._move_files_that_block_folders()

        edits = {**dict.fromkeys(self._versions), **self._files}
        tree = self._repo.objects.edit(self._ancestor, edits)
        return Merged(tree, tuple(sorted(self._conflicts)))

    def _follow_rename(self, side: int, old: str, new: str) -> None:
        """Applies the other side's change of a file to its new name."""
        other = 1 - side
        source, target = self._versions[old], self._versions[new]
        renamed, stayed = target.sides[side], source.sides[other]
        elsewhere = self._renames[other].files.get(old)
        if elsewhere == new:
            target.base = source.base
        elif elsewhere:
            if side == _OURS:
                self._keep_both_names(old, new, elsewhere)
        elif not renamed or not stayed or not _same_kind(renamed, stayed):
            self._conflicts |= {old, new}
        else:
            ours, theirs = (renamed, stayed) if side == _OURS else (stayed, renamed)
            # Git goes by the old name's attributes if the new name is disputed.
            name = old if target.sides[other] else new
            target.sides[side], clean = self._merge_file(name, source.base, ours, theirs)
            source.sides[other] = None
            if not clean or target.sides[other] not in (None, target.sides[side]):
                self._conflicts |= {old, new}

    def _keep_both_names(self, old: str, our_name: str, their_name: str) -> None:
        self._conflicts |= {old, our_name, their_name}
        our_sides, their_sides = self._versions[our_name].sides, self._versions[their_name].sides
        ours, theirs = our_sides[_OURS], their_sides[_THEIRS]
        if ours and theirs:
            merged, clean = self._merge_file(old, self._versions[old].base, ours, theirs)
            if clean or merged.oid != ours.oid:  # or else each name keeps its side of a binary file
                our_sides[_OURS] = their_sides[_THEIRS] = merged

    def _merge_path(self, path: str, base: Entry | None, ours: Entry | None, theirs: Entry | None) -> None:
        clean = True
        if theirs in (base, ours):
            merged = ours
        elif ours == base:
            merged = theirs
        elif not ours or not theirs:
            merged, clean = ours or theirs, False
        elif _same_kind(ours, theirs):
            merged, clean = self._merge_file(path, base, ours, theirs)
        elif ours.is_file:
            merged, clean = theirs, False
            self._set_aside(path, ours, _OURS)
        else:
            merged, clean = ours, False
            self._set_aside(path, theirs, _THEIRS)
        if merged:
            self._files[path] = merged
        if not clean:
            self._conflicts.add(path)

    def _merge_file(self, path: str, base: Entry | None, ours: Entry, theirs: Entry) -> tuple[Entry, bool]:
        """Merges two entries of the same kind. Returns the result, and whether it is clean."""
        base_oid, base_mode = base or (None, None)
        mode = theirs.mode if ours.mode == base_mode else ours.mode
        modes_agree = ours.mode == theirs.mode or base_mode in (ours.mode, theirs.mode)
        if theirs.oid in (base_oid, ours.oid):
            return Entry(ours.oid, mode), modes_agree
        if ours.oid == base_oid:
            return Entry(theirs.oid, mode), modes_agree
        if not ours.is_file:
            return ours, False
        if not base or not base.is_file:
            base = self._repo.objects.write(b"")
        content = self._drivers.merge(path, Blobs(base, ours, theirs))
        return Entry(self._repo.objects.write(content.data).oid, mode), content.clean and modes_agree

    def _follow_folder_renames(self, renames: Renames, other: Side) -> None:
        """A new file in a folder that was renamed probably belongs with the rest, but git will not decide."""
        for path, change in other.changes.items():
            folder = next((folder for folder in parents(path) if folder in renames.folders), None)
            if change.old or folder is None:
                continue
            self._conflicts.add(path)
            new_folder = renames.folders[folder]
            if new_folder is None or path not in self._files:
                continue
            new = join(new_folder, path.removeprefix(f"{folder}/"))
            if new in self._files:
                self._conflicts.add(new)
            elif self._is_free(new) and not any(self._is_a_file(above) for above in parents(new)):
                self._files[new] = self._files.pop(path)
                self._conflicts.add(new)

    def _move_files_that_block_folders(self) -> None:
        folders = {folder for path in self._files for folder in parents(path)}
        for path in sorted(folders & self._files.keys()):
            side = _OURS if self._has_file(_OURS, path) else _THEIRS
            self._conflicts.add(path)
            self._set_aside(path, self._files.pop(path), side)

    def _set_aside(self, path: str, entry: Entry, side: int) -> None:
        name = f"{path}~{_LABELS[side]}"
        while not self._is_free(name):
            name += "_"
        self._files[name] = entry
        self._conflicts.add(name)

    def _is_free(self, path: str) -> bool:
        if path in self._files or path in self._versions:
            return False
        return not any(self._repo.objects.entry(side.tree, path) for side in self._sides)

    def _is_a_file(self, path: str) -> bool:
        return self._has_file(_OURS, path) or self._has_file(_THEIRS, path)

    def _has_file(self, side: int, path: str) -> bool:
        entry = self._repo.objects.entry(self._sides[side].tree, path)
        return entry is not None and not entry.is_tree


def _same_kind(first: Entry, second: Entry) -> bool:
    return first.mode == second.mode or (first.is_file and second.is_file)
