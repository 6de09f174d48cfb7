"""The checkout's ignored files that `.worktreeinclude` names, which checks get a copy of."""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from vibegit.errors import ConfigError
from vibegit.git.command import Git, failure
from vibegit.git.repository import Repository
from vibegit.process import file_secrets
from vibegit.process.secrets import Secrets

LIST = ".worktreeinclude"

# For each ignored file or folder. They are copied again for every run of the checks.
_MAX_FILES = 5_000
_MAX_BYTES = 500_000_000
_BUILD_FOLDERS = {"build", "dist", "target", "out", "vendor", ".cache", ".tox", ".nox", ".next", ".gradle"}


class IncludedFiles:
    """Whenever it reads a file that is new or has changed, `secrets` learns its values."""

    def __init__(self, repo: Repository, listing: bytes | None, secrets: Secrets) -> None:
        self.paths: frozenset[str] = frozenset()
        self.warnings: list[str] = []
        self._secrets = secrets
        self._checkout = repo.here.cwd
        self._hashes: dict[tuple[str, int, int], str] = {}
        if listing and repo.checkout and repo.checkout.is_dir():
            search = _Search(repo.here, listing, ignore_case=repo.config.get("core.ignorecase") == "true")
            self.paths = frozenset(search.paths())
            self.warnings = search.warnings
            self.digest()
        elif listing is None and repo.checkout and (repo.checkout / LIST).exists():
            self.warnings = [f"{LIST} has no effect until it is committed on the base."]

    def digest(self) -> str:
        """Changes with any of the files. It is empty if there are none."""
        hashes = [(path, self._hash(path)) for path in sorted(self.paths)]
        return hashlib.sha256(ascii(hashes).encode()).hexdigest() if hashes else ""

    def copy_to(self, root: Path) -> Iterator[str]:
        """Yields each folder and file before making it. What is there stays, and no link is followed."""
        for path in sorted(self.paths):
            target = root / path
            if not self._hash(path) or os.path.lexists(target):
                continue
            folders = [root / folder for folder in reversed(Path(path).parents[:-1])]
            if any(folder.is_symlink() or folder.is_file() for folder in folders):
                continue
            try:
                for folder in folders:
                    if not folder.exists():
                        yield str(folder.relative_to(root))
                        folder.mkdir()
                yield path
                shutil.copy2(self._checkout / path, target, follow_symlinks=False)
            except OSError as error:
                raise failure(f"Copying {path}", str(error)) from error

    def _hash(self, path: str) -> str:
        """Empty if the file is gone."""
        file = self._checkout / path
        try:
            status = file.lstat()
            if not stat.S_ISREG(status.st_mode):
                return ""
            key = (path, status.st_size, status.st_ctime_ns)
            if key not in self._hashes:
                with file.open("rb") as opened:
                    content = hashlib.file_digest(opened, "sha256").hexdigest()
                if status.st_size <= file_secrets.MAX_BYTES:
                    self._secrets.learn_file(path, file.read_bytes())
                self._hashes[key] = f"{content} {status.st_mode}"
        except FileNotFoundError:
            return ""
        except OSError as error:
            raise ConfigError(
                f"{path}, which {LIST} names, cannot be read: {error.strerror}.",
                f"Make it readable, or take it out of {LIST}.",
            ) from None
        return self._hashes[key]


def learn_from_checkout(repo: Repository, secrets: Secrets) -> None:
    """For text that is stored before a task has a base. The checkout's own list only says what is secret."""
    if repo.checkout:
        with suppress(OSError, ConfigError):
            IncludedFiles(repo, (repo.checkout / LIST).read_bytes(), secrets)


class _Search:
    def __init__(self, git: Git, listing: bytes, *, ignore_case: bool) -> None:
        import pathspec

        self.warnings: list[str] = []
        self._git = git
        self._fold = str.casefold if ignore_case else str
        is_wide = listing.startswith((b"\xff\xfe", b"\xfe\xff"))
        text = self._fold(listing.decode("utf-16" if is_wide else "utf-8-sig", errors="replace"))
        lines = []
        for line in text.splitlines():
            with suppress(ValueError, re.error):  # git passes over a pattern that it cannot read
                pathspec.GitIgnoreSpec.from_lines([line])
                lines.append(line)
        self._spec = pathspec.GitIgnoreSpec.from_lines(lines)
        self._names = {name for line in lines if line[:1] not in "#!" for name in line.strip().split("/")}

    def paths(self) -> Iterator[str]:
        ignored = self._git.names(
            "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
        )
        outer = None
        for entry in sorted(ignored):
            if outer is None or not entry.startswith(outer):  # git may list a folder and its files too
                outer = entry if entry.endswith("/") else None
                yield from self._within_limits(entry)

    def _within_limits(self, entry: str) -> list[str]:
        found, size = [], 0
        for path, status in self._matches(entry.removesuffix("/")):
            found.append(path)
            size += status.st_size
            if len(found) > _MAX_FILES or size > _MAX_BYTES:
                self._skip(entry, f"it is over {_MAX_FILES:,} files or {_MAX_BYTES // 10**6} MB")
                return []
        return found

    def _matches(self, path: str) -> Iterator[tuple[str, os.stat_result]]:
        file = self._git.cwd / path
        try:
            status = file.lstat()
            is_folder = stat.S_ISDIR(status.st_mode)
            children = sorted(file.iterdir()) if is_folder and self._may_enter(path) else []
        except OSError:  # such as a database's folder, which a container owns
            return
        for child in children:
            yield from self._matches(f"{path}/{child.name}")
        if is_folder or not self._spec.match_file(self._fold(path)):
            return
        if stat.S_ISREG(status.st_mode):
            yield path, status
        else:
            self._skip(path, "it is a link or a special file")

    def _may_enter(self, path: str) -> bool:
        """A pattern such as `.env` does not mean the files of that name in packages, builds and other clones."""
        folder = self._git.cwd / path
        is_named = self._fold(folder.name) in self._names
        if folder.name == "node_modules" or (folder / "pyvenv.cfg").exists():
            reason = "installed packages come from commands.setup"
        elif folder.name == ".git" or os.path.lexists(folder / ".git"):
            reason = "it is a repository of its own"
        else:
            return (
                is_named or folder.name not in _BUILD_FOLDERS or self._spec.match_file(self._fold(f"{path}/"))
            )
        if is_named:
            self._skip(f"{path}/", reason)
        return False

    def _skip(self, path: str, reason: str) -> None:
        if len(self.warnings) < 5:
            self.warnings.append(f"{LIST} names {path}, but checks get no copy: {reason}.")
