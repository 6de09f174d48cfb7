"""Pairs each of the base's tests with what it became in the change."""

import math
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import chain

from vibegit.flow.documents.validation import TestChanges
from vibegit.text import printable
from vibegit.verdict.command_runs import CommandRun
from vibegit.verdict.comparison import Comparison, Texts
from vibegit.verdict.file_kinds import FileKind
from vibegit.verdict.languages import is_source
from vibegit.verdict.runners.base import TestResult
from vibegit.verdict.test_texts import TestText

_ALIKE = 0.7
_KEPT = 0.5
_MAX_COMPARISONS = 20_000
_MAX_WORDS = 400


def texts_of(
    comparison: Comparison, old: TestResult, new: TestResult
) -> tuple[TestText | None, TestText | None]:
    """A test's text on the base and in the change. None if it is in no changed file, or cannot be found."""
    before, after = comparison.old_texts, comparison.new_texts
    return _text_of(old, before, after), _text_of(new, after, before)


def is_touched(comparison: Comparison, test: TestResult | None, base_runs: Sequence[CommandRun]) -> bool:
    if test is None:
        return False
    if not any(test.id in run.tests for run in base_runs):
        return True
    old, new = texts_of(comparison, test, test)
    return old != new if new else comparison.kinds.get(test.file) is FileKind.TEST


def successors(
    comparison: Comparison, missing: Iterable[TestResult], added: Iterable[TestResult]
) -> dict[str, TestResult]:
    """By the id of each missing test, the added one that has its name or nearly its text. None serves twice."""
    unused: dict[str, deque[TestResult]] = defaultdict(deque)
    for test in added:
        unused[test.name].append(test)
    found: dict[str, TestResult] = {}
    unmatched = []
    for test in missing:
        if unused[test.name]:
            found[test.id] = unused[test.name].popleft()
        else:
            unmatched.append(test)
    finder = _Finder(
        comparison,
        [text for name, texts in comparison.new_texts.items() if unused.get(name) for text in texts],
    )
    for test in unmatched:
        text = _text_of(test, comparison.old_texts, comparison.new_texts)
        alike = finder.alike(text) if text else ()
        if name := next((other.name for other in alike if unused[other.name]), None):
            found[test.id] = unused[name].popleft()
    return found


def changes_by_text(comparison: Comparison, base_runs: Sequence[CommandRun]) -> TestChanges:
    """Finds deleted tests in the files that no report covers, and edited ones in all."""
    reported = [test for run in base_runs for test in run.report.tests]
    reported_files, reported_names = {test.file for test in reported}, {test.name for test in reported}
    before, after = (list(chain(*texts.values())) for texts in (comparison.old_texts, comparison.new_texts))
    old_bodies, new_bodies = {text.text for text in before}, {text.text for text in after}
    new = [text for text in after if text.text not in old_bodies]
    unused, finder = Counter(text.name for text in new), _Finder(comparison, new)
    deleted, edited = [], []
    for text in sorted(before, key=lambda text: not unused[text.name]):
        if text.text in new_bodies:
            continue
        names = [text.name] if unused[text.name] else (other.name for other in finder.alike(text))
        if name := next((name for name in names if unused[name]), None):
            unused[name] -= 1
            edited.append(f"{text.file}: {text.name}")
        elif text.file not in reported_files and text.name not in reported_names:
            deleted.append(f"{text.file}: {text.name}")
    if not reported:
        with_tests = {text.file for text in before}
        deleted += [path for path in _deleted_files(comparison) if path not in with_tests]
    return TestChanges(deleted=tuple(map(printable, deleted)), edited=tuple(map(printable, edited)))


def _text_of(test: TestResult, texts: Texts, others: Texts) -> TestText | None:
    """Of namesakes in one file, one that `others` lack is taken: that is the one that was edited."""
    namesakes = [text for text in texts.get(test.name, ()) if test.file in (text.file, "")]
    differing = (text for text in namesakes if text not in others.get(test.name, ()))
    return next(chain(differing, namesakes), None)


def _deleted_files(comparison: Comparison) -> list[str]:
    """Test scripts that are gone, and were not merely moved."""
    changes = [(path, comparison.changes[path]) for path in comparison.paths(FileKind.TEST)]
    kept = {change.new for _, change in changes}
    return [path for path, change in changes if not change.new and change.old not in kept and is_source(path)]


class _Finder:
    """Finds renamed tests. After very many comparisons, it finds only those whose words are all the same."""

    def __init__(self, comparison: Comparison, candidates: Iterable[TestText]) -> None:
        self._old_texts = comparison.old_texts
        self._by_words: dict[tuple[str, ...], list[TestText]] = defaultdict(list)
        for text in candidates:
            self._by_words[_words(text)].append(text)
        self._found: dict[TestText, list[TestText]] = {}
        self._comparisons = 0

    def alike(self, text: TestText) -> list[TestText]:
        """The nearest first."""
        if text not in self._found:
            words = _words(text)
            self._found[text] = self._by_words.get(words) or self._similar(words)
        return self._found[text]

    def _similar(self, words: tuple[str, ...]) -> list[TestText]:
        self._comparisons += len(self._by_words)
        if self._comparisons > _MAX_COMPARISONS:
            return []
        matcher, likeness = SequenceMatcher[str](None, (), words, autojunk=False), {}
        for other in self._by_words:
            matcher.set_seq1(other)
            if self._keeps_the_point(words, other) and (ratio := matcher.ratio()) >= _ALIKE:
                likeness[other] = ratio
        return [
            text
            for other in sorted(likeness, key=lambda other: -likeness[other])
            for text in self._by_words[other]
        ]

    def _keeps_the_point(self, words: Iterable[str], other: Iterable[str]) -> bool:
        """Short tests are mostly boilerplate. So the words that set one apart from the rest must stay, too."""
        weights = {word: self._rarity[word] for word in words}
        return sum(weights[word] for word in weights.keys() & other) >= _KEPT * sum(weights.values())

    @cached_property
    def _rarity(self) -> dict[str, float]:
        texts = list(chain(*self._old_texts.values()))
        uses = Counter(word for text in texts for word in set(_words(text)))
        return {word: math.log(len(texts) / count) + 0.05 for word, count in uses.items()}


def _words(text: TestText) -> tuple[str, ...]:
    """Without the test's name and layout."""
    return tuple(re.findall(r"\w+|[^\w\s,;'\"]", text.text.replace(text.name, "", 1))[:_MAX_WORDS])
