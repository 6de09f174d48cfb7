"""Rewrites the changed lines of a source file, to learn what the tests notice."""

from collections.abc import Collection
from typing import NamedTuple

PROBE_EXIT_CODE = 97
PROBE_MARK = "vibe-probe-reached"


class Mutant(NamedTuple):
    line: int
    """From 1."""
    description: str
    """For a person, such as "`>=` became `>`"."""
    source: bytes
    """The whole file."""


def is_source(path: str) -> bool:
    """Whether the file is in a programming language, even one that cannot be parsed here."""
    return False


def mutants(path: str, source: bytes, lines: Collection[int]) -> list[Mutant]:
    """Small faults in those lines, the most telling first."""
    return []


def with_probes(path: str, source: bytes, lines: Collection[int], *, armed: bool) -> bytes | None:
    """The file, made to end the process when it runs one of those lines. None if they hold no code.

    If it is not `armed`, the text changes in the same places, and the behaviour does not.
    """
    return None


def with_inline_tests_of(path: str, source: bytes, tests_from: bytes) -> bytes:
    """`source`, with the tests that a language keeps beside the code replaced by those in `tests_from`."""
    return source
