"""File access that cannot leave the worktree or reach `.git`."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

MAX_FILE_BYTES = 10_000_000

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class ToolError(Exception):
    """The call did nothing. The message tells the model why, and what to do instead."""


class WorktreeFiles:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def locate(self, path: str) -> Path:
        """Where `path` really leads, from the root."""
        try:
            real = Path(os.path.realpath(self.root / path))
        except ValueError as error:
            raise ToolError(f"{path!r} is not a possible path.") from error
        if not real.is_relative_to(self.root):
            raise ToolError(f"{path} leads outside the project. Use a path relative to its root.")
        relative = real.relative_to(self.root)
        if any(part.casefold() == ".git" for part in relative.parts):
            raise ToolError(f"{path} is part of git's own data, which is off limits.")
        return relative

    def read(self, path: Path) -> bytes:
        with self._parent(path) as folder:
            # Without O_NONBLOCK, opening a named pipe would wait for ever.
            handle = os.open(path.name or ".", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            _require_small_file(path, os.fstat(handle))
            with os.fdopen(handle, "rb", closefd=False) as file:
                return file.read(MAX_FILE_BYTES)
        finally:
            os.close(handle)

    def write(self, path: Path, content: bytes) -> None:
        """Replaces the file whole, so that neither a full disk nor a hard link into a cache does harm."""
        draft = f".vibe-{uuid.uuid4().hex}"
        with self._parent(path, create=True) as folder:
            try:
                handle = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
                with os.fdopen(handle, "wb") as file:
                    file.write(content)
                    with suppress(FileNotFoundError):
                        os.fchmod(handle, stat.S_IMODE(os.lstat(path.name, dir_fd=folder).st_mode))
                os.replace(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)

    @contextmanager
    def _parent(self, path: Path, *, create: bool = False) -> Iterator[int]:
        """Follows no link: a command that is running could have planted one since `locate` looked."""
        folder = os.open(self.root, _FOLDER)
        try:
            for name in path.parent.parts:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=folder)
                folder, outer = os.open(name, _FOLDER, dir_fd=folder), folder
                os.close(outer)
            yield folder
        finally:
            os.close(folder)


def _require_small_file(path: Path, status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(f"{path} is a folder.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{path} is not a regular file.")
    if status.st_size > MAX_FILE_BYTES:
        raise ToolError(f"{path} has {status.st_size:,} bytes, too many for the file tools.")
