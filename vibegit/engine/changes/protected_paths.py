"""Decides how much of what an agent left in a worktree may be committed."""

from collections.abc import Iterable
from typing import NamedTuple

from vibegit.engine.changes.left_out import Unkept
from vibegit.engine.changes.secret_scan import refuse_secrets
from vibegit.flow import paths
from vibegit.git.objects import Objects, Oid
from vibegit.process.secrets import Secrets


class Change(NamedTuple):
    code: Oid
    whole: Oid
    """The tree with the changes to protected paths still in it."""
    left_out: tuple[str, ...] = ()
    unkept: tuple[Unkept, ...] = ()


def vet(objects: Objects, start: Oid, end: Oid, protected: Iterable[str], secrets: Secrets) -> Change:
    """Raises AgentError if the change adds a secret."""
    changes = objects.compare(start, end)
    if not changes:
        return Change(start, start)
    is_protected = paths.protected(protected)
    left_out = {
        path: change.old
        for path, change in changes.items()
        if is_protected(path) or any(side and side.is_submodule for side in change)
    }
    refuse_secrets(objects, start, changes, left_out, secrets)
    return Change(objects.edit(end, left_out), end, tuple(left_out))
