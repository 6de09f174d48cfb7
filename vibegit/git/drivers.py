"""Merges a file's contents with the driver that its attributes name: git's own, or one of the user's."""

import os
import re
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from vibegit.git.base_copy import needed_by, scratch_git
from vibegit.git.command import Git
from vibegit.git.lines import MARKER_SIZE, Blobs, Content, merge_lines
from vibegit.git.objects import Entry, Oid
from vibegit.git.renames import parents
from vibegit.git.repository import Repository
from vibegit.process.child import Launch, supervise
from vibegit.process.environment import without_git_variables

_TIMEOUT_SECS = 600


@dataclass
class Drivers:
    """The drivers of `paths`, by the attributes in `tree`. The user's programs run only if it is `trusted`."""

    _repo: Repository
    _tree: Oid
    _paths: Collection[str]
    _cancel_token: threading.Event
    trusted: bool

    @cached_property
    def _attributes(self) -> dict[str, tuple[str, int]]:
        """Each path's driver and marker size. Most merges never need them."""
        return _read_attributes(self._repo, self._tree, self._paths)

    def merge(self, path: str, blobs: Blobs) -> Content:
        driver, marker_size = self._attributes[path]
        ours = self._repo.objects.blob(blobs.ours.oid)
        command = self._repo.config.get(f"merge.{driver}.driver")
        if command is None:
            if driver == "binary":
                return Content(ours, clean=False)
            return merge_lines(self._repo, blobs, union=driver == "union", marker_size=marker_size)
        if self.trusted and command:
            merged = self._run(command, path, blobs, marker_size)
            if merged and (merged.clean or merged.data != ours):
                return merged
        # The driver did nothing. Whoever resolves the conflict still needs to see both sides.
        as_text = merge_lines(self._repo, blobs, union=False, marker_size=marker_size)
        return Content(as_text.data, clean=False)

    def _run(self, command: str, path: str, blobs: Blobs, marker_size: int) -> Content | None:
        """Runs a driver in a copy of the trusted tree. None if it gave no result."""
        objects = self._repo.objects
        with _scratch_index(self._repo, needed_by(command, objects, self._tree)) as git:
            replace(git, give_up=self._cancel_token.is_set)("checkout-index", "--all")
            files = {letter: f".merge_file_{letter}" for letter in "OAB"}
            for name, blob in zip(files.values(), blobs, strict=True):
                (git.cwd / name).unlink(missing_ok=True)
                (git.cwd / name).write_bytes(objects.blob(blob.oid))
            labels = {"S": "'base'", "X": "'ours'", "Y": "'theirs'"}
            values = {"P": _quoted(path), "L": str(marker_size), "%": "%", **labels, **files}
            script = re.sub("%(.)", lambda found: values.get(found[1], found[0]), command)
            environment = {**without_git_variables(os.environ), **git.variables, "VIBE_MERGE_PATH": path}
            code = supervise(
                Launch(["/bin/sh", "-c", script], git.cwd, environment),
                stdin=b"",
                timeout=_TIMEOUT_SECS,
                cancel_token=self._cancel_token,
                stdout=lambda _: None,
                stderr=None,
            )
            result = git.cwd / files["A"]
            if code is None or code > 128 or not result.is_file():
                return None
            return Content(result.read_bytes(), clean=code == 0)


def _read_attributes(repo: Repository, tree: Oid, paths: Collection[str]) -> dict[str, tuple[str, int]]:
    """Git adds info/attributes and the user's global ones. No checkout has a say."""
    names = {".gitattributes", *(f"{folder}/.gitattributes" for path in paths for folder in parents(path))}
    files = {name: entry for name in names if (entry := repo.objects.entry(tree, name)) and entry.is_file}
    with _scratch_index(repo, files) as git:
        stdin = "".join(f"{path}\0" for path in paths)
        fields = git.names(
            "check-attr", "--cached", "-z", "--stdin", "merge", "conflict-marker-size", stdin=stdin
        )
    drivers = {"set": "text", "unset": "binary", "unspecified": repo.config.get("merge.default", "text")}
    attributes = {}
    for path, driver, size in zip(fields[::6], fields[2::6], fields[5::6], strict=True):
        usable = re.fullmatch("[1-9][0-9]{0,2}", size)
        attributes[path] = drivers.get(driver, driver), int(size) if usable else MARKER_SIZE
    return attributes


@contextmanager
def _scratch_index(repo: Repository, files: Mapping[str, Entry]) -> Iterator[Git]:
    with TemporaryDirectory(prefix="vibe-merge-") as scratch:
        git = scratch_git(repo.common_dir, repo.objects, files, Path(scratch))
        yield replace(git, variables={**repo.git.variables, **git.variables, "GIT_LFS_SKIP_SMUDGE": "1"})


def _quoted(path: str) -> str:
    """An agent chose the name. Git's single quotes would not keep it text in a command that says "%P"."""
    return f"'{path}'" if re.fullmatch(r"[\w./@+-]+", path) else '"$VIBE_MERGE_PATH"'
