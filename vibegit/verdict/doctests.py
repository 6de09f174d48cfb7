"""Swaps the examples that a source file's documentation holds, since a runner may run them as tests."""

from io import BytesIO

from vibegit.git.lines import hunks
from vibegit.verdict.languages import has_code
from vibegit.verdict.runners.base import TestResult

_MAX_HUNKS = 100  # each one has the file parsed twice


def is_doctest(test: TestResult) -> bool:
    """By the ids of pytest's and Cargo's."""
    if test.is_load_error:
        return False
    if test.file.endswith(".py"):
        return not test.name.startswith("test") or "." in test.name
    return test.file.endswith(".rs") and "::doc " in test.id


def with_documentation_of(path: str, source: bytes, other: bytes) -> bytes:
    """`source`, with `other`'s lines wherever the two differ only in comments and docstrings."""
    lines, other_lines = BytesIO(source).readlines(), BytesIO(other).readlines()
    for own, theirs in reversed(hunks(source, other)[:_MAX_HUNKS]):
        if not has_code(path, source, own) and not has_code(path, other, theirs):
            lines[own.start - 1 : own.stop - 1] = other_lines[theirs.start - 1 : theirs.stop - 1]
    return b"".join(lines)
