"""Parses the text that one Rust test program prints. Stable Rust has no other report."""

import re
from dataclasses import dataclass, field

from vibegit.verdict.runners.base import TestStatus

_START = re.compile(r"^running \d+ tests?$")
_END = re.compile(r"test result: (?:ok|FAILED)\. \d+ passed; ")
_NAME = r"(?:\S{1,500} - .{0,500}?\(line \d+\)|\S{1,1000})"
# With --nocapture a test's own output can come before the name, and between the name and the result.
_TEST = re.compile(
    rf"test ({_NAME})(?: - (?:should panic|compile fail|compile))? \.\.\. (ignored\b|ok\b|FAILED\b)?"
)
_FAILED_LIST = re.compile(r"^failures:\n((?:    .+\n)+)\n\Z", re.M)
_CAPTURED = re.compile(r"^---- (.+) stdout ----\n(?s:(.*?))(?=^---- |^failures:$|^successes:$|\Z)", re.M)
_PANIC = re.compile(
    r"^thread '(.+?)' (?:\(\d+\) )?(?:panicked at|has overflowed its stack).*\n(?:.+\n)*", re.M
)
_STILL_RUNNING = re.compile(r"^test (.+) has been running for over ", re.M)
_WORDS = {"ok": TestStatus.PASSED, "FAILED": TestStatus.FAILED, "ignored": TestStatus.SKIPPED}
_LAST_WORD = re.compile(r"(ok|FAILED)$")


@dataclass
class Results:
    statuses: dict[str, TestStatus] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    doubtful: set[str] = field(default_factory=set)
    """Printed while a test ran a test program of its own, so they may be that program's."""
    has_started: bool = False
    is_cut_short: bool = False


def parse(text: str) -> Results:
    results = Results()
    block: list[str] = []
    depth = 0
    is_in_details = False
    words: dict[str, str | None] = {}
    for line in text.split("\n"):
        if _START.match(line):
            results.has_started = True
            depth += 1
        elif depth and _END.search(line):
            depth -= 1
            if not depth:
                _add_finished(results, words, "".join(block))
                block, words, is_in_details = [], {}, False
        elif depth == 1 and line in ("failures:", "successes:"):
            is_in_details = True
        elif depth and not is_in_details:
            _note_tests(results, words, line, is_nested=depth > 1)
        if depth:
            block.append(f"{line}\n")
    if depth:
        _add_unfinished(results, words, "".join(block))
    return results


def _note_tests(results: Results, words: dict[str, str | None], line: str, *, is_nested: bool) -> None:
    matches = list(_TEST.finditer(line))
    for match in matches:
        if not is_nested:
            results.doubtful.discard(match[1])
        elif match[1] in words:
            continue
        else:
            results.doubtful.add(match[1])
        words[match[1]] = match[2]
    if words and not matches and (ending := _LAST_WORD.search(line)):
        last = next(reversed(words))
        words[last] = words[last] or ending[1]


def _add_finished(results: Results, words: dict[str, str | None], text: str) -> None:
    """The closing list says which tests failed, since nothing else can be mixed into it."""
    listed = _FAILED_LIST.search(text)
    failed = [line.strip() for line in listed[1].splitlines()] if listed else []
    for name, word in words.items():
        results.statuses[name] = TestStatus.SKIPPED if word == "ignored" else TestStatus.PASSED
    messages = {panic[1]: panic[0] for panic in _PANIC.finditer(text)} | dict(_CAPTURED.findall(text))
    for name in failed:
        results.statuses[name] = TestStatus.FAILED
        results.messages[name] = messages.get(name, "").strip()
        results.doubtful.discard(name)


def _add_unfinished(results: Results, words: dict[str, str | None], text: str) -> None:
    """A program on several threads names a test only when it ends, or in a panic or a warning."""
    results.is_cut_short = True
    named = [panic[1] for panic in _PANIC.finditer(text)] + _STILL_RUNNING.findall(text)
    for name in named:
        if name not in words:
            results.doubtful.add(name)  # it may be the name of another thread
    for name, word in (dict.fromkeys(named) | words).items():
        results.statuses[name] = _WORDS.get(word or "", TestStatus.FAILED)
        if results.statuses[name] is TestStatus.FAILED:
            results.messages[name] = f"The test program did not finish.\n{text[-2000:]}".strip()
