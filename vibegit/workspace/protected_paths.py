"""Decides how much of what an agent left in a worktree may be committed."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from vibegit.flow import paths
from vibegit.git.objects import Difference, Objects, Oid
from vibegit.process.secrets import Secrets
from vibegit.workspace.left_out import LostFile
from vibegit.workspace.secret_scan import refuse_secrets

_LISTING = ".gitmodules"


class Change(NamedTuple):
    code: Oid
    whole: Oid
    """The tree with the changes to protected paths still in it."""
    left_out: tuple[str, ...] = ()
    lost_files: tuple[LostFile, ...] = ()
    leftovers: tuple[str, ...] = ()
    """The paths that were left out because the project's checks write them."""


def vet(objects: Objects, start: Oid, end: Oid, protected: Iterable[str], secrets: Secrets) -> Change:
    """Raises AgentError if the change adds a secret."""
    changes = objects.compare(start, end)
    if not changes:
        return Change(start, start)
    is_protected = paths.protected(protected)
    submodules = _changed_submodules(objects, start, end, changes)
    left_out = {
        path: change.old
        for path, change in changes.items()
        if is_protected(path) or f"{path}/".startswith(submodules)
    }
    refuse_secrets(objects, start, changes, left_out, secrets)
    return Change(objects.edit(end, left_out), end, tuple(left_out))


def _changed_submodules(
    objects: Objects, start: Oid, end: Oid, changes: Mapping[str, Difference]
) -> tuple[str, ...]:
    """The paths that must be left out so that no submodule is half added, moved or removed. Each ends in `/`."""
    found = {path for path, change in changes.items() if any(side and side.is_submodule for side in change)}
    listed = _listed_submodules(objects, end)
    for path in listed ^ _listed_submodules(objects, start):
        entry = objects.entry(start, path)
        if (path in listed) != bool(entry and entry.is_submodule):
            found |= {_LISTING, path}
    return tuple(f"{path}/" for path in found)


def _listed_submodules(objects: Objects, tree: Oid) -> set[str]:
    listing = os.fsdecode(objects.read(tree, _LISTING) or b"").replace("\0", "")
    return {path.strip().strip('"') for path in re.findall(r"(?mi)^[ \t]*path[ \t]*=(.+)", listing)}
