"""The lines of code that a change touched, and the trees in which they are probed or broken."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, zip_longest
from typing import NamedTuple

from vibegit.git.lines import hunks
from vibegit.git.objects import Oid
from vibegit.verdict import languages
from vibegit.verdict.comparison import Comparison
from vibegit.verdict.file_kinds import FileKind
from vibegit.verdict.languages import Mutant

_MAX_FILES = 200
_NEARBY_LINES = 10
_SYNTAX_ERROR = b"\n)]} {[(\n"


class FileMutant(NamedTuple):
    path: str
    mutant: Mutant


class _File(NamedTuple):
    source: bytes
    lines: frozenset[int]
    """Added or edited."""
    around_deletions: frozenset[int]


class ChangedCode:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self.paths = [path for path in comparison.paths(FileKind.CODE) if self._differs_as_code(path)]
        self._files: dict[str, _File] = {}
        objects = comparison.objects
        for path in self.paths[:_MAX_FILES]:
            old, new = comparison.changes[path]
            if new and new.is_file:
                self._files[path] = _compared(objects.content(old), objects.content(new))

    @property
    def is_only_deleted(self) -> bool:
        return not self._files

    @property
    def is_only_comments(self) -> bool:
        for path in self.paths:
            old, new = map(self._comparison.objects.content, self._comparison.changes[path])
            sides = ((new, _compared(old, new).lines), (old, _compared(new, old).lines))
            if any(languages.has_code(path, source, lines) for source, lines in sides):
                return False
        return True

    @cached_property
    def mutants(self) -> list[FileMutant]:
        """The most telling first, taken from each file in turn."""
        return self._mutants({path: file.lines for path, file in self._files.items()})

    @cached_property
    def nearby_mutants(self) -> list[FileMutant]:
        """For changed lines that cannot be broken themselves, such as the header of a renamed function."""
        return self._mutants(
            {
                path: {line + step for line in file.lines for step in range(_NEARBY_LINES)}
                for path, file in self._files.items()
            }
        )

    def probed(self, *, armed: bool) -> Oid | None:
        """The tree in which the changed lines of functions end the process. None if there are none."""
        contents = {}
        for path, file in self._files.items():
            lines = file.lines | file.around_deletions
            if probed := languages.with_probes(path, file.source, lines, armed=armed):
                contents[path] = probed
        return self._tree(contents) if contents else None

    def is_in_a_function(self, found: FileMutant) -> bool:
        source = self._files[found.path].source
        return languages.with_probes(found.path, source, [found.mutant.line], armed=True) is not None

    def unloadable(self) -> Oid:
        """The tree in which each changed file has all its text, and a syntax error."""
        contents = {}
        for path, file in self._files.items():
            is_script = file.source.startswith((b"#!", b"<?php"))
            first, newline, rest = file.source.partition(b"\n") if is_script else (b"", b"", file.source)
            contents[path] = first + newline + _SYNTAX_ERROR + rest
        return self._tree(contents)

    def with_mutants(self, mutants: Sequence[FileMutant], *, keep_text: bool = False) -> Oid:
        """`keep_text` adds each original line as a comment, so that a test which only looks for it still passes."""
        contents = {}
        for path in {found.path for found in mutants}:
            own = [found.mutant for found in mutants if found.path == path]
            original = self._files[path].source.split(b"\n")
            contents[path] = own[0].source if len(own) == 1 else _combined(original, own)
            if keep_text:
                texts = (original[line - 1] for line in sorted({mutant.line for mutant in own}))
                contents[path] = languages.with_comments(path, contents[path], texts)
        return self._tree(contents)

    def _tree(self, contents: dict[str, bytes]) -> Oid:
        return self._comparison.edited(self._comparison.code, contents)

    def _mutants(self, lines: Mapping[str, Iterable[int]]) -> list[FileMutant]:
        by_file = [
            [FileMutant(path, mutant) for mutant in languages.mutants(path, file.source, set(lines[path]))]
            for path, file in self._files.items()
        ]
        return list(filter(None, chain.from_iterable(zip_longest(*by_file))))

    def _differs_as_code(self, path: str) -> bool:
        """Not so if only its mode or its inline tests changed."""
        old, new = map(self._comparison.objects.content, self._comparison.changes[path])
        return languages.with_inline_tests_of(path, new, old) != old


def _combined(original: list[bytes], mutants: Iterable[Mutant]) -> bytes:
    """With one of the mutants on every line that has one to itself."""
    lines = list(original)
    for mutant in mutants:
        mutated, at = mutant.source.split(b"\n"), mutant.line - 1
        is_one_line = mutated[:at] == original[:at] and mutated[at + 1 :] == original[at + 1 :]
        if is_one_line and lines[at] == original[at]:
            lines[at] = mutated[at]
    return b"\n".join(lines)


def _compared(old: bytes, new: bytes) -> _File:
    lines: set[int] = set()
    around_deletions: set[int] = set()
    for _, added in hunks(old, new):
        lines.update(added)
        if not added:
            around_deletions.update((added.start - 1, added.start))
    return _File(new, frozenset(lines), frozenset(around_deletions - {0}))
