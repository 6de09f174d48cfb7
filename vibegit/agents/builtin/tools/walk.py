"""Listing a worktree's files as its ignore files see them."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from vibegit.agents.builtin.tools.paths import ToolError, Worktree

Rules = tuple[tuple[Path, GitIgnoreSpec], ...]

_IGNORE_FILES = (".gitignore", ".ignore")


def walk(files: Worktree, start: Path, check: Callable[[], None]) -> Iterator[Path]:
    """Files under `start`, in a steady order. `start` may itself be ignored: it was asked for by name."""
    rules: Rules = ()
    for folder in reversed((start / "_").parents[1:]):
        rules += _rules_in(files, folder)
    pending = [(start, () if _hidden(start, rules) else rules)]
    while pending:
        folder, rules = pending.pop()
        rules += _rules_in(files, folder)
        inner = []
        for name, is_folder in _entries(files.root / folder):
            check()
            if name.casefold() == ".git" or _ignored(folder / name, is_folder, rules):
                continue
            if is_folder:
                inner.append((folder / name, rules))
            else:
                yield folder / name
        pending += reversed(inner)


def _entries(folder: Path) -> list[tuple[str, bool]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted((entry.name, entry.is_dir(follow_symlinks=False)) for entry in entries)
    return []


def _rules_in(files: Worktree, folder: Path) -> Rules:
    lines: list[str] = []
    for name in _IGNORE_FILES:
        with suppress(OSError, ToolError):
            lines += files.read(folder / name).decode("utf-8-sig", "replace").splitlines()
    return ((folder, GitIgnoreSpec.from_lines(filter(_usable, lines))),) if lines else ()


def _usable(line: str) -> bool:
    """Git skips a pattern that it cannot parse."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _hidden(folder: Path, rules: Rules) -> bool:
    return any(_ignored(path, True, rules) for path in (folder, *folder.parents))


def _ignored(path: Path, is_folder: bool, rules: Rules) -> bool:
    """The deepest file with a matching rule decides."""
    for base, spec in reversed(rules):
        if base in path.parents:
            verdict = spec.check_file(f"{path.relative_to(base)}{'/' if is_folder else ''}").include
            if verdict is not None:
                return verdict
    return False
