"""Which detected commands may stay red."""

import pytest

from vibegit.verdict.command_runs import counted_lines
from vibegit.verdict.old_problems import is_linter


@pytest.mark.parametrize(
    "command",
    [
        "python -m ruff check .",
        "cd api && .venv/bin/python -m mypy src tests",
        "npm run build && npm run typecheck",
        "yarn run format:check",
        "npx --no-install prettier --check .",
        "cargo clippy --offline",
        "go vet ./...",
        "bundle exec rubocop",
    ],
)
def test_a_linter_may(command):
    assert is_linter(command)


@pytest.mark.parametrize(
    "command",
    [
        "cd eslint && CI=true npm test",
        "npm run build",
        "CI=true npm run check",
        "python -m pytest tests/mypy",
        "cargo test --offline",
        "go test ./...",
        "make check",
        "./gradlew --offline cleanTest check",
    ],
)
def test_a_build_or_a_suite_may_not(command):
    assert not is_linter(command)


def test_mending_one_of_two_old_problems_prints_nothing_new():
    before = counted_lines("a.py:1: unused os\na.py:2: unused re\nFound 2 errors in 0.4s.\n")

    assert not counted_lines("a.py:7: unused re\nFound 1 error in 12 ms.\n") - before
    assert counted_lines("a.py:1: unused re\na.py:2: unused re\nFound 2 errors in 0.4s.\n") - before
