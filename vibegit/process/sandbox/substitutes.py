"""Private folders and cleaned copies, for a sandbox that can refuse a path but not put another in its place.

They are built in a scratch folder, and the variables that name the real ones (HOME, TMPDIR) are changed.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from vibegit.process.sandbox.mounts import Kind, Mount, in_effect, real

# Files that a program fails on, or silently loses its settings with, if it may not read them.
_SYSTEM_FILES = {"GIT_CONFIG_SYSTEM": "/etc/gitconfig", "PIP_CONFIG_FILE": "/etc/pip.conf"}


class Substitutes:
    def __init__(self, scratch: Path, mounts: Sequence[Mount]) -> None:
        self._scratch = scratch
        self._replaced: set[Path] = set()
        self.mounts = [_unchanged_as_pinned(mount) for mount, _ in in_effect(mounts)]
        """What to allow and refuse of the real paths."""
        self._copies = [mount.path for mount in self.mounts if mount.kind is Kind.COPY]
        links: set[Path] = set()
        for mount in self.mounts:
            if links.isdisjoint(mount.path.parents) and self._build(mount):
                links.add(mount.path)  # what lies below is reached through it, and is never written from here

    def redirected(self, env: Mapping[str, str]) -> dict[str, str]:
        inside = dict(env)
        for name, value in {**_SYSTEM_FILES, **env}.items():
            if value.startswith("/") and "\0" not in value and real(Path(value)) in self._replaced:
                inside[name] = str(self._place(real(Path(value))))
        (self._scratch / "t").mkdir()
        return inside | {"TMPDIR": str(self._scratch / "t")}

    def _build(self, mount: Mount) -> bool:
        """True if it made a link."""
        place = self._place(mount.path)
        place.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(place):
            return place.is_symlink()  # the same name in another letter case
        if mount.kind is Kind.EMPTY:
            place.mkdir()
        elif mount.kind is Kind.COPY:
            place.write_bytes(self._with_includes_moved(mount.data))
        else:
            place.symlink_to(self._target(mount))
            return True
        self._replaced.add(mount.path)
        return False

    def _target(self, mount: Mount) -> Path:
        if mount.kind is not Kind.LINK:
            return mount.path
        target = Path(os.fsdecode(mount.data))
        return self._place(target) if target.is_absolute() and target in self._copies else target

    def _with_includes_moved(self, data: bytes) -> bytes:
        for path in self._copies:
            data = data.replace(b"= " + os.fsencode(path), b"= " + os.fsencode(self._place(path)))
        return data

    def _place(self, path: Path) -> Path:
        return self._scratch / "root" / path.relative_to("/")


def _unchanged_as_pinned(mount: Mount) -> Mount:
    """A file that had nothing to take out can be read where it is."""
    if mount.kind is not Kind.COPY or not mount.data:
        return mount
    try:
        is_unchanged = mount.path.stat().st_size == len(mount.data) and mount.path.read_bytes() == mount.data
    except OSError:
        return mount
    return Mount(Kind.PINNED, mount.path) if is_unchanged else mount
