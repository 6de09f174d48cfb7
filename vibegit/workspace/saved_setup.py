"""A copy of what set-up installed, which other worktrees get in place of an install of their own.

It is taken before any other command has run, and kept where no command can see it.
"""

import hashlib
import mmap
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vibegit import oslock
from vibegit.errors import Cancelled, RepositoryError
from vibegit.git.filters import filters_digest
from vibegit.git.objects import Oid
from vibegit.git.pool import Use
from vibegit.git.worktree import Worktree
from vibegit.models import Frozen
from vibegit.process.locks import wait_for_lock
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
    entries: int
    """How many files, links and folders there are, since deleting a copy can be cut short too."""


class SavedSetup:
    def __init__(self, project: Project, stamp: str, cancel_token: threading.Event) -> None:
        self._project = project
        filters = filters_digest(project.repo.config.items())  # with others, set-up read other files
        key = hashlib.sha256(f"{stamp} {filters}".encode()).hexdigest()
        self._folder = project.pool.saved_setups / key[:20]
        self._cancel_token = cancel_token

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Whoever comes second waits for the first one's install, and then copies it."""
        self._folder.parent.mkdir(exist_ok=True)
        with wait_for_lock(_lock_of(self._folder), self._cancel_token):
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
        if self._installs_into_cache():
            return False
        return not (self._record() and _is_for_agents(worktree))

    def save(self, worktree: Worktree, code: Oid) -> None:
        slot, home = worktree.path.parent.name, lasting.home_folder(worktree.path)
        paths = worktree.installed.paths
        if self._installs_into_cache():
            return
        try:
            self._make_room()
            entries = sum(self._copy(worktree.path / path, self._folder / "files" / path) for path in paths)
            if home.is_dir():
                entries += self._copy(home, self._folder / "home")
            record = _Record(
                slot=slot, code=code, paths=paths, is_portable=_is_portable(home), entries=entries
            )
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
            entries = 0
            for path in record.paths:
                target = worktree.path / path
                if os.path.lexists(target) or target.parent.resolve() != target.parent:
                    return False  # the change has put a file or a link there
                if os.path.lexists(saved := self._folder / "files" / path):
                    entries += self._copy(saved, target, rename)
            if (self._folder / "home").is_dir():
                entries += self._copy(self._folder / "home", lasting.home_folder(worktree.path), rename)
            if entries != record.entries:
                (self._folder / _RECORD).unlink()
                return False
            # A build tool must see that these are newer than what set-up made of them.
            for path, change in self._project.repo.objects.compare(record.code, code).items():
                if change.new and change.new.is_file:
                    os.utime(worktree.path / path, follow_symlinks=False)
            os.utime(self._folder)
        except (OSError, RepositoryError, RecursionError):
            return False
        return True

    def _record(self) -> _Record | None:
        return _Record.if_readable(self._folder / _RECORD)

    def _installs_into_cache(self) -> bool:
        """No copy would hold Poetry's virtualenv, which a set-up with other dependencies changes in place."""
        return any(self._project.pool.package_cache.glob("poetry/virtualenvs/*"))

    def _make_room(self) -> None:
        folders.delete(self._folder)
        newest_first = sorted(self._folder.parent.glob("*/"), key=lambda folder: -folder.stat().st_mtime)
        for folder in newest_first[_KEPT - 1 :]:
            if folder.is_dir() and (lock := oslock.try_lock(_lock_of(folder))):
                with lock:
                    folders.delete(folder)
        self._folder.mkdir()

    def _copy(self, source: Path, target: Path, rename: tuple[bytes, bytes] | None = None) -> int:
        """Returns the number of entries. `rename` has the old and the new slot's name, which are equally long."""

        def copy(old: str, new: str) -> int:
            entries = 1
            if os.path.islink(old):  # noqa: PTH114 (pathlib doubles the time for many small files)
                link = os.readlink(os.fsencode(old))  # noqa: PTH115
                os.symlink(link.replace(*rename) if rename else link, new)  # noqa: PTH211
                return entries
            if os.path.isdir(old):  # noqa: PTH112
                if self._cancel_token.is_set():
                    raise Cancelled("Cancelled.")
                os.mkdir(new)  # noqa: PTH102
                for name in os.listdir(old):  # noqa: PTH208
                    entries += copy(f"{old}/{name}", f"{new}/{name}")
            else:
                shutil.copyfile(old, new)
                if rename:
                    _replace_in(Path(new), *rename)
            shutil.copystat(old, new)
            return entries

        target.parent.mkdir(parents=True, exist_ok=True)
        return copy(str(source), str(target))


def _is_portable(home: Path) -> bool:
    """Pipenv and Hatch find a virtualenv in the home folder by a hash of the project's path."""
    return not any("pyvenv.cfg" in files for _, _, files in os.walk(home))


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
