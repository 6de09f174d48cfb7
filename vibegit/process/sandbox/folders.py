"""Working, from outside the sandbox, in folders that commands have written.

A command may leave a link anywhere in them, so every step goes by a folder's descriptor and follows none.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def opened(name: str | Path, parent: int | None = None) -> Iterator[int]:
    """The descriptor of a folder that its owner may read and write, whatever mode a command gave it."""
    mode = os.lstat(name, dir_fd=parent).st_mode
    if stat.S_ISDIR(mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(name, stat.S_IMODE(mode) | stat.S_IRWXU, dir_fd=parent)
    descriptor = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def names(folder: int) -> list[str]:
    return os.listdir(folder)


def status(name: str | Path, parent: int | None = None) -> os.stat_result | None:
    try:
        return os.lstat(name, dir_fd=parent)
    except FileNotFoundError:
        return None


def delete(name: str | Path, parent: int | None = None) -> None:
    """Deletes a file, link or folder if it exists."""
    found = status(name, parent)
    if found and stat.S_ISDIR(found.st_mode):
        with opened(name, parent) as folder:
            for child in names(folder):
                delete(child, folder)
        os.rmdir(name, dir_fd=parent)
    elif found:
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=parent)


def ensure_folder(name: str | Path, parent: int | None = None) -> bool:
    """Puts a folder in place of anything else of that name. True if it had to."""
    found = status(name, parent)
    if found and stat.S_ISDIR(found.st_mode):
        return False
    delete(name, parent)
    os.mkdir(name, dir_fd=parent)
    return True


def create_file(name: str, parent: int, mode: int = 0o644) -> int:
    return os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent)


def open_file(name: str, parent: int) -> int:
    return os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
