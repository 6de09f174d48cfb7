"""A description of the file system that a command sees, which each back end translates."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from pathlib import Path

_MAX_LINKS = 40


class MountKind(IntEnum):
    """Of two mounts on one path, the later kind here wins."""

    READ = auto()  # the real path, read-only; needed only below something hidden
    LINK = auto()  # a symbolic link with the target `data`
    EMPTY = auto()  # an empty folder of the command's own
    COPY = auto()  # a file of the command's own that holds `data`
    WRITE = auto()
    PINNED = auto()  # the real path, read-only even inside a writable folder


@dataclass(frozen=True)
class Mount:
    kind: MountKind
    path: Path
    data: bytes = b""
    source: Path | None = None
    """For EMPTY: the folder on disk that holds its contents, so that they outlast the command."""
    is_program: bool = False
    """For COPY: it is executable, and its mode can be set."""


def at(kind: MountKind, path: Path, data: bytes = b"") -> Iterator[Mount]:
    """A mount on the real place of `path`, with each symbolic link that leads there."""
    place = real(path)
    if place != path:
        yield from _links(path.absolute(), _MAX_LINKS)
    yield Mount(kind, place, data)


def readable(*paths: Path) -> Iterator[Mount]:
    for path in paths:
        if os.access(path, os.F_OK):
            yield from at(MountKind.READ, path)


def hidden(*paths: Path) -> Iterator[Mount]:
    for path in paths:
        if os.access(path, os.F_OK) and real(path) != Path("/"):
            yield from at(MountKind.EMPTY if path.is_dir() else MountKind.COPY, path)


def with_readable(mounts: Iterable[Mount], paths: Iterable[Path]) -> list[Mount]:
    """Shows each path even if that very path was hidden or cleaned. What is hidden inside it stays so."""
    shown = list(readable(*paths))
    places = {mount.path for mount in shown if mount.kind is MountKind.READ}
    covering = (MountKind.EMPTY, MountKind.COPY)
    return [*(mount for mount in mounts if mount.kind not in covering or mount.path not in places), *shown]


def private(path: Path, source: Path | None) -> Iterator[Mount]:
    """A folder of the command's own, which is held in memory if it has no `source`."""
    for mount in at(MountKind.EMPTY, path):
        yield replace(mount, source=source and real(source)) if mount.kind is MountKind.EMPTY else mount


def link(path: Path, target: Path) -> Mount:
    return Mount(MountKind.LINK, path, os.fsencode(target))


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links


def in_effect(mounts: Iterable[Mount]) -> Iterator[tuple[Mount, MountKind]]:
    """The mounts that change anything, each with the kind that is around it.

    Folders come before what they hold, so the most specific mount decides.
    """
    ranked = sorted(mounts, key=lambda mount: (mount.kind, mount.source is not None))
    by_path = {mount.path: mount for mount in ranked}
    applied = {Path("/"): MountKind.READ}
    for path in sorted(by_path.keys() - applied.keys(), key=lambda path: (len(path.parts), path)):
        mount = by_path[path]
        around = next(applied[parent] for parent in path.parents if parent in applied)
        is_visible_already = mount.kind in (MountKind.READ, MountKind.LINK) and around is not MountKind.EMPTY
        if around is not MountKind.LINK and not is_visible_already:
            applied[path] = mount.kind
            yield mount, around


def _links(path: Path, budget: int) -> Iterator[Mount]:
    for step in (*reversed(path.parents), path):
        if budget and os.path.islink(step):  # noqa: PTH114 (Path.is_symlink raises where it may not look)
            target = step.readlink()
            yield link(real(step.parent) / step.name, target)
            yield from _links(step.parent / target / path.relative_to(step), budget - 1)
            return
