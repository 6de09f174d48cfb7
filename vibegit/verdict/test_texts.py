"""Tells test files from the rest, and finds the single tests in one. It goes by convention, and runs nothing."""

import re
from itertools import takewhile

_TEST_PATH = re.compile(
    r"(?i:(^|/)(tests?|__tests__|specs?|testdata|testing|e2e|__snapshots__)/)"
    r"|(^|/)(tests?([_.-][^/]*)?\.\w+|conftest\.py)$"
    r"|([_.-](tests?|spec)|[a-z]Tests?)\.\w+$"
)
_STARTS = (
    r"(?:async +)?def +(test\w*)",
    r"func +((?:Test|Fuzz|Example)\w*)",
    r"""(?:it|test)(?:\.\w+)*[ (]\s*["'`](.+?)["'`]""",
)
_START = re.compile(rf"\s*(?:{'|'.join(_STARTS)})")
_FUNCTION = re.compile(r"\s*(?:\w+ +)*?(?:fn|void|fun) +(\w+)")
_MARKED_AS_TEST = re.compile(r"\s*(?:#\[[\w:]*test\b|@\w*Test\b)")
_ANNOTATION = re.compile(r"\s*(?:@|#\[)")


def is_test_file(path: str) -> bool:
    return bool(_TEST_PATH.search(path))


def may_hold_tests(path: str) -> bool:
    """Rust keeps tests beside the code."""
    return is_test_file(path) or path.endswith(".rs")


def tests_in(source: str) -> dict[str, list[str]]:
    """The text of each test, with its annotations, by name. Tests in different classes may share a name."""
    lines = [line.rstrip()[:1_000] for line in source.splitlines() if line.strip()]
    found: dict[str, list[str]] = {}
    first = number = 0
    while number < len(lines):
        line, number = lines[number], number + 1
        if _ANNOTATION.match(line):
            continue
        marked = any(map(_MARKED_AS_TEST.match, lines[first : number - 1]))
        if start := _START.match(line) or (marked and _FUNCTION.match(line)):
            number += _body_length(lines, number, _depth(line))
            found.setdefault(next(filter(None, start.groups())), []).append("\n".join(lines[first:number]))
        first = number
    return found


def _body_length(lines: list[str], start: int, depth: int) -> int:
    def is_inside(number: int) -> bool:
        return _depth(lines[number]) > depth or lines[number][depth : depth + 1] in (")", "}")

    return sum(1 for _ in takewhile(is_inside, range(start, len(lines))))


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
