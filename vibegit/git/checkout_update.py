"""Changes a checkout's files and index from one commit to another, in a way that can be undone."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from vibegit.errors import RepositoryError
from vibegit.git.command import Git


class Overlap(RepositoryError):
    def __init__(self, checkout: Path, paths: Sequence[str]) -> None:
        super().__init__(
            f"Uncommitted work in {checkout} would be overwritten: {', '.join(paths)}.",
            "Commit, stash or move it first.",
        )


def refuse_under_rebase(common_dir: Path, ref: str) -> None:
    """A branch that is being rebased counts as checked out nowhere, yet the rebase would undo a move of it."""
    for pattern in ("rebase-*/head-name", "worktrees/*/rebase-*/head-name"):
        if any(path.read_bytes().strip() == os.fsencode(ref) for path in common_dir.glob(pattern)):
            raise RepositoryError(f"{ref} is being rebased.", "Finish or abort the rebase first.")


def untracked_in_the_way(checkout: Path, old_files: Sequence[str], new_files: Sequence[str]) -> list[str]:
    """What git would overwrite to make `new_files`. Git itself does not spare files that it ignores.

    They are compared by inode, since a file system may ignore letter case.
    """
    tracked = {(checkout / path).lstat().st_ino for path in old_files if _is_file_or_link(checkout, path)}
    obstacles = {obstacle for path in new_files for obstacle in _obstacles(checkout, path)}
    return sorted(path for path in obstacles if (checkout / path).lstat().st_ino not in tracked)


class CheckoutUpdate:
    """The caller must hold the index lock. `old_files` and `new_files` are each commit's changed files."""

    def __init__(self, git: Git, git_dir: Path, old_files: Sequence[str], new_files: Sequence[str]) -> None:
        self._root = git.cwd
        self._index = git_dir / "index"
        self._scratch = git_dir / "vibe-update"
        self._git = replace(git, variables={"GIT_INDEX_FILE": str(self._scratch / "new-index")})
        self._old_files = old_files
        self._new_files = new_files
        self._saved: list[str] = []
        self._has_written = False

    def apply(self, old: str, new: str) -> None:
        """If this raises, call `undo`."""
        self.discard_backup()
        self._scratch.mkdir()
        for name in ("old-index", "new-index"):
            shutil.copy2(self._index, self._scratch / name)  # git needs its time stamp to find edited files
        self._git.attempt("update-index", "-q", "--refresh")
        if obstacles := untracked_in_the_way(self._root, self._old_files, self._new_files):
            raise Overlap(self._root, obstacles)
        read_tree = ("read-tree", "-m", "-u", "--no-recurse-submodules")
        self._git(*read_tree, "--dry-run", old, new)
        self._saved = [path for path in self._old_files if _is_file_or_link(self._root, path)]
        for number, path in enumerate(self._saved):
            shutil.copy2(self._root / path, self._scratch / str(number), follow_symlinks=False)
        self._has_written = True
        self._git(*read_tree, old, new)
        (self._scratch / "new-index").replace(self._index)

    def undo(self) -> None:
        """The new files go first, so that this works on a full disk."""
        if not self._has_written:
            return
        for path in self._new_files:
            if _is_file_or_link(self._root, path):
                (self._root / path).unlink()
        for folder in sorted(_folders_above(self._new_files), reverse=True):
            with suppress(OSError):  # it holds other files
                (self._root / folder).rmdir()
        for number, path in enumerate(self._saved):
            (self._root / path).parent.mkdir(parents=True, exist_ok=True)
            if (self._root / path).is_symlink():
                (self._root / path).unlink()
            shutil.move(self._scratch / str(number), self._root / path)
        (self._scratch / "old-index").replace(self._index)
        self._has_written = False

    def discard_backup(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)


def _folders_above(paths: Sequence[str]) -> set[PurePosixPath]:
    return {folder for path in paths for folder in PurePosixPath(path).parents[:-1]}


def _first_non_folder(root: Path, path: str) -> str | None:
    """The file or link that is at `path`, or in place of a folder above it."""
    for step in (*reversed(PurePosixPath(path).parents[:-1]), PurePosixPath(path)):
        if (root / step).is_symlink() or (root / step).is_file():
            return str(step)
    return None


def _is_file_or_link(root: Path, path: str) -> bool:
    return _first_non_folder(root, path) == path


def _obstacles(root: Path, path: str) -> Iterator[str]:
    if found := _first_non_folder(root, path):
        yield found
        return
    for folder, subfolders, files in os.walk(root / path):
        links = [name for name in subfolders if Path(folder, name).is_symlink()]
        for name in (*files, *links):
            yield Path(folder, name).relative_to(root).as_posix()
