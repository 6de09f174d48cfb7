"""Gives each test an id of its own."""

from collections import Counter
from collections.abc import Iterable

from vibegit.verdict.runners.base import TestResult, TestStatus

_WORST_LAST = (TestStatus.SKIPPED, TestStatus.PASSED, TestStatus.FAILED)


def numbered(tests: Iterable[TestResult]) -> list[TestResult]:
    """For the tests of one invocation: the second with an id gets ` #2`, and so on."""
    seen: Counter[str] = Counter()
    results = []
    for test in tests:
        seen[test.id] += 1
        results.append(test if seen[test.id] == 1 else test.but(id=f"{test.id} #{seen[test.id]}"))
    return results


def merged(tests: Iterable[TestResult]) -> list[TestResult]:
    """For several invocations: a test failed if it did in any, and is skipped only if none ran it."""
    results: dict[str, TestResult] = {}
    for test in tests:
        known = results.setdefault(test.id, test)
        if _WORST_LAST.index(test.status) > _WORST_LAST.index(known.status):
            results[test.id] = test
    return list(results.values())
