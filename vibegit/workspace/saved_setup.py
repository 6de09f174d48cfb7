"""A copy of what set-up installed, which other worktrees get in place of an install of their own.

It is taken before any other command has run, and kept where no command can see it.
"""

import mmap
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from vibegit import oslock
from vibegit.errors import Cancelled, RepositoryError
from vibegit.git.objects import Oid
from vibegit.git.pool import Use
from vibegit.git.worktree import Worktree
from vibegit.models import Frozen
from vibegit.process.sandbox import folders, lasting
from vibegit.project.project import Project
from vibegit.store import disk

_KEPT = 3
_RECORD = "saved.json"
_MACH_O = b"\xcf\xfa\xed\xfe"


class _Record(Frozen):
    """Written last, so that a copy that was cut short has none."""

    slot: str
    code: Oid
    paths: tuple[str, ...]
    is_portable: bool


class SavedSetup:
    def __init__(self, project: Project, stamp: str, cancel_token: threading.Event) -> None:
        self._project = project
        self._folder = project.pool.saved_setups / stamp[:20]
        self._cancel_token = cancel_token

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Whoever comes second waits for the first one's install, and then copies it."""
        self._folder.parent.mkdir(exist_ok=True)
        while (lock := oslock.try_lock(_lock_of(self._folder))) is None:
            self._stop_if_cancelled(0.05)
        with lock:
            yield

    def fits(self, worktree: Worktree) -> bool:
        """A tool may record its path in a form that cannot be rewritten. No verdict must depend on that."""
        record = self._record()
        if record is None:
            return False
        return record.slot == worktree.path.parent.name or (record.is_portable and _is_for_agents(worktree))

    def wants(self, worktree: Worktree) -> bool:
        """Whether a new install there should be saved. What it builds inside a submodule could not be."""
        if disk.is_low(self._project.repo) or (worktree.path / ".gitmodules").exists():
            return False
        return not (self._record() and _is_for_agents(worktree))

    def save(self, worktree: Worktree, code: Oid) -> None:
        slot, home = worktree.path.parent.name, lasting.home_folder(worktree.path)
        try:
            self._make_room()
            for path in worktree.installed.paths:
                self._copy(worktree.path / path, self._folder / "files" / path)
            if home.is_dir():
                self._copy(home, self._folder / "home")
            paths, is_portable = worktree.installed.paths, self._is_portable(home)
            record = _Record(slot=slot, code=code, paths=paths, is_portable=is_portable)
            (self._folder / _RECORD).write_text(record.model_dump_json(), encoding="utf-8")
        except (OSError, RecursionError):  # then each worktree runs set-up itself
            with suppress(OSError):
                folders.delete(self._folder)

    def restore(self, worktree: Worktree, code: Oid) -> bool:
        """Into a worktree that it fits, with nothing installed. If it returns False, a part may have been copied."""
        slot, record = worktree.path.parent.name, self._record()
        assert record
        try:
            rename = (record.slot.encode(), slot.encode()) if record.slot != slot else None
            for path in record.paths:
                target = worktree.path / path
                if os.path.lexists(target) or target.parent.resolve() != target.parent:
                    return False  # the change has put a file or a link there
                self._copy(self._folder / "files" / path, target, rename)
            if (self._folder / "home").is_dir():
                self._copy(self._folder / "home", lasting.home_folder(worktree.path), rename)
            # A build tool must see that these are newer than what set-up made of them.
            for path, change in self._project.repo.objects.compare(record.code, code).items():
                if change.new and change.new.is_file:
                    os.utime(worktree.path / path, follow_symlinks=False)
            os.utime(self._folder)
        except (OSError, RepositoryError, RecursionError):
            return False
        return True

    def _record(self) -> _Record | None:
        try:
            return _Record.model_validate_json((self._folder / _RECORD).read_bytes())
        except (OSError, ValidationError):
            return None

    def _is_portable(self, home: Path) -> bool:
        """Poetry, Pipenv and Hatch find a virtualenv outside the project by a hash of the project's path."""
        in_cache = self._project.pool.package_cache.glob("poetry/virtualenvs/*")
        return not any(in_cache) and not any("pyvenv.cfg" in files for _, _, files in os.walk(home))

    def _make_room(self) -> None:
        folders.delete(self._folder)
        newest_first = sorted(self._folder.parent.glob("*/"), key=lambda folder: -folder.stat().st_mtime)
        for folder in newest_first[_KEPT - 1 :]:
            if folder.is_dir() and (lock := oslock.try_lock(_lock_of(folder))):
                with lock:
                    (folder / _RECORD).unlink(missing_ok=True)
                    folders.delete(folder)
        self._folder.mkdir()

    def _copy(self, source: Path, target: Path, rename: tuple[bytes, bytes] | None = None) -> None:
        """`rename` has the old and the new name of the worktree's folder in the pool, which are equally long."""

        def copy(old: str, new: str) -> None:
            if os.path.islink(old):  # noqa: PTH114 (pathlib doubles the time for many small files)
                link = os.readlink(os.fsencode(old))  # noqa: PTH115
                os.symlink(link.replace(*rename) if rename else link, new)  # noqa: PTH211
                return
            if os.path.isdir(old):  # noqa: PTH112
                self._stop_if_cancelled()
                os.mkdir(new)  # noqa: PTH102
                for name in os.listdir(old):  # noqa: PTH208
                    copy(f"{old}/{name}", f"{new}/{name}")
            else:
                shutil.copyfile(old, new)
                if rename:
                    _replace_in(Path(new), *rename)
            shutil.copystat(old, new)

        target.parent.mkdir(parents=True, exist_ok=True)
        copy(str(source), str(target))

    def _stop_if_cancelled(self, seconds: float = 0) -> None:
        if self._cancel_token.wait(seconds):
            raise Cancelled("Cancelled.")


def _is_for_agents(worktree: Worktree) -> bool:
    return worktree.path.parent.name.startswith(Use.WORK)


def _lock_of(folder: Path) -> Path:
    return folder.with_suffix(".lock")


def _replace_in(file: Path, old: bytes, new: bytes) -> None:
    if not file.stat().st_size:
        return
    with file.open("r+b") as opened, mmap.mmap(opened.fileno(), 0) as data:
        place = data.find(old)
        if place >= 0 and data[:4] == _MACH_O:
            raise OSError("macOS would refuse the changed program, whose signature no longer fits")
        while place >= 0:
            data[place : place + len(new)] = new
            place = data.find(old, place + len(new))
