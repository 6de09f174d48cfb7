"""What each test runner's module provides, and the results that it returns."""

from pathlib import Path
from typing import Protocol

from vibegit.models import CaselessEnum, Frozen


class TestStatus(CaselessEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    """Also a test that is expected to fail, or is marked as still to do."""


class TestResult(Frozen):
    id: str
    """As the runner's users write it. It is the same on every run and in every worktree."""
    name: str
    """The last part of the id, without parameters: the function's name, or the title."""
    status: TestStatus
    file: str = ""
    """From the repository's root. Empty if the runner does not say."""
    message: str = ""
    """Of a failure."""
    is_load_error: bool = False
    """It is no test, but a file or a package that could not be imported or compiled."""


class TestReport(Frozen):
    tests: tuple[TestResult, ...] = ()
    file_commands: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    """For each test file, a shell line that runs little more than its tests, from the repository's root."""


class Runner(Protocol):
    """A module in this package. `folder` is empty, is the runner's own, and lasts for one command."""

    def prepare(self, folder: Path, worktree: Path) -> str:
        """Shell lines that make the runner, if the command starts it, leave a report in `folder`."""

    def read(self, folder: Path, worktree: Path) -> TestReport:
        """Empty if the runner did not run. The code under test could write the files, so none is trusted."""
