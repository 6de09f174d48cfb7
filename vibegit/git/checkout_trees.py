"""Reads a user's checkout into trees, through their filters. Their index and their files stay as they are."""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from vibegit.errors import RepositoryError
from vibegit.git.command import Git
from vibegit.git.objects import Objects, Oid, translated
from vibegit.git.repository import Repository
from vibegit.git.setup_files import LITTER

_PATHS_AT_ONCE = 500


class CheckoutTrees(NamedTuple):
    staged: Oid
    files: Oid
    unread: tuple[str, ...]
    """The edited files that `files` has only as they are staged."""


def read(checkout: Path, paths: Collection[str]) -> CheckoutTrees:
    """`files` has those `paths` as they are on disk, even if git ignores them, and each deletion and staged file.

    No other edit is stored, since sandboxed commands can read every object.
    """
    with _on_index_copy(checkout, {}) as git:
        staged = git.names("diff-index", "--cached", "--name-only", "-z", "HEAD", "--")  # it may be a rename
        wanted = {*paths, *staged}
        edited = git.names("ls-files", "-z", "--modified")
        unread = {path for path in edited if path not in wanted and os.path.isfile(checkout / path)}  # noqa: PTH113
        return _read(git, paths, unread)


def read_all(checkout: Path, new_files: Collection[str]) -> CheckoutTrees:
    with _on_index_copy(checkout, {}) as git:
        return _read(git, new_files, ())


@contextmanager
def preview_all(repo: Repository, new_files: Collection[str]) -> Iterator[tuple[Objects, Oid]]:
    """What `read_all` would give as `files`, in objects that are deleted afterwards."""
    with translated("Reading the checkout"), TemporaryDirectory(prefix="vibe-objects-") as folder:
        Path(folder, "info").mkdir()
        Path(folder, "info/alternates").write_bytes(os.fsencode(repo.common_dir / "objects"))
        with _on_index_copy(repo.here.cwd, {"GIT_OBJECT_DIRECTORY": folder}) as git:
            files = _read(git, new_files, ()).files
        yield Objects(Path(folder), repo.git), files


def untracked(checkout: Path) -> list[str]:
    """What git does not ignore, less caches and installed packages. A repository inside ends in a slash."""
    paths = Git(checkout).names("ls-files", "-z", "--others", "--exclude-standard", *LITTER)
    environments = tuple(path.removesuffix("pyvenv.cfg") for path in paths if path.endswith("/pyvenv.cfg"))
    return [path for path in paths if not path.startswith(environments)]


def _read(git: Git, also: Collection[str], unread: Collection[str]) -> CheckoutTrees:
    if git("ls-files", "--unmerged"):
        raise RepositoryError(
            f"{git.cwd} has unresolved conflicts.", "Resolve them first: git status", code="unmerged"
        )
    staged = git("write-tree")
    git("update-index", "--assume-unchanged", "-z", "--stdin", stdin="\0".join(unread))
    git("add", "--update")
    wanted, found = sorted(also), set()
    for start in range(0, len(wanted), _PATHS_AT_ONCE):
        found.update(git.names("ls-files", "-z", "--others", "--", *wanted[start : start + _PATHS_AT_ONCE]))
    git("update-index", "--add", "--replace", "-z", "--stdin", stdin="\0".join(found.intersection(wanted)))
    return CheckoutTrees(staged, git("write-tree"), tuple(sorted(unread)))


@contextmanager
def _on_index_copy(checkout: Path, variables: Mapping[str, str]) -> Iterator[Git]:
    index = Path(Git(checkout)("rev-parse", "--absolute-git-dir"), "index")
    with translated("Reading the checkout"), TemporaryDirectory(prefix="vibe-index-") as folder:
        copy = Path(folder, "index")
        if index.exists():
            shutil.copy2(index, copy)  # git needs its time stamp to find edited files
        git = Git(checkout, ("--literal-pathspecs",), {**variables, "GIT_INDEX_FILE": str(copy)})
        yield git.with_settings("core.splitIndex=false", "core.safecrlf=false")
