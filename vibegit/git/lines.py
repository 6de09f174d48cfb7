"""Merges three versions of a text file, in any encoding.

Git lines up the versions with its histogram diff, which libgit2 does not offer. Where lines repeat, another
diff puts a change elsewhere, and so misses a conflict or makes another file. So git's diff says which lines
are the same, each line gets a number, and libgit2 merges the numbers.
"""

import re
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pygit2
from pygit2.enums import FileMode

from vibegit.git.objects import EMPTY_TREE, Entry, Objects
from vibegit.git.repository import Repository

MARKER_SIZE = 7

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_END = "end"


class Blobs(NamedTuple):
    base: Entry
    ours: Entry
    theirs: Entry


class Content(NamedTuple):
    data: bytes
    clean: bool


class _Conflict(NamedTuple):
    ours: list[bytes]
    theirs: list[bytes]


def merge_lines(repo: Repository, blobs: Blobs, *, union: bool, marker_size: int) -> Content:
    """A binary file cannot be merged, and stays ours."""
    contents = [repo.objects.blob(blob.oid) for blob in blobs]
    if any(b"\0" in data[:8000] for data in contents):  # git's test
        return Content(contents[1], clean=False)
    base, ours, theirs = (BytesIO(data).readlines() for data in contents)
    crlf = all(lines and lines[0].endswith(b"\r\n") for lines in (base, ours, theirs))
    newline = b"\r\n" if crlf else b"\n"

    # An old line is known by its place, and a new one by its text: both sides may have added it.
    new_lines: dict[bytes, int] = {}
    numbered = [list(range(len(base)))]
    for lines, added_and_removed in zip((ours, theirs), _diffs(repo, blobs), strict=True):
        added, removed = added_and_removed
        kept = (number for number in range(len(base)) if number not in removed)
        numbers = []
        for place, line in enumerate(lines):
            if place in added:
                numbers.append(new_lines.setdefault(line, len(base) + len(new_lines)))
            else:
                numbers.append(next(kept))
        numbered.append(numbers)

    output: list[bytes] = []
    clean = True
    for part in _parts(_merge_numbers(repo, numbered), [*base, *new_lines]):
        if isinstance(part, bytes):
            output.append(part)
        elif union:
            output += [*_terminated(part.ours, newline), *part.theirs]
        else:
            clean = False
            output += _with_markers(part, marker_size, newline)
    return Content(b"".join(output), clean)


def _diffs(repo: Repository, blobs: Blobs) -> list[tuple[set[int], set[int]]]:
    """For each side, the places of the lines that it added and of the base's lines that it removed."""
    base, ours, theirs = (Entry(blob.oid) for blob in blobs)
    before = repo.objects.edit(EMPTY_TREE, {"0": base, "1": base})
    after = repo.objects.edit(EMPTY_TREE, {"0": ours, "1": theirs})
    # With no context at all, git would cut off the common end first, and line up the rest differently.
    patch = repo.git(
        "diff-tree", "--unified=1", "--histogram", "--no-indent-heuristic", "--text", before, after
    )
    diffs: list[tuple[set[int], set[int]]] = [(set(), set()), (set(), set())]
    added, removed = diffs[0]
    old = new = 0
    in_hunk = False
    for line in patch.split("\n"):
        if line.startswith("diff "):
            added, removed = diffs[int(line[-1])]
            in_hunk = False
        elif hunk := _HUNK.match(line):
            old, new = int(hunk[1]) - 1, int(hunk[3]) - 1
            in_hunk = True
        elif not in_hunk or line.startswith("\\"):
            continue
        elif line.startswith("+"):
            added.add(new)
            new += 1
        elif line.startswith("-"):
            removed.add(old)
            old += 1
        else:
            old, new = old + 1, new + 1
    return diffs


def _merge_numbers(repo: Repository, versions: list[list[int]]) -> list[str]:
    with TemporaryDirectory(prefix="vibe-merge-") as folder:
        handle = Objects(Path(folder), repo.git).handle
        entries = []
        for numbers in versions:
            text = "\n".join([*map(str, numbers), _END, ""])  # pygit2 fails on an empty result
            entries.append(pygit2.IndexEntry("file", handle.create_blob(text.encode()), FileMode.BLOB))
        merged = handle.merge_file_from_index(entries[0], entries[1], entries[2])
    text = merged if isinstance(merged, str) else merged.contents
    return text.splitlines()[:-1]


def _parts(merged: list[str], lines: list[bytes]) -> Iterator[bytes | _Conflict]:
    """Turns libgit2's result back into lines and conflicts."""
    conflict = _Conflict([], [])
    side: list[bytes] | None = None
    for row in merged:
        if row.startswith("<"):
            conflict = _Conflict([], [])
            side = conflict.ours
        elif row.startswith("="):
            side = conflict.theirs
        elif row.startswith(">"):
            side = None
            yield from _narrowed(conflict)
        elif side is None:
            yield lines[int(row)]
        else:
            side.append(lines[int(row)])


def _narrowed(conflict: _Conflict) -> Iterator[bytes | _Conflict]:
    """Lines with the same text at either end are no part of it, though their numbers differ."""
    start = _common_length(conflict.ours, conflict.theirs)
    ours, theirs = conflict.ours[start:], conflict.theirs[start:]
    end = _common_length(ours[::-1], theirs[::-1])
    yield from conflict.ours[:start]
    if ours or theirs:
        yield _Conflict(ours[: len(ours) - end], theirs[: len(theirs) - end])
    yield from ours[len(ours) - end :]


def _common_length(one: list[bytes], other: list[bytes]) -> int:
    length = 0
    while length < min(len(one), len(other)) and one[length] == other[length]:
        length += 1
    return length


def _with_markers(conflict: _Conflict, size: int, newline: bytes) -> list[bytes]:
    return [
        b"<" * size + b" ours" + newline,
        *_terminated(conflict.ours, newline),
        b"=" * size + newline,
        *_terminated(conflict.theirs, newline),
        b">" * size + b" theirs" + newline,
    ]


def _terminated(lines: list[bytes], newline: bytes) -> list[bytes]:
    return [*lines, newline] if lines and not lines[-1].endswith(b"\n") else lines
