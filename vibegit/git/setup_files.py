"""What set-up left in a worktree: it is kept between uses, and never committed."""

import os
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from vibegit.config import BUILD_FOLDER
from vibegit.errors import ConfigError
from vibegit.git.command import Git
from vibegit.models import Frozen

_JUNK = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".DS_Store")
LITTER = tuple(f"--exclude={pattern}" for pattern in (*_JUNK, "node_modules/"))
"""What running a project's tests leaves behind, in case the project does not ignore it."""

_FEW_FILES = 100
_MAX_PATHS = 10_000  # each is an argument to git, and macOS allows 1 MB of those
_CACHES = {"__pycache__", ".cache", ".tmp", ".vite", ".vite-temp", BUILD_FOLDER}


class SetupFiles(Frozen):
    stamp: str = ""
    paths: tuple[str, ...] = ()
    guarded: tuple[str, ...] = ()
    """The paths that held files. A folder that set-up left empty is there to be written in."""
    seal: tuple[int, int] = (0, 0)

    @property
    def exclusions(self) -> list[str]:
        return [f"--exclude={as_pattern(path)}" for path in self.paths]

    def without_strays(self, force_added: Iterable[str]) -> list[str]:
        """Leaves out what `git add -f FOLDER` sweeps up: caches, and installed packages by the hundred."""
        paths = [path for path in force_added if not any(f"/{name}" in f"/{path}" for name in _JUNK)]
        own = sorted(self.paths)
        installed = {path for path in paths if "/node_modules/" in f"/{path}" or _holder(path, own)}
        if len(installed) > _FEW_FILES:
            return [path for path in paths if path not in installed]
        return paths

    def is_intact(self, root: Path) -> bool:
        return _seal(root, self.guarded) == self.seal


def as_pattern(path: str) -> str:
    """The line of a `.gitignore` that matches just this path."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)


def survey(git: Git, stamp: str) -> SetupFiles:
    """Records all that is untracked as made by set-up."""
    untracked = ("ls-files", "-z", "--others")
    paths = sorted(git.names(*untracked, "--directory"))
    visible = git.names(*untracked, "--exclude-standard", *LITTER) if paths else []
    sizes = Counter(_holder(path, paths) for path in visible)
    # A folder of a few files that git does not ignore may be meant for sources too.
    shared = {path for path in paths if 0 < sizes[path] <= _FEW_FILES}
    if shared:
        ignored = git.names(*untracked, "--directory", "--ignored", "--exclude-standard", *LITTER)
        inside = [path for path in (*visible, *ignored) if _holder(path, paths) in shared]
        paths = [*(path for path in paths if path not in shared), *inside]
    if len(paths) > _MAX_PATHS:
        raise ConfigError(
            f"Set-up left {len(paths):,} separate untracked files and folders, such as {paths[0]}. "
            f"The limit is {_MAX_PATHS:,}.",
            "Have `commands.setup` write them into one ignored folder, or move that build to `validate`.",
        )
    guarded = tuple(path for path in paths if any(_changes(git.cwd / path)))
    return SetupFiles(stamp=stamp, paths=tuple(paths), guarded=guarded, seal=_seal(git.cwd, guarded))


def _holder(path: str, paths: list[str]) -> str | None:
    """The one of `paths` that is or holds it. They are sorted, and none lies in another."""
    before = bisect_right(paths, path)
    return paths[before - 1] if before and path.startswith(paths[before - 1]) else None


def _seal(root: Path, paths: tuple[str, ...]) -> tuple[int, int]:
    """How many files there are, and when the last one changed."""
    times = [time for path in paths for time in _changes(root / path)]
    return len(times), max(times, default=0)


def _changes(path: Path) -> Iterator[int]:
    """The ctime of each file at or under `path`. No program can set a ctime back."""
    if path.is_symlink() or path.is_file():
        yield path.lstat().st_ctime_ns
    elif path.is_dir() and path.name not in _CACHES:
        for _, folders, files, descriptor in os.fwalk(path):
            folders[:] = set(folders) - _CACHES
            yield from (os.lstat(name, dir_fd=descriptor).st_ctime_ns for name in files)
