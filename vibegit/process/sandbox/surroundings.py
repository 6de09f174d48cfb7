"""What a worktree takes over from the checkout's place: sibling folders, version files and mise's trust.

The record lies beside the worktree, where no command can write.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from vibegit.models import Frozen
from vibegit.process.sandbox import folders
from vibegit.process.sandbox.mounts import Mount, MountKind, hidden, link, readable, real

MISE_TRUST = "MISE_TRUSTED_CONFIG_PATHS"
_POOL_FILES = ("lock", "returned.json")


class Sibling(Frozen):
    place: str
    """From the worktree, so it starts with `..`."""
    folder: Path
    hidden: tuple[Path, ...] = ()
    build_folders: tuple[Path, ...] = ()
    """Where a Python build writes beside the sources."""
    programs: tuple[Path, ...] = ()
    """Those that npm makes executable whenever it links the package."""


class Surroundings(Frozen):
    siblings: tuple[Sibling, ...] = ()
    files: tuple[tuple[str, str], ...] = ()
    """Names and texts of version files, for the folder above the worktree."""
    variables: tuple[tuple[str, str], ...] = ()
    mise_trusted: tuple[str, ...] = ()
    """The paths of the configs that are trusted."""
    mise_folders: tuple[str, ...] = ()
    """Where the user's settings trust everything. The variable that is set here would replace them."""


def arrange(worktree: Path, wanted: Surroundings) -> None:
    """The files and links are real, so that they also serve on macOS and with no sandbox."""
    present = _recorded(worktree)
    if present == wanted:
        return
    for name in _names(worktree, present):
        folders.delete(worktree.with_name(name))
    for name, text in wanted.files:
        worktree.with_name(name).write_text(text, encoding="utf-8")
    for sibling in sorted(wanted.siblings, key=lambda sibling: sibling.place):
        place = _place(worktree, sibling)
        # One that lies in another is there already, and nothing may be made through that link.
        if _name_in_slot(worktree, sibling) and real(place) == place:
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(sibling.folder)
    _record(worktree).write_text(wanted.model_dump_json(), encoding="utf-8")


def variables(worktree: Path, env: Mapping[str, str]) -> dict[str, str]:
    """The variables to add for a command. As in the checkout, mise's trust goes by a config's path."""
    found = _recorded(worktree)
    added = {name: value for name, value in found.variables if name not in env}
    if trusted := [str(worktree / path) for path in found.mise_trusted]:
        added[MISE_TRUST] = os.pathsep.join([*found.mise_folders, *trusted])
    return added


def mounts(worktree: Path) -> Iterator[Mount]:
    found = _recorded(worktree)
    yield from readable(*(worktree.with_name(name) for name, _ in found.files))
    for sibling in found.siblings:
        if not worktree.is_relative_to(place := _place(worktree, sibling)):
            yield link(place, sibling.folder)
            yield from _shown(sibling)


def _shown(sibling: Sibling) -> Iterator[Mount]:
    yield from readable(sibling.folder)
    yield from hidden(*sibling.hidden)
    if sys.platform != "linux":
        return
    for program in sibling.programs:
        with suppress(OSError):
            yield Mount(MountKind.COPY, program, program.read_bytes(), is_program=True)
    # setuptools cannot install from a folder that takes no new entries. These are thrown away.
    for folder in sibling.build_folders:
        yield Mount(MountKind.EMPTY, folder)
        with suppress(OSError):
            for child in folder.iterdir():
                if child.is_symlink():
                    yield link(child, child.readlink())
                elif child.name != "build" and child.suffix != ".egg-info":
                    yield Mount(MountKind.READ, child)


def _record(worktree: Path) -> Path:
    return worktree.parent / f"{worktree.name}.surroundings.json"


def _recorded(worktree: Path) -> Surroundings:
    return Surroundings.if_readable(_record(worktree)) or Surroundings()


def _place(worktree: Path, sibling: Sibling) -> Path:
    return Path(os.path.normpath(worktree / sibling.place))


def _name_in_slot(worktree: Path, sibling: Sibling) -> str | None:
    """None if its place is further up, or vibe needs that name."""
    name = Path(sibling.place).parts[1]
    is_taken = name in _POOL_FILES or name.startswith(".") or f"{name}.".startswith(f"{worktree.name}.")
    return None if is_taken else name


def _names(worktree: Path, found: Surroundings) -> list[str]:
    links = (_name_in_slot(worktree, sibling) for sibling in found.siblings)
    return [*(name for name, _ in found.files), *filter(None, links)]
