"""What the project's checks leave in a worktree. It is learnt on the base, and kept out of agents' changes."""

import hashlib
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from vibegit.flow import ignored
from vibegit.git.objects import Objects, Oid
from vibegit.git.repository import Repository
from vibegit.git.setup_files import as_pattern
from vibegit.git.worktree import Worktree
from vibegit.models import Frozen

_FOLDER = "leftovers"
_KEPT = 200
_MAX_PATTERNS = 2_000  # each is an argument to git
_SERIAL = re.compile(r"\d[\d_:.T-]{2,}\d")  # a time or a process's id
_WORD_WITH_DIGIT = re.compile(rb"\b[A-Za-z_]*\d\w*")
_SOURCE = re.compile(
    r"\.(?:pyi?|[cm]?[jt]sx?|vue|svelte|s?css|rs|go|rb|java|kts?|php|lua|[ch](?:c|pp|xx)?|cs|swift|sh|sql)$"
)
_PROSE = re.compile(r"\.(?:mdx?|rst|adoc)$")


class Content(Frozen):
    """A tracked file as it was found on disk."""

    digest: str = ""
    """Empty if it was deleted."""
    shape: str = ""
    """The same for texts that differ only in numbers, such as times and counts. Empty if it is no text."""
    lost_lines: frozenset[int] = frozenset()


class Leftovers(Frozen):
    patterns: tuple[str, ...] = ()
    """For new files, in the syntax of `.gitignore`."""
    rewritten: dict[str, Content] = {}  # noqa: RUF012 (pydantic copies it)


def learn(repo: Repository, worktree: Worktree, code: Oid) -> None:
    """Call it after the checks have run on the tree `code`. Any tree may become a base, by being merged."""
    new, modified = worktree.changed_paths()
    if not new and not modified:
        return
    known = recall(repo, code)
    patterns = {*known.patterns, *_patterns(repo.objects, code, new)}
    rewritten = {path: _content(repo.objects, code, worktree, path) for path in modified}
    record = Leftovers(
        patterns=tuple(sorted(patterns, key=lambda pattern: (len(pattern), pattern))[:_MAX_PATTERNS]),
        rewritten=known.rewritten | rewritten,
    )
    with suppress(OSError, ValueError):  # the disk is full, or a name is not UTF-8
        file = repo.local_folder(_FOLDER) / code
        file.write_text(record.model_dump_json(), encoding="utf-8")
        for old in sorted(file.parent.iterdir(), key=lambda path: path.stat().st_mtime)[:-_KEPT]:
            old.unlink()


def recall(repo: Repository, code: Oid) -> Leftovers:
    return Leftovers.if_readable(repo.common_dir / "vibe" / _FOLDER / code) or Leftovers()


def rewritten_by_checks(
    repo: Repository, base: Oid, worktree: Worktree, start: Oid, end: Oid
) -> Iterator[str]:
    """The tracked files that changed from `start` to `end` only as the checks change them on the tree `base`."""
    objects = repo.objects
    for path, on_base in recall(repo, base).rewritten.items():
        before = objects.entry(start, path)
        is_changed = before == objects.entry(base, path) and before != objects.entry(end, path)
        if is_changed and _is_alike(path, on_base, _content(objects, base, worktree, path)):
            yield path


def asked_for(new_files: Iterable[str], task_text: str) -> list[str]:
    """A task that mentions `.coverage` or a file in `build/` hardly wants it committed."""
    files = (path for path in new_files if not path.endswith("/") and not ignored.is_output(path))
    return [path for path in files if is_named(path, task_text)]


def is_named(path: str, text: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(posixpath.basename(path))}(?![\w-]|\.\w)", text))


def _is_alike(path: str, by_checks: Content, found: Content) -> bool:
    from vibegit.detect.ecosystems import is_manifest

    if found.digest == by_checks.digest:
        return True
    if not (found.digest and by_checks.digest) or _SOURCE.search(path) or is_manifest(path):
        return False
    if not found.shape:
        return not by_checks.shape
    return found.lost_lines <= by_checks.lost_lines and (
        found.shape == by_checks.shape or ignored.is_output(path)
    )


def _content(objects: Objects, code: Oid, worktree: Worktree, path: str) -> Content:
    data = worktree.read(path)
    if data is None:
        return Content()
    digest = hashlib.sha256(data).hexdigest()
    if b"\0" in data:
        return Content(digest=digest)
    lines = set(data.splitlines())
    old_lines = (objects.read(code, path) or b"").splitlines()
    return Content(
        digest=digest,
        shape=hashlib.sha256(_WORD_WITH_DIGIT.sub(b"0", data)).hexdigest(),
        lost_lines=frozenset(number for number, line in enumerate(old_lines) if line not in lines),
    )


def _patterns(objects: Objects, code: Oid, paths: Iterable[str]) -> Iterator[str]:
    """They also cover what the next run would call otherwise, and the output for a new source file."""
    for path in paths:
        if "\n" in path:
            continue
        folder, name = posixpath.split(path)
        suffix = as_pattern(posixpath.splitext(name)[1]).removeprefix("/")
        made = _made_folder(objects, code, path)
        if made and ignored.is_output(made):
            yield _any_serial(made)
        elif _SOURCE.search(name) or _PROSE.search(name):  # an agent's own may well have a similar name
            yield (
                _any_serial(path) if re.search("[A-Za-z]", posixpath.splitext(name)[0]) else as_pattern(path)
            )
        elif made and suffix:
            yield f"{_any_serial(made)}**/*{suffix}"
        elif name.startswith(".coverage."):  # with the host's name and random letters
            yield f"{as_pattern(posixpath.join(folder, '.coverage'))}.*"
        elif suffix and ignored.is_output(f"any{suffix}"):
            yield f"{as_pattern(posixpath.join(folder, ''))}*{suffix}"
        else:
            yield _any_serial(path)


def _made_folder(objects: Objects, code: Oid, path: str) -> str | None:
    """The outermost folder of the path that the tree lacks."""
    folders = reversed(Path(path).parents[:-1])
    return next((f"{folder}/" for folder in folders if objects.entry(code, str(folder)) is None), None)


def _any_serial(path: str) -> str:
    return _SERIAL.sub("[0-9]*", as_pattern(path))
