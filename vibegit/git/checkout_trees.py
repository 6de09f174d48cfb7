"""Reads a user's checkout into trees, through their filters. Their index and their files stay as they are."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from vibegit.errors import RepositoryError
from vibegit.git.command import Git
from vibegit.git.objects import Oid, translated
from vibegit.git.setup_files import LITTER

_PATHS_AT_ONCE = 500


class CheckoutTrees(NamedTuple):
    staged: Oid
    files: Oid


def read(checkout: Path, also: Collection[str]) -> CheckoutTrees:
    """`files` has the tracked files, and those among `also` that exist, even if git ignores them."""
    with _on_index_copy(checkout) as git:
        if git("ls-files", "--unmerged"):
            raise RepositoryError(
                f"{checkout} has unresolved conflicts.", "Resolve them first: git status", code="unmerged"
            )
        staged = git("write-tree")
        git("add", "--update")
        wanted, found = sorted(also), set()
        for start in range(0, len(wanted), _PATHS_AT_ONCE):
            found.update(
                git.names("ls-files", "-z", "--others", "--", *wanted[start : start + _PATHS_AT_ONCE])
            )
        git(
            "update-index", "--add", "--replace", "-z", "--stdin", stdin="\0".join(found.intersection(wanted))
        )
        return CheckoutTrees(staged, git("write-tree"))


def untracked(checkout: Path) -> list[str]:
    """What git does not ignore, less caches and installed packages. A repository inside ends in a slash."""
    paths = Git(checkout).names("ls-files", "-z", "--others", "--exclude-standard", *LITTER)
    environments = tuple(path.removesuffix("pyvenv.cfg") for path in paths if path.endswith("/pyvenv.cfg"))
    return [path for path in paths if not path.startswith(environments)]


@contextmanager
def _on_index_copy(checkout: Path) -> Iterator[Git]:
    index = Path(Git(checkout)("rev-parse", "--absolute-git-dir"), "index")
    with translated("Reading the checkout"), TemporaryDirectory(prefix="vibe-index-") as folder:
        copy = Path(folder, "index")
        if index.exists():
            shutil.copy2(index, copy)  # git needs its time stamp to find edited files
        git = Git(checkout, ("--literal-pathspecs",), {"GIT_INDEX_FILE": str(copy)})
        yield git.with_settings("core.splitIndex=false", "core.safecrlf=false")
