"""Pairs each of the base's tests with what it became in the change."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from vibegit.flow.documents.validation import TestChanges
from vibegit.text import printable
from vibegit.verdict.command_runs import CommandRun
from vibegit.verdict.comparison import Comparison
from vibegit.verdict.file_kinds import FileKind
from vibegit.verdict.languages import is_source
from vibegit.verdict.runners.base import TestResult
from vibegit.verdict.test_texts import TestText

_ALIKE = 0.7
_MAX_COMPARED = 200
_MAX_WORDS = 400


def text_of(test: TestResult, texts: Sequence[TestText], others: Sequence[TestText]) -> TestText | None:
    """Of namesakes in one file, one that `others` lack is taken: that is the one that was edited."""
    namesakes = [text for text in texts if text.name == test.name and test.file in (text.file, "")]
    differing = [text for text in namesakes if text not in others]
    return next(iter(differing or namesakes), None)


def is_touched(comparison: Comparison, test: TestResult | None, base_runs: Sequence[CommandRun]) -> bool:
    if test is None:
        return False
    if not any(test.id in run.tests for run in base_runs):
        return True
    if text := text_of(test, comparison.new_texts, comparison.old_texts):
        return text not in comparison.old_texts
    return test.file in comparison.paths(FileKind.TEST)


def successors(
    comparison: Comparison, missing: Iterable[TestResult], added: Iterable[TestResult]
) -> dict[str, TestResult]:
    """By the id of each missing test, the added one that has its name or nearly its text. None serves twice."""
    unused: dict[str, list[TestResult]] = defaultdict(list)
    for test in added:
        unused[test.name].append(test)
    found: dict[str, TestResult] = {}
    renamed: dict[tuple[str, str], list[str]] = {}
    unmatched = []
    for test in missing:
        if unused[test.name]:
            found[test.id] = unused[test.name].pop(0)
        else:
            unmatched.append(test)
    new_texts = [text for text in comparison.new_texts if unused.get(text.name)]
    for test in unmatched:
        key = (test.file, test.name)
        if key not in renamed:
            text = text_of(test, comparison.old_texts, comparison.new_texts)
            renamed[key] = [alike.name for alike in _alike(text, new_texts)] if text else []
        if name := next((name for name in renamed[key] if unused[name]), None):
            found[test.id] = unused[name].pop(0)
    return found


def changes_by_text(comparison: Comparison, base_runs: Sequence[CommandRun]) -> TestChanges:
    """Finds deleted tests in the files that no report covers, and edited ones in all."""
    reported = [test for run in base_runs for test in run.report.tests]
    reported_files, reported_names = {test.file for test in reported}, {test.name for test in reported}
    before = {(text.name, text.text) for text in comparison.old_texts}
    after = {(text.name, text.text) for text in comparison.new_texts}
    unused = [text for text in comparison.new_texts if (text.name, text.text) not in before]
    deleted, edited = [], []
    for text in comparison.old_texts:
        if (text.name, text.text) in after:
            continue
        namesakes = [other for other in unused if other.name == text.name]
        if successor := next(iter(namesakes or _alike(text, unused)), None):
            unused.remove(successor)
            edited.append(f"{text.file}: {text.name}")
        elif text.file not in reported_files and text.name not in reported_names:
            deleted.append(f"{text.file}: {text.name}")
    covered = reported_files | {text.file for text in comparison.old_texts}
    if not reported:
        deleted += [path for path in _deleted_files(comparison) if path not in covered]
    return TestChanges(deleted=tuple(map(printable, deleted)), edited=tuple(map(printable, edited)))


def _deleted_files(comparison: Comparison) -> list[str]:
    """Test scripts that are gone, and were not merely moved."""
    changes = [(path, comparison.changes[path]) for path in comparison.paths(FileKind.TEST)]
    kept = {change.new for _, change in changes}
    return [path for path, change in changes if not change.new and change.old not in kept and is_source(path)]


def _alike(text: TestText, candidates: Sequence[TestText]) -> list[TestText]:
    """The nearest first."""
    words = text.words[:_MAX_WORDS]
    likeness = {
        other: SequenceMatcher(None, words, other.words[:_MAX_WORDS], autojunk=False).ratio()
        for other in sorted(candidates, key=lambda other: other.file != text.file)[:_MAX_COMPARED]
    }
    return sorted(
        (other for other in likeness if likeness[other] >= _ALIKE), key=lambda other: -likeness[other]
    )
