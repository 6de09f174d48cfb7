"""Private folders and cleaned copies, for a sandbox that can refuse a path but not put another in its place.

They are built in a scratch folder, and the variables that name the real ones (HOME, TMPDIR) are changed.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from vibegit.process.sandbox.mounts import Mount, MountKind, in_effect, real

# Git stops at a settings file that it may not read.
_DEFAULTS = {"GIT_CONFIG_SYSTEM": "/etc/gitconfig"}
_INCLUDE = re.compile(rb'^([ \t]*path[ \t]*=[ \t]*"?)(/[^"\r\n\0]+)', re.IGNORECASE | re.MULTILINE)


class Substitutes:
    def __init__(self, scratch: Path, mounts: Sequence[Mount]) -> None:
        self._scratch = scratch
        effective = [mount for mount, _ in in_effect(mounts)]
        self._sources = {mount.path: mount.source for mount in effective if mount.source}
        self.mounts = [_unchanged_as_pinned(mount) for mount in effective]
        """What to allow and refuse of the real paths."""
        self.mounts += [Mount(MountKind.WRITE, source) for source in self._sources.values()]
        self._replaced = {
            mount.path for mount in effective if mount.kind in (MountKind.EMPTY, MountKind.COPY)
        }
        for mount in effective:
            self._build(mount)
        if lasting := self._sources.get(real(Path("/tmp"))):
            (scratch / "tmp").symlink_to(lasting)  # the short name leaves room for a socket's
        else:
            (scratch / "tmp").mkdir()

    def redirected(self, env: Mapping[str, str]) -> dict[str, str]:
        inside = dict(env)
        for name, value in {**_DEFAULTS, **env}.items():
            if value.startswith("/") and "\0" not in value and real(Path(value)) in self._replaced:
                inside[name] = str(self._place(real(Path(value))))
        if "HOME" in env and real(Path(env["HOME"])) in self._sources:  # the JVM does not go by HOME
            options = inside.get("JAVA_TOOL_OPTIONS", "")
            inside["JAVA_TOOL_OPTIONS"] = f'-Duser.home="{inside["HOME"]}" {options}'.strip()
        return inside | {"TMPDIR": str(self._scratch / "tmp")}

    def _build(self, mount: Mount) -> None:
        place = self._place(mount.path)
        if real(place) != place or place.exists():
            return  # a link leads there already, and nothing may be written through it
        place.parent.mkdir(parents=True, exist_ok=True)
        if mount.kind is MountKind.EMPTY:
            place.mkdir()
        elif mount.kind is MountKind.COPY:
            place.write_bytes(self._with_includes_moved(mount.data))
        elif mount.kind is MountKind.LINK:
            place.symlink_to(self._moved(Path(os.fsdecode(mount.data))))
        else:
            place.symlink_to(mount.path)

    def _moved(self, path: Path) -> Path:
        if path.is_absolute() and not self._replaced.isdisjoint((path, *path.parents)):
            return self._place(path)
        return path

    def _with_includes_moved(self, data: bytes) -> bytes:
        def move(found: re.Match[bytes]) -> bytes:
            return found[1] + os.fsencode(self._moved(real(Path(os.fsdecode(found[2])))))

        return _INCLUDE.sub(move, data)

    def _place(self, path: Path) -> Path:
        for folder in (path, *path.parents):
            if folder in self._sources:
                return self._sources[folder] / path.relative_to(folder)
        return self._scratch / "root" / path.relative_to("/")


def _unchanged_as_pinned(mount: Mount) -> Mount:
    """A file that had nothing to take out can be read where it is."""
    if mount.kind is not MountKind.COPY or not mount.data:
        return mount
    try:
        is_unchanged = mount.path.stat().st_size == len(mount.data) and mount.path.read_bytes() == mount.data
    except OSError:
        return mount
    return Mount(MountKind.PINNED, mount.path) if is_unchanged else mount
