"""Finds a repository for each submodule of a commit: the user's own clone of it, or else one that vibe fetches."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from vibegit import oslock
from vibegit.git.objects import Oid
from vibegit.git.private import GitFolder

FETCHED = "vibe/submodules"
"""Where vibe keeps its own clones, in the git folder of the superproject."""


class Submodule(NamedTuple):
    path: str
    commit: Oid
    source: GitFolder


def submodules_of(parent: GitFolder, commit: Oid) -> Iterator[Submodule]:
    listing = parent.objects.entry(commit, ".gitmodules")
    if listing is None or not listing.is_file:
        return
    lines = parent.git.attempt("config", "-z", "--list", "--blob", listing.oid).out.split("\0")[:-1]
    declared = {key: value for key, _, value in (line.partition("\n") for line in lines)}
    for key, path in declared.items():
        name = re.fullmatch(r"submodule\.(.+)\.path", key)
        if not name or not path or os.path.normpath(path) != path:
            continue
        entry = parent.objects.entry(commit, path)
        if entry is None or not entry.is_submodule:
            continue
        source = GitFolder(parent.git_dir / "modules" / name[1]) if _is_cloned(parent, name[1]) else None
        if source is None or not _holds(source, entry.oid):
            setting = f"submodule.{name[1]}.url"
            url = dict(parent.config).get(setting) or _absolute(declared.get(setting, ""), parent)
            source = _fetch(parent, url, entry.oid)
        yield Submodule(path, entry.oid, source)


def _is_cloned(parent: GitFolder, name: str) -> bool:
    if name.startswith("/") or ".." in Path(name).parts:
        return False
    return (parent.git_dir / "modules" / name / "objects").is_dir()


def _holds(source: GitFolder, commit: Oid) -> bool:
    return source.git.attempt("cat-file", "-e", commit).ok


def _absolute(url: str, parent: GitFolder) -> str:
    """As git has it, `../x` is relative to the superproject's remote, or with none to its own folder."""
    if not url.startswith(("./", "../")):
        return url
    base = dict(parent.config).get("remote.origin.url", str(parent.git_dir.parent)).rstrip("/") + "/"
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        if step == "..":
            base = re.sub(r"[^/:]+/$", "", base)
    return base + url


def _fetch(parent: GitFolder, url: str, commit: Oid) -> GitFolder:
    folder = parent.git_dir / FETCHED / hashlib.sha256(os.fsencode(url)).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with oslock.wait_for(folder / "lock"):
        if not (folder / "ready").exists():
            replace(parent.git, cwd=folder, options=())("init", "--quiet", "--bare", "--template=")
            GitFolder(folder).git("config", "--", "remote.origin.url", url)
            (folder / "ready").touch()
        source = GitFolder(folder)
        # The address comes from a file, so git allows only the protocols that it allows for submodules.
        git = replace(source.git, variables={"GIT_PROTOCOL_FROM_USER": "0"})
        fetch = ("fetch", "--quiet", "--no-recurse-submodules", "origin")
        if not _holds(source, commit):
            git(*fetch, "+refs/heads/*:refs/remotes/origin/*")
        if not _holds(source, commit):
            git(*fetch, commit)
    return source
