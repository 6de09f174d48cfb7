"""The folder that holds every repository's worktrees.

Its path has no dot folder, since file servers, globs and linters refuse or skip whatever lies under one.
"""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from vibegit.errors import ConfigError

_NAME = "vibegit-worktrees"
_SHARED = Path("/var/tmp")
_TAG = """Signature: 8a477f597d28d172789f06886806bc55
# vibegit's worktrees. Backups can skip this folder, and `vibe clean` frees it.
"""


def current() -> Path:
    """In the cache folder, or else in the home folder, or else in /var/tmp."""
    cache = _in_cache()
    if not _has_dot_folder(cache):
        return cache
    home = _in_home()
    if not _has_dot_folder(home):
        with suppress(OSError):
            home.mkdir(mode=0o700)
            _tag(home)
        if home.is_dir() and os.access(home, os.W_OK):
            return home
    return next(iter(_in_shared()), None) or _new_in_shared()


def known() -> list[Path]:
    """Also those that an earlier version or another environment may have chosen."""
    return [_in_cache(), _in_home(), *_in_shared()]


def _in_cache() -> Path:
    return Path(os.path.realpath(platformdirs.user_cache_path("vibegit")))


def _in_home() -> Path:
    return Path(os.path.realpath(os.path.expanduser(f"~/{_NAME}")))  # noqa: PTH111 (Path's raises with no home)


def _in_shared() -> list[Path]:
    """Anyone can make a folder or a link of such a name, so only the user's own private folders count."""
    found = []
    for folder in sorted(_SHARED.resolve().glob(f"{_NAME}-*")):
        with suppress(OSError):
            status = folder.lstat()
            if stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o077:
                found.append(folder)
    return found


def _new_in_shared() -> Path:
    try:
        folder = Path(tempfile.mkdtemp(prefix=f"{_NAME}-", dir=_SHARED.resolve()))
        _tag(folder)
    except OSError as error:
        raise ConfigError(
            f"There is no place for worktrees in your cache folder, your home folder or {_SHARED}: {error}.",
            "Set XDG_CACHE_HOME to a folder that you can write, with no name in its path that starts with a dot.",
        ) from None
    return folder


def _has_dot_folder(path: Path) -> bool:
    return any(name.startswith(".") for name in path.parts)


def _tag(folder: Path) -> None:
    (folder / "CACHEDIR.TAG").write_text(_TAG, encoding="utf-8")
