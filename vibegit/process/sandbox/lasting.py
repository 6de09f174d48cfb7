"""The folders beside a worktree that outlast a command: the home that set-up filled, and an agent's /tmp.

Only set-up writes the home itself. Any other command gets a copy, since Maven and Gradle cannot work in a
read-only one. The copy is kept, and what a command changed in it is put back when that command ends.
"""

import json
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vibegit.errors import ConfigError
from vibegit.process.sandbox import folders

# For each file of the copy, its inode and its ctime, which no program can set back.
_Stamps = dict[str, list[int]]


def home_folder(worktree: Path) -> Path:
    """What set-up put in the home folder. To give another worktree the same, copy this alone."""
    return worktree.with_name(f"{worktree.name}.home")


def tmp_folder(worktree: Path) -> Path:
    return worktree.with_name(f"{worktree.name}.tmp")


def forget_home(worktree: Path) -> None:
    with _explained(worktree):
        for path in (_stamps_file(worktree), _home_in_use(worktree), home_folder(worktree)):
            folders.delete(path)


@contextmanager
def shared_tmp(worktree: Path) -> Iterator[None]:
    """Until it ends, the worktree's commands have one /tmp."""
    folder = tmp_folder(worktree)
    with _explained(worktree):
        folders.delete(folder)
        folder.mkdir(mode=0o700)
    try:
        yield
    finally:
        with suppress(OSError):  # the next call tries again
            folders.delete(folder)


@contextmanager
def home_for_setup(worktree: Path) -> Iterator[Path]:
    """It is moved to the copy's place, because on macOS commands see that path and may write it down."""
    home, in_use = home_folder(worktree), _home_in_use(worktree)
    with _explained(worktree):
        folders.delete(_stamps_file(worktree))
        folders.delete(in_use)
        home.mkdir(mode=0o700, exist_ok=True)
        home.rename(in_use)
    try:
        yield in_use
    finally:
        with _explained(worktree):
            in_use.rename(home)


@contextmanager
def home_for_command(worktree: Path) -> Iterator[Path | None]:
    """None if set-up left nothing there."""
    if not _has_entries(home_folder(worktree)):
        yield None
        return
    file = _stamps_file(worktree)
    with _explained(worktree):
        stamps = _read_stamps(file) if _home_in_use(worktree).is_dir() else None
        file.unlink(missing_ok=True)  # it exists only while the copy is as set-up left it
        if stamps is None:
            stamps = _restore(worktree, {})
    try:
        yield _home_in_use(worktree)
    finally:
        with suppress(OSError):  # without the stamps, the next command gets a new copy
            file.write_text(json.dumps(_restore(worktree, stamps)), encoding="utf-8")


def _home_in_use(worktree: Path) -> Path:
    return worktree.with_name(f"{worktree.name}.home-copy")


def _stamps_file(worktree: Path) -> Path:
    return worktree.with_name(f"{worktree.name}.home-copy.json")


def _has_entries(folder: Path) -> bool:
    try:
        with folders.opened(folder) as descriptor:
            return bool(folders.names(descriptor))
    except OSError:
        return False


def _read_stamps(file: Path) -> _Stamps | None:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError):
        return None


def _restore(worktree: Path, known: _Stamps) -> _Stamps:
    folders.ensure_folder(_home_in_use(worktree))
    with folders.opened(home_folder(worktree)) as source, folders.opened(_home_in_use(worktree)) as copy:
        return dict(_restore_folder(source, copy, "", known))


def _restore_folder(source: int, copy: int, prefix: str, known: _Stamps) -> Iterator[tuple[str, list[int]]]:
    with os.scandir(source) as entries:
        is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
    for name in set(folders.names(copy)) - is_folder.keys():
        folders.delete(name, copy)
    os.fchmod(copy, stat.S_IMODE(os.fstat(source).st_mode))
    for name in is_folder:
        path = prefix + name
        if is_folder[name]:
            folders.ensure_folder(name, copy)
            with folders.opened(name, source) as inner_source, folders.opened(name, copy) as inner_copy:
                yield from _restore_folder(inner_source, inner_copy, f"{path}/", known)
            continue
        stamp = _stamp(name, copy)
        if stamp != known.get(path):
            folders.delete(name, copy)
            _copy(name, source, copy)
            stamp = _stamp(name, copy)
        yield path, stamp


def _stamp(name: str, folder: int) -> list[int]:
    found = folders.status(name, folder)
    return [found.st_ino, found.st_ctime_ns] if found else []


def _copy(name: str, source: int, copy: int) -> None:
    """Sockets, pipes and unreadable files are left out."""
    found = os.lstat(name, dir_fd=source)
    if stat.S_ISLNK(found.st_mode):
        os.symlink(os.readlink(name, dir_fd=source), name, dir_fd=copy)
    elif stat.S_ISREG(found.st_mode) and found.st_mode & stat.S_IRUSR:
        with (
            os.fdopen(folders.open_file(name, source), "rb") as old,
            os.fdopen(folders.create_file(name, copy), "wb") as new,
        ):
            shutil.copyfileobj(old, new, 1024 * 1024)
            new.flush()
            os.fchmod(new.fileno(), found.st_mode & 0o777)
            os.utime(new.fileno(), ns=(found.st_atime_ns, found.st_mtime_ns))


@contextmanager
def _explained(worktree: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(
            f"The home and temporary folders in {worktree.parent} cannot be prepared: {error.strerror}.",
            "Make room on that disk, or run `vibe clean`.",
        ) from error
