"""Tells test files from the rest, by the conventions of their paths."""

import re

_TEST_PATH = re.compile(
    r"(?i:(^|/)(tests?|__tests__|__mocks__|__fixtures__|__snapshots__|testdata|e2e)/|^(testing|specs?)/)"
    r"|(^|/)(tests?([_.-][^/]*)?\.\w+|conftest\.py)$"
    r"|([_.-](tests?|spec)|[a-z]Tests?)\.\w+$|\.(snap|golden)$"
)


def is_test_file(path: str) -> bool:
    return bool(_TEST_PATH.search(path))
