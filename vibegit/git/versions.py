"""Finds how much of a task's change a branch or a checkout holds already, so that a merge starts from there.

The user has seen earlier versions of the change: their own half-done work, and what `vibe apply` gave them. Git's
history knows nothing of those, so a plain merge would have each conflict with what the task made of it.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from io import BytesIO
from typing import NamedTuple

from vibegit.git.lines import hunks
from vibegit.git.merge import merge_trees
from vibegit.git.objects import Entry, Objects, Oid
from vibegit.git.repository import Repository


class Version(NamedTuple):
    """The change from the tree `old` to the tree `new`."""

    old: Oid
    new: Oid
    staged: Oid | None = None
    """Only for the user's own work: their index when it was taken."""
    conflicted_on: Oid | None = None
    """Only if it was applied with conflict markers: the commit that was checked out."""


class _File(NamedTuple):
    path: str
    without: Entry | None
    """As it would be without the version."""
    given: Entry | None
    now: Entry | None


class _Edit(NamedTuple):
    """What takes the place of a slice of a file's lines."""

    start: int
    stop: int
    lines: list[bytes]


_Choose = Callable[[Version, Oid, Oid, list[_File]], list[_File]]


def held_in_checkout(repo: Repository, head: Oid, files: Oid, versions: Sequence[Version]) -> Oid:
    """The tree `head`, with each file in the newest version that the uncommitted tree `files` builds on."""
    objects = repo.objects

    def choose(version: Version, ancestor: Oid, given: Oid, candidates: list[_File]) -> list[_File]:
        if not version.staged and not version.conflicted_on:
            return [file for file in candidates if _is_nearer(objects, file)]
        # The user wrote or resolved these lines, so whatever they have made of them since is their last word.
        undone = merge_trees(repo, given, files, ancestor, trusted=head)
        affected = {*undone.conflicts, *objects.compare(files, undone.tree)}
        return [file for file in candidates if file.path in affected]

    return _ancestor(repo, head, files, versions, choose)


def held_in_commits(
    repo: Repository, fork: Oid, tip: Oid, versions: Sequence[Version], authors: Collection[str]
) -> Oid:
    """The tree of `fork`, with those parts of the versions that `tip` has.

    A part that was committed in another form counts only if one of `authors` did that. Taking someone else's
    similar edit for it would drop the task's lines unseen.
    """
    objects = repo.objects
    by_authors = ("--fixed-strings", *(f"--author={author}" for author in authors))

    def is_reworked(version: Version, file: _File) -> bool:
        if not version.conflicted_on and not _is_nearer(objects, file):
            return False
        since, path = version.conflicted_on or fork, f":(top,literal){file.path}"
        return bool(repo.git.attempt("rev-list", "-1", *by_authors, tip, f"^{since}", "--", path).out)

    def choose(version: Version, _ancestor: Oid, _given: Oid, candidates: list[_File]) -> list[_File]:
        held = [file for file in candidates if file.now == file.given]
        for file in candidates:
            if file.now != file.given:
                held.append(_committed_part(objects, file, is_reworked(version, file), version.conflicted_on))
        return held

    return _ancestor(repo, objects.tree_of(fork), objects.tree_of(tip), versions, choose)


def paths_of(objects: Objects, versions: Sequence[Version]) -> set[str]:
    return {path for version in versions for path in objects.compare(version.old, version.new)}


def _ancestor(repo: Repository, start: Oid, now: Oid, versions: Sequence[Version], choose: _Choose) -> Oid:
    objects, ancestor = repo.objects, start
    for version in versions:
        if not (edited := objects.compare(ancestor, now)):
            break
        given = merge_trees(repo, version.old, start, version.new, trusted=start)
        unknown = () if version.conflicted_on else given.conflicts
        candidates = [
            _File(path, change.old, change.new, edited[path].new)
            for path, change in objects.compare(ancestor, given.tree).items()
            if path in edited and path not in unknown
        ]
        if candidates:
            held = choose(version, ancestor, given.tree, candidates)
            ancestor = objects.edit(ancestor, {file.path: file.given for file in held})
    return ancestor


def _is_nearer(objects: Objects, file: _File) -> bool:
    """Whether it has more in common with the version than with what was there before."""
    if file.now == file.given:
        return True
    if file.now is None:
        return False
    now, given, without = (
        Counter(objects.content(entry).splitlines()) for entry in (file.now, file.given, file.without)
    )
    return ((now - given) + (given - now)).total() < ((now - without) + (without - now)).total()


def _committed_part(objects: Objects, file: _File, is_reworked: bool, conflicted_on: Oid | None) -> _File:
    """After `git add --patch`, the other hunks are still to land, and must not count as taken back."""
    without, given, now = file.without, file.given, file.now
    whole = file._replace(given=given if is_reworked else without)
    if not (without and given and now and without.is_file and given.is_file and now.is_file):
        return whole
    old, new, current = (objects.blob(entry.oid) for entry in (without, given, now))
    if b"\0" in old + new + current:
        return whole
    committed = _edits(old, current)
    reworked = committed if is_reworked else []
    if conflicted_on:  # the other side of a conflict is not its resolution
        other_side = _edits(old, objects.read(conflicted_on, file.path) or b"")
        reworked = [edit for edit in reworked if edit not in other_side]
    lines = BytesIO(old).readlines()
    for edit in reversed(_edits(old, new)):
        if edit in committed or any(
            other.start <= edit.stop and edit.start <= other.stop for other in reworked
        ):
            lines[edit.start : edit.stop] = edit.lines
    mode = given.mode if now.mode == given.mode else without.mode
    return file._replace(given=Entry(objects.write(b"".join(lines)).oid, mode))


def _edits(old: bytes, new: bytes) -> list[_Edit]:
    lines = BytesIO(new).readlines()
    return [
        _Edit(was.start - 1, was.stop - 1, lines[now.start - 1 : now.stop - 1])
        for was, now in hunks(old, new)
    ]
