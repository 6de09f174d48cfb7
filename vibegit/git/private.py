"""The `.git` that commands find in a worktree: a repository of their own, which borrows the user's objects.

Anything may be written there, so vibe never runs git in it. It is rebuilt for each use.
"""

import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from vibegit.git import git_crypt
from vibegit.git.command import Git
from vibegit.git.objects import Entry, Objects, Oid
from vibegit.process.sandbox import folders
from vibegit.process.secrets import without_url_credentials

# An allow-list, because a credential can have any name. `hooks` and `secrets` are what pre-commit hooks read.
_COPIED = re.compile(
    r"core\.(autocrlf|eol|safecrlf|symlinks|precomposeunicode|whitespace|excludesfile|attributesfile)"
    r"|core\.commentchar|gerrit\.(createchangeid|reviewurl)|trailer\.(.+\.)?(key|where|ifexists|ifmissing)"
    r"|user\.(name|email)|filter\..+|remote\..+\.url|hooks\..+|secrets\.(patterns|allowed|providers)"
)
_CREDENTIAL = re.compile(r"pass(word|phrase|[:=])|token|secret|api[-_]?key|webhook|\s-k\s", re.IGNORECASE)
_QUIET = ("core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false", "commit.gpgSign=false")
_COPIED_FILES = ("shallow", "info/exclude", "info/attributes")
_STAND_IN = "decrypted"
_LIST_BLOBS = ("rev-list", "--objects", "--filter=object:type=blob", "--missing=allow-any")
_ALL_REFS = ("--branches", "--tags", "--remotes")
# Not the base's name, since hooks refuse a commit on main. It has no slash, since builds put it in file names.
_BRANCH = "refs/heads/vibe-worktree"


class GitFolder:
    """The git folder that a worktree's objects and settings come from."""

    def __init__(self, git_dir: Path) -> None:
        self.git_dir = git_dir
        # A submodule's config may name a working tree that is gone.
        self.git = Git(git_dir, ("--git-dir=.", "--work-tree=."))
        self.objects = Objects(git_dir / "objects", self.git)

    @cached_property
    def config(self) -> list[tuple[str, str]]:
        return self.git.user_config()

    @cached_property
    def stashed(self) -> dict[Oid, Path]:
        """The loose blobs that only the stash holds, with their files. The shallowest paths come first."""
        if not (self.git_dir / "logs/refs/stash").exists() and not (self.git_dir / "reftable").exists():
            return {}
        stashes = self.git.attempt("rev-list", "--walk-reflogs", "refs/stash", "--").out
        lines = self.git.attempt(*_LIST_BLOBS, "--stdin", "--not", *_ALL_REFS, stdin=stashes).out.splitlines()
        blobs = [line[:40] for line in sorted(lines, key=lambda line: line.count("/")) if line[41:]]
        files = {oid: self.git_dir / "objects" / oid[:2] / oid[2:] for oid in blobs}
        loose = {oid: file for oid, file in files.items() if file.exists()}
        if loose:  # `--not` looks only at the commits under the stashes, and another may have the same blob
            in_use = self.git.attempt(*_LIST_BLOBS, "--unpacked", "--no-object-names", *_ALL_REFS)
            for oid in in_use.out.split():
                loose.pop(oid, None)
        return loose

    @cached_property
    def packed_refs(self) -> str:
        kinds = ("refs/heads", "refs/tags", "refs/remotes")
        lines = self.git("for-each-ref", "--format=%(objectname) %(refname)", *kinds)
        return f"{lines}\n" if lines else ""


