"""Splits a patch by file, puts the files in reading order, and packs them into parts of a bounded size."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from vibegit.flow.testfiles import is_test_file
from vibegit.text import printable

_BIG_DATA = 20_000
_MINIFIED_LINE = 500
_LOCK_FILES = {
    "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "deno.lock",
    "poetry.lock", "uv.lock", "pdm.lock", "Pipfile.lock", "pylock.toml", "pixi.lock", "conda-lock.yml",
    "Cargo.lock", "go.sum", "go.work.sum", "Gemfile.lock", "composer.lock", "mix.lock", "pubspec.lock",
    "Podfile.lock", "Package.resolved", "packages.lock.json", "gradle.lockfile", "flake.lock",
}  # fmt: skip
_DATA = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".geojson", ".svg", ".log")
_SETTINGS = re.compile(r"(package|composer|deno|manifest|.*config.*|.*settings.*|\..*)\.json")
_DOCS = (".md", ".rst", ".txt", ".adoc")


@dataclass(frozen=True)
class FileDiff:
    header: str
    """The lines before the first hunk."""
    hunks: str

    @cached_property
    def path(self) -> str:
        names = self.header.partition("\n")[0].removeprefix("diff --git ")
        return self._named("rename to") or _unquoted(names[len(names) // 2 + 1 :]).removeprefix("b/")

    @property
    def old_path(self) -> str:
        return self._named("rename from") or self.path

    @property
    def is_deleted(self) -> bool:
        return "\ndeleted file mode " in self.header

    @property
    def text(self) -> str:
        return printable(self.header) + self.hunks

    @cached_property
    def summed_up_as(self) -> str:
        """Why its lines are not shown, if they are not. Comments, attributes and folders have no say."""
        if re.search(r"(?m) (100755|120000)$", self.header) or not self._kind_of(self.old_path):
            return ""
        return self._kind_of(self.path)

    @property
    def line(self) -> str:
        """The file's entry in a list of changed files."""
        added, removed = (len(re.findall(f"\n[{sign}]", self.hunks)) for sign in "+-")
        facts = [f"+{added} -{removed}"]
        if self.is_deleted:
            facts.append("deleted")
        if self.old_path != self.path:
            facts.append(f"was {shown_name(self.old_path)}")
        if self.summed_up_as:
            facts.append(f"{self.summed_up_as}, only in the patch file")
        return f"{shown_name(self.path)} ({', '.join(facts)})"

    def _named(self, label: str) -> str:
        found = re.search(f"(?m)^{label} (.*)$", self.header)
        return _unquoted(found[1]) if found else ""

    def _kind_of(self, path: str) -> str:
        name = posixpath.basename(path)
        if name in _LOCK_FILES:
            return "lock file"
        if name.endswith((".snap", ".ambr")):
            return "snapshot"
        has_long_lines = len(self.hunks) > _MINIFIED_LINE * self.hunks.count("\n")
        if name.endswith((".min.js", ".min.css", ".js.map", ".css.map")) and has_long_lines:
            return "minified"
        if name.endswith(_DATA) and len(self.hunks) > _BIG_DATA and not _SETTINGS.fullmatch(name):
            return "data"
        return ""


def shown_name(path: str) -> str:
    return printable(path.replace("\n", "\\n"))


def by_file(patch: str) -> list[FileDiff]:
    """Source first, then tests, then docs and data, and last what is only summed up."""
    files = []
    for text in filter(None, re.split(r"(?m)^(?=diff --git )", patch)):
        header, *hunks = re.split(r"(?m)^(?=@@ )", text, maxsplit=1)
        files.append(FileDiff(header, "".join(hunks)))
    return sorted(files, key=_rank)


def packed(files: Iterable[FileDiff], size: int) -> list[str]:
    """Parts of at most `size` characters. Only a file that fits no part is split."""
    return _joined((piece for file in files for piece in _pieces(file, size)), size) or [""]


def _rank(file: FileDiff) -> int:
    if file.summed_up_as:
        return 3
    if file.path.endswith(_DOCS + _DATA):
        return 2
    return 1 if is_test_file(file.path) else 0


def _pieces(file: FileDiff, size: int) -> list[str]:
    """Each piece repeats the file's header."""
    if len(file.text) <= size:
        return [file.text]
    header = printable(file.header)[: size // 2]
    room = size - len(header) - 1
    bodies = _joined(_cut(file.hunks, room), room)
    return [header + body.removesuffix("\n") + "\n" for body in bodies] or [header]


def _cut(hunks: str, room: int) -> Iterator[str]:
    """Whole hunks where they fit, then whole lines, then slices of a line."""
    for hunk in re.split(r"(?m)^(?=@@ )", hunks):
        for unit in [hunk] if len(hunk) <= room else re.split(r"(?<=\n)", hunk):
            yield from (unit[start : start + room] for start in range(0, len(unit), room))


def _joined(pieces: Iterable[str], size: int) -> list[str]:
    groups: list[list[str]] = []
    used = 0
    for piece in pieces:
        if not groups or used + len(piece) > size:
            groups.append([])
            used = 0
        groups[-1].append(piece)
        used += len(piece)
    return ["".join(group) for group in groups]


def _unquoted(name: str) -> str:
    """Git writes a name with a quote, a backslash or a control character as a C string."""
    if not name.startswith('"'):
        return name
    return name[1:-1].encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")
