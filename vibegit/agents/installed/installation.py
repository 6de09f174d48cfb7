"""The files that a program needs in order to start, which may lie in a folder that the sandbox hides."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from vibegit.process.sandbox import toolchains

_LONGEST_FIRST_LINE = 1024


def files_of(command: Sequence[str]) -> list[Path]:
    """The program, the files that its arguments name, and the interpreters of those that are scripts."""
    words = [shutil.which(command[0]) or "", *command[1:]]
    files = [Path(word) for word in words if word.startswith("/") and os.path.isfile(word)]  # noqa: PTH113
    interpreters = [path for file in files for path in _interpreter(file)]
    mounts = [mount for file in (*files, *interpreters) for mount in toolchains.program(file)]
    for file in (*files[:1], *interpreters):
        if file.parent.name == "bin":  # a virtualenv's python is a link, but its packages lie beside it
            mounts += toolchains.installation(file.parent)
    return list(dict.fromkeys([*files, *interpreters, *(mount.path for mount in mounts if not mount.data)]))


def _interpreter(script: Path) -> Iterator[Path]:
    try:
        with script.open("rb") as file:
            line = os.fsdecode(file.readline(_LONGEST_FIRST_LINE))
    except OSError:
        return
    if line.startswith("#!"):
        yield from (Path(word) for word in line[2:].split() if word.startswith("/") and shutil.which(word))
