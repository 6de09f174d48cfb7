"""The commands of a project whose Makefile is written by a `configure` script."""

import re

from vibegit.config import BUILD_FOLDER, Commands
from vibegit.detect import make
from vibegit.detect.folder import Folder

_AUTOMAKE_TESTS = re.compile(r"(?m)^(?:TESTS\s*\+?=|check-local\s*:)")


def commands(folder: Folder) -> Commands | None:
    target = _test_target(folder)
    if not target or not folder.has("configure.ac", "configure.in", "configure"):
        return None
    generate = [] if folder.has("configure") else ["autoreconf --install"]
    build = [
        f"make -j{make.PROCESSORS}",
        f"make {target} VERBOSE=1",
    ]  # Automake then prints a failed test's log
    if folder.has("Makefile.am"):
        line = " && ".join([*generate, f"cd {BUILD_FOLDER}", "../configure", *build])
        return Commands(setup=folder.inside(f"mkdir -p {BUILD_FOLDER}"), checks=folder.inside(line))
    if make.has_makefile(folder):
        return None  # configuring would overwrite it
    # Only Automake promises that a build works outside the sources.
    generate = [] if folder.has("configure") else ["autoreconf"]
    return Commands(checks=folder.inside(" && ".join([*generate, "./configure", *build])))


def _test_target(folder: Folder) -> str | None:
    """Automake always has `check`, which passes when there is no test."""
    if folder.has("Makefile.am"):
        places = (folder, *folder.glob("*"), *folder.glob("*/*"))
        return "check" if any(_AUTOMAKE_TESTS.search(place.text("Makefile.am")) for place in places) else None
    found = re.search(r"(?m)^(check|test)\b[\w -]*:", folder.text("Makefile.in"))
    return found[1] if found else None
