"""Asks each ecosystem for its commands and its manifests."""

import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import translate
from functools import cache
from typing import Protocol

from vibegit.config import Commands
from vibegit.detect import autotools, cmake, go, gradle, make, maven, node, python, ruby, rust, scripts
from vibegit.detect.folder import Folder


class _Ecosystem(Protocol):
    MANIFESTS: tuple[str, ...]

    def commands(self, folder: Folder) -> Commands | None:
        """Lines to start at the root of the repository. None if the folder has no project of this kind."""


_ECOSYSTEMS: tuple[_Ecosystem, ...] = (python, node, rust, go, maven, gradle, ruby, cmake)

# Where no ecosystem has checks, the first of these that has. Compiling is better than no check.
_FALLBACKS = (make.commands, autotools.commands, cmake.build_only)

# Where a project of several languages usually keeps its parts. Examples and docs are not among them.
_PARTS = ("api", "app", "backend", "client", "frontend", "server", "ui", "web", "webapp")


def detect(folder: Folder) -> Commands:
    """The commands of the project in that folder, as lines to start at the root."""
    found = [commands for ecosystem in _ECOSYSTEMS for commands in _projects(ecosystem, folder)]
    if not any(commands.checks for commands in found):
        found.append(_fallback(folder))
    return Commands(
        setup=tuple(line for commands in found for line in commands.setup),
        checks=tuple(line for commands in found for line in commands.checks),
        lock=tuple(line for commands in found for line in commands.lock),
    )


def is_manifest(path: str) -> bool:
    """Whether a change to this file can change which dependencies are installed."""
    parts = path.split("/")
    return any(pattern.match("/".join(parts[-length:])) for length, pattern in _manifest_patterns().items())


@cache
def _manifest_patterns() -> dict[int, re.Pattern[str]]:
    """By how many names at the end of a path they match."""
    found = defaultdict(list)
    for ecosystem in _ECOSYSTEMS:
        for pattern in ecosystem.MANIFESTS:
            found[pattern.count("/") + 1].append(translate(pattern))
    return {length: re.compile("|".join(patterns)) for length, patterns in found.items()}


def _projects(ecosystem: _Ecosystem, folder: Folder) -> Iterator[Commands]:
    own = ecosystem.commands(folder)
    if own:
        yield own
    if folder.path != "." or (own and own.checks):
        return  # they cover the folders below
    for part in _PARTS:
        if folder.has(part) and (below := ecosystem.commands(folder.below(part))):
            yield below


def _fallback(folder: Folder) -> Commands:
    found = next(filter(None, (commands(folder) for commands in _FALLBACKS)), Commands())
    if folder.path != "." or python.commands(folder):
        return found
    # Loose Python files are often a C project's scripts, unless the tests are run by Python.
    programs = {call.program for line in found.checks for call in scripts.calls(folder, line)}
    if found.checks and programs.isdisjoint(("pytest", "unittest")):
        return found
    loose = python.without_manifest(folder)
    return loose if loose.checks else found
