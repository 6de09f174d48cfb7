"""Works out what a change makes of a checkout that has uncommitted work. It writes only git objects."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vibegit.errors import RepositoryError
from vibegit.git import checkout_trees
from vibegit.git.checkout_trees import CheckoutTrees
from vibegit.git.checkout_update import Overlap, Rewrite
from vibegit.git.merge import merge_trees
from vibegit.git.objects import Entry, Objects, Oid
from vibegit.git.repository import Repository
from vibegit.git.versions import Version, held_in_checkout, paths_of
from vibegit.text import names


class LaterEdits(RepositoryError):
    """The user's edits to a version of the change conflict with its newest one."""


class Applying(NamedTuple):
    rewrite: Rewrite
    conflicts: tuple[str, ...]
    has_other_edits: bool


def for_apply(repo: Repository, checkout: Path, head: Oid, new: Oid, versions: Sequence[Version]) -> Applying:
    """Merges the change from `head` to `new` into the files. The index is to stay as it is."""
    objects = repo.objects
    head = objects.tree_of(head)
    now = checkout_trees.read(checkout, {*objects.compare(head, new), *paths_of(objects, versions)})
    ancestor = held_in_checkout(repo, head, now.files, versions)
    merged = merge_trees(repo, ancestor, now.files, new, trusted=head)
    before = _unstaged(objects, now, objects.compare(now.files, merged.tree))
    return Applying(
        Rewrite(now.files, merged.tree, now.staged, before, None), merged.conflicts, bool(now.unread)
    )


def for_move(
    repo: Repository, checkout: Path, old: Oid, new: Oid, versions: Sequence[Version]
) -> Rewrite | None:
    """For a branch that moves from `old` to `new`. None if the checkout holds no version of that change.

    What the user has done to a version since stays, uncommitted. Other work in a changed file is an `Overlap`.
    """
    objects = repo.objects
    old, new = objects.tree_of(old), objects.tree_of(new)
    touched = objects.compare(old, new)
    now = checkout_trees.read(checkout, {*touched, *paths_of(objects, versions)})
    ancestor = held_in_checkout(repo, old, now.files, versions)
    if not (held := objects.compare(old, ancestor)):
        return None
    edited, staged = objects.compare(old, now.files), objects.compare(old, now.staged)
    in_the_way = {path for path in (*edited, *staged) if path in touched and path not in held}
    in_the_way.update(_only_in_index(repo, old, now, staged.keys() & held.keys(), versions))
    if in_the_way:
        raise Overlap(checkout, sorted(in_the_way))
    files = objects.edit(old, {path: edited[path].new for path in held if path in edited})
    merged = merge_trees(repo, ancestor, files, new, trusted=old)
    if merged.conflicts:
        raise LaterEdits(f"Your newer edits in {checkout} conflict with it: {names(merged.conflicts, 20)}.")
    after = {path: change.new for path, change in objects.compare(merged.tree, new).items()}
    return Rewrite(files, merged.tree, now.staged, _unstaged(objects, now, held), _index_info(after))


def _only_in_index(
    repo: Repository, head: Oid, now: CheckoutTrees, paths: Collection[str], versions: Sequence[Version]
) -> list[str]:
    """Those of `paths` with a staged edit that is neither in the file nor in a version of the change."""
    entry = repo.objects.entry
    known = [now.files, *(tree for version in versions for tree in (version.new, version.staged) if tree)]
    suspects = [path for path in paths if all(entry(tree, path) != entry(now.staged, path) for tree in known)]
    if not suspects:
        return []
    both = merge_trees(repo, head, now.files, now.staged, trusted=head)
    lacking = {*both.conflicts, *repo.objects.compare(now.files, both.tree)}
    return [path for path in suspects if path in lacking]


def _unstaged(objects: Objects, now: CheckoutTrees, among: Collection[str]) -> str:
    changes = objects.compare(now.staged, now.files)
    return _index_info({path: change.new for path, change in changes.items() if path in among})


def _index_info(entries: Mapping[str, Entry | None]) -> str:
    removed = [f"0 {'0' * 40}\t{path}\0" for path, entry in entries.items() if not entry]
    added = [f"{entry.mode:o} {entry.oid}\t{path}\0" for path, entry in entries.items() if entry]
    return "".join((*removed, *added))
