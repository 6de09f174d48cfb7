"""A copy of the base's files, in which the user's filters and merge drivers start.

They run outside the sandbox, and a relative path in their commands must never lead to a file that an agent wrote.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from vibegit.git.command import Git
from vibegit.git.objects import EMPTY_TREE, Entry, Objects, Oid


def words_in(text: str) -> set[str]:
    return set(re.findall(r"[\w-]+", text))


def needed_by(command: str, objects: Objects, base: Oid) -> dict[str, Entry]:
    """The top-level files, and the top-level folders that the command or a relative search path names."""
    relative = (entry for value in search_paths().values() for entry in value if not entry.startswith("/"))
    words = words_in(" ".join((command, *relative)))
    children = objects.children(base).items()
    return {name: entry for name, entry in children if not entry.is_tree or words_in(name) <= words}


def search_paths() -> dict[str, list[str]]:
    """The entries of PATH, PYTHONPATH and the like."""
    names = (name for name in os.environ if re.fullmatch("(|PYTHON|NODE_|(DY)?LD_LIBRARY_)PATH", name))
    return {name: os.environ[name].split(os.pathsep) for name in names}


def scratch_git(git_dir: Path, objects: Objects, files: Mapping[str, Entry], scratch: Path) -> Git:
    """A git whose index holds only `files`. That and its empty working tree are made in `scratch`."""
    tree = objects.edit(EMPTY_TREE, files)
    folder = scratch / "tree"
    folder.mkdir(parents=True)
    (folder / ".git").symlink_to(git_dir)
    variables = {
        "GIT_DIR": str(git_dir),
        "GIT_WORK_TREE": str(folder),
        "GIT_INDEX_FILE": str(scratch / "index"),
        "GIT_ATTR_SOURCE": tree,  # overrules attr.tree, which may name whatever is checked out
    }
    git = Git(folder, (), variables).with_settings(
        "core.sparseCheckout=false", "core.splitIndex=false", "index.sparse=false"
    )
    if files:
        git("read-tree", "--no-recurse-submodules", tree)
    return git
