"""Finds the files and folders that one side of a merge renamed, by git's rules."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from posixpath import basename, dirname
from typing import NamedTuple

from vibegit.git.objects import EMPTY_TREE, Difference, Entry, Oid, blob_id
from vibegit.git.repository import Repository

_EMPTY_BLOB = blob_id(b"")
_RENAME_LIMIT = 7000  # git's default for merges


class Side(NamedTuple):
    tree: Oid
    changes: Mapping[str, Difference]


@dataclass
class Renames:
    files: dict[str, str] = field(default_factory=dict)
    """The new path by the old one."""
    folders: dict[str, str | None] = field(default_factory=dict)
    """Only those that the other side added files to. None if no one place got most of the files."""
    ambiguous: set[str] = field(default_factory=set)
    """Identical files, where nothing says which became which and the other side changed one."""


def parents(path: str) -> Iterator[str]:
    """The folders above a path, the nearest first."""
    while path := dirname(path):
        yield path


def find_renames(repo: Repository, side: Side, other: Side) -> Renames:
    """Like git, it compares contents only for the deleted files that matter to the other side."""
    deleted = {path: old for path, (old, new) in side.changes.items() if old and not new}
    added = {path: new for path, (old, new) in side.changes.items() if new and not old}
    entered = _removed_folders_with_new_files(repo, side, other, deleted)
    relevant = {path for path in deleted if path in other.changes or not entered.isdisjoint(parents(path))}
    renames = Renames()
    if not relevant or not added:
        return renames

    possible: list[tuple[str, str]] = []
    for sources, targets in _identical(deleted, added):
        pairs = _pair_by_name(sources, targets)
        renames.files |= pairs
        if _is_ambiguous(sources, targets):
            possible += [(source, targets[0]) for source in sources if source not in pairs]
            if _changed_differently(other, side, sources, targets):
                renames.ambiguous.update(sources, targets)

    taken = set(renames.files.values())
    renames.files |= _similar(
        repo,
        {path: deleted[path] for path in relevant - renames.files.keys()},
        {path: entry for path, entry in added.items() if path not in taken},
    )
    if entered:
        renames.folders = _folder_renames(entered, [*renames.files.items(), *possible])
    return renames


def _removed_folders_with_new_files(
    repo: Repository, side: Side, other: Side, deleted: Mapping[str, Entry]
) -> set[str]:
    thinned = {folder for path in deleted for folder in parents(path)}
    entered = {dirname(path) for path, change in other.changes.items() if not change.old}
    return {folder for folder in thinned & entered if not repo.objects.folder(side.tree, folder)}


def _identical(deleted: Mapping[str, Entry], added: Mapping[str, Entry]) -> list[tuple[list[str], list[str]]]:
    """Deleted and added paths with the same content. Empty files are too common to count."""
    groups: dict[tuple[Oid, bool], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for position, files in enumerate((deleted, added)):
        for path, entry in files.items():
            if entry.oid != _EMPTY_BLOB:
                groups[entry.oid, entry.is_file][position].append(path)
    return [(sources, targets) for sources, targets in groups.values() if sources and targets]


def _pair_by_name(sources: list[str], targets: list[str]) -> dict[str, str]:
    """Each target takes the first free source with its file name, or else the first free one."""
    in_order = iter(sources)
    by_name = defaultdict(list)
    for path in reversed(sources):
        by_name[basename(path)].append(path)
    pairs: dict[str, str] = {}
    for target in targets[: len(sources)]:
        namesakes = by_name[basename(target)]
        while namesakes and namesakes[-1] in pairs:
            namesakes.pop()
        source = namesakes.pop() if namesakes else next(path for path in in_order if path not in pairs)
        pairs[source] = target
    return pairs


def _is_ambiguous(sources: list[str], targets: list[str]) -> bool:
    """Whether the pairs depend on the order of folders, which in git is that of a hash table."""
    if len(set(map(dirname, sources))) == 1 and len(set(map(dirname, targets))) == 1:
        return False
    names = Counter(map(basename, sources))
    wanted = Counter(map(basename, targets))
    return any(number != 1 or names[name] != 1 for name, number in wanted.items())


def _changed_differently(other: Side, side: Side, sources: list[str], targets: list[str]) -> bool:
    if other.changes.keys().isdisjoint(sources):
        return False
    return any(other.changes.get(path) != side.changes[path] for path in (*sources, *targets))


def _similar(repo: Repository, deleted: Mapping[str, Entry], added: Mapping[str, Entry]) -> dict[str, str]:
    """Asks git, because libgit2 measures similarity in another way and so pairs other files."""
    if not deleted or not added:
        return {}
    trees = [repo.objects.edit(EMPTY_TREE, files) for files in (deleted, added)]
    fields = repo.git.names(
        "diff-tree", "-r", "-z", "--name-status", "--find-renames", "--no-rename-empty", "--diff-filter=R",
        f"-l{_RENAME_LIMIT}", *trees,
    )  # fmt: skip
    return dict(zip(fields[1::3], fields[2::3], strict=True))


def _folder_renames(entered: set[str], pairs: list[tuple[str, str]]) -> dict[str, str | None]:
    """A removed folder went where most of its files went."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for source, target in pairs:
        old, new = dirname(source), dirname(target)
        if not entered.isdisjoint(parents(source)):
            votes[old][new] += 1
        while old and new and basename(old) == basename(new):
            old, new = dirname(old), dirname(new)
            if old in entered:
                votes[old][new] += 1
    folders: dict[str, str | None] = {}
    for old, places in votes.items():
        (new, most), *runner_up = places.most_common(2)
        tied = bool(runner_up) and runner_up[0][1] == most
        folders[old] = None if tied else new
    # Git also stops at a folder that was split, if a file was added above it.
    for old, places in votes.items():
        if len(places) > 1:
            for folder in entered.intersection(parents(old)):
                folders.setdefault(folder, None)
    return folders
