"""Reads a project's instructions for agents: the root's, and those of the folders that an agent works in."""

import os
import posixpath
import re
import stat
from collections.abc import Iterable, Iterator

from vibegit.agents.prompts import Guide
from vibegit.git.objects import Objects, Oid
from vibegit.project.project import Project
from vibegit.text import clip, names, one_line

INCLUDE = re.compile(r"(?<![\w`])@([\w./+-]*\w)")
"""How one guide takes in another file."""

_FILES = ("agents.md", "claude.md")
_ROOT_CAP = 24_000
_NESTED_CAP = 24_000
_MAX_NESTED = 24
_MAX_FILES_READ = 50


def guide(project: Project, base: Oid, paths: Iterable[str]) -> Guide:
    """From the base, so that a change cannot instruct its own reviewer. `paths` are what the agent works on."""
    objects, root = project.repo.objects, project.tracked_files(base)
    folders = {folder.path: folder for path in paths for folder in root.toward(path)}
    seen: set[str] = set()
    guides = {}
    for folder in (root, *sorted(folders.values(), key=lambda folder: folder.path.count("/"))):
        files = (
            folder.below(name).path for wanted in _FILES for name in folder.names if name.casefold() == wanted
        )
        for file in files:
            if text := "\n\n".join(_texts(objects, base, file, seen)):
                guides[file] = text
                break
    nested = [file for file in guides if "/" in file]
    shown, left_out = nested[:_MAX_NESTED], nested[_MAX_NESTED:]
    of_root = "".join(
        clip(text, _ROOT_CAP, f"the whole is in {file}", head=1)
        for file, text in guides.items()
        if "/" not in file
    )
    parts = []
    for file in shown:
        text = clip(guides[file], _NESTED_CAP // len(shown), "read the file for the rest", head=1)
        parts.append(f"From {one_line(file)}, for the files of that folder, where it comes first:\n{text}")
    if left_out:
        parts.append(f"Read these too, if you work beside them: {names(left_out, _MAX_NESTED)}")
    return Guide(of_root, "\n\n".join(parts))


def _texts(objects: Objects, base: Oid, file: str, seen: set[str]) -> Iterator[str]:
    """The file's text, then that of the files that it takes in. A link is followed inside the repository only."""
    pending, read = [file], 0
    while pending and read < _MAX_FILES_READ:
        path = posixpath.normpath(pending.pop(0))
        if path in seen or "\0" in path or (entry := objects.entry(base, path)) is None:
            continue
        seen.add(path)
        read += 1
        folder = posixpath.dirname(path)
        if stat.S_ISLNK(entry.mode):
            pending.insert(0, posixpath.join(folder, os.fsdecode(objects.blob(entry.oid))))
        elif entry.is_file:
            text = objects.blob(entry.oid).decode("utf-8-sig", errors="replace").strip()
            if text and "\0" not in text:  # an encrypted file has those
                yield text if path == file else f"From {one_line(path)}:\n{text}"
                pending += (posixpath.join(folder, name) for name in INCLUDE.findall(text))