class PrivateRepository:
    def __init__(self, worktree: Path, folder: Path, source: GitFolder, settings: Iterable[str]) -> None:
        self._entry = worktree / ".git"
        self._folder = folder
        self._source = source
        self._settings = tuple(settings)
        self._index_given: int | None = None

    def create(self, head: Oid, index: Path) -> None:
        self.delete()
        for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "info", "hooks"):
            (self._folder / name).mkdir(parents=True)
        if self._entry != self._folder:
            self._entry.write_bytes(b"gitdir: " + os.fsencode(self._folder) + b"\n")
        self._write("objects/info/alternates", f"{self._source.git_dir / 'objects'}\n")
        self._write("config", self._config)
        self._write("packed-refs", self._source.packed_refs)
        self.move_head(head)
        for name in _COPIED_FILES:
            with suppress(FileNotFoundError):
                shutil.copyfile(self._source.git_dir / name, self._folder / name)
        shutil.copy2(index, self._folder / "index")  # its time stamp tells git which files to read again
        self._index_given = hash(index.read_bytes())

    def delete(self) -> None:
        folders.delete(self._entry)
        folders.delete(self._folder)

    def move_head(self, commit: Oid) -> None:
        if self._entry == self._folder:  # a submodule, which is detached in a checkout too
            self._write("HEAD", f"{commit}\n")
        else:
            self._write(_BRANCH, f"{commit}\n")
            self._write("HEAD", f"ref: {_BRANCH}\n")

    def ignore(self, patterns: Sequence[str]) -> None:
        """So that `git add -A` leaves them out, and `git add -f` says that one is meant."""
        if patterns:
            with (self._folder / "info/exclude").open("ab") as file:
                file.write(os.fsencode("".join(f"\n{pattern}" for pattern in patterns) + "\n"))

    def stand_in_for_git_crypt(self, contents: Iterable[tuple[bytes, bytes]]) -> None:
        git_crypt.write_stand_in(self._folder / _STAND_IN, contents)

    def copy_hooks(self) -> None:
        """Copies in the user's hooks, for a hook that looks for its helpers in the git folder."""
        with suppress(OSError):  # there may be none, and the hook says so if it misses one
            hooks = self._source.git_dir / "hooks"
            shutil.copytree(hooks, self._folder / "hooks", symlinks=True, dirs_exist_ok=True)

    def staged_paths(self) -> set[str] | None:
        """The paths in its index. None if that is unchanged or unreadable, or the repository was replaced."""
        index = self._folder / "index"
        was_replaced = not (self._folder / "objects/info/alternates").exists()
        if was_replaced or index.is_symlink() or not index.is_file():
            return None
        if hash(index.read_bytes()) == self._index_given:
            return None
        listed = self._git_on_index.attempt("ls-files", "-z")
        return set(listed.out.split("\0")[:-1]) if listed.ok else None

    @property
    def has_stash(self) -> bool:
        return (self._folder / "logs/refs/stash").exists()

    def add(self, files: Mapping[str, Entry]) -> None:
        """As `git add -f` would. Only before any command has run in the worktree."""
        if files:
            lines = (f"{entry.mode:o} {entry.oid}\t{path}\0" for path, entry in files.items())
            self._git_on_index("update-index", "--add", "-z", "--index-info", stdin="".join(lines))

    @property
    def _git_on_index(self) -> Git:
        index = {"GIT_INDEX_FILE": str(self._folder / "index")}
        return Git(self._source.git_dir, self._source.git.options, index).with_settings(*self._settings)

    @cached_property
    def _config(self) -> str:
        entries = [("core.repositoryFormatVersion", "0")]
        for key, value in self._source.config:
            if key == "core.hookspath":  # or one that is set for all of the user's repositories would apply
                entries.append((key, str(self._folder / "hooks")))
            elif _COPIED.fullmatch(key) and not _holds_credential(key, value):
                entries.append((key, without_url_credentials(value)))
                if key.startswith("remote."):
                    entries.append((f"{key.removesuffix('url')}pushurl", os.devnull))
        entries += git_crypt.stand_in_settings(
            git_crypt.filter_names(self._source.config), self._folder / _STAND_IN
        )
        for setting in (*_QUIET, *self._settings):
            key, _, value = setting.partition("=")
            entries.append((key, value))
        return "".join(_config_entry(key, value) for key, value in entries)

    def _write(self, name: str, text: str) -> None:
        (self._folder / name).write_bytes(os.fsencode(text))


def _holds_credential(key: str, value: str) -> bool:
    return key.startswith(("filter.", "hooks.")) and bool(_CREDENTIAL.search(f"{key} {value}"))


def _config_entry(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    header = f"{section} {_quoted(subsection)}" if subsection else section
    return f"[{header}]\n\t{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
