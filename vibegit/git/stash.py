"""Finds the files' contents that only the user's stash holds, so that the sandbox can hide them."""

from pathlib import Path

from vibegit.git.command import Git
from vibegit.git.objects import Oid

_BLOBS = ("rev-list", "--objects", "--filter=object:type=blob", "--missing=allow-any")
_REFS = ("--branches", "--tags", "--remotes")


def stashed_blobs(git: Git) -> dict[Oid, Path]:
    """Each loose one with its file, those nearest to the top of the checkout first. `git` is in the git folder."""
    if not (git.cwd / "logs/refs/stash").exists() and not (git.cwd / "reftable").exists():
        return {}
    stashes = git.attempt("rev-list", "--walk-reflogs", "refs/stash", "--").out
    if not stashes:
        return {}
    lines = git.attempt(*_BLOBS, "--stdin", "--not", *_REFS, stdin=stashes).out.splitlines()
    names = {line[:40]: line[41:] for line in lines if line[41:]}
    files = {oid: git.cwd / "objects" / oid[:2] / oid[2:] for oid in names}
    loose = [oid for oid in names if files[oid].exists()]
    if not loose:
        return {}
    # `--not` looks only at the commits that the stashes were made on, and another may have the same contents.
    committed = set(git.attempt(*_BLOBS, "--unpacked", "--no-object-names", *_REFS).out.split())
    loose.sort(key=lambda oid: names[oid].count("/"))
    return {oid: files[oid] for oid in loose if oid not in committed}
