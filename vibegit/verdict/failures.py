"""Tells a command's new failures from the base's own, and from flakes."""

from collections.abc import Callable
from typing import NamedTuple

from vibegit.flow.documents.validation import CommandResult
from vibegit.text import clip
from vibegit.verdict.command_runs import CommandRun
from vibegit.verdict.runners.base import TestResult, TestStatus

MustPass = Callable[[TestResult], bool]
"""Whether a test that fails on the base has to pass all the same."""

_NAMED = 50
_EXPLAINED = 5


def none_must_pass(_test: TestResult) -> bool:
    return False


class Judged(NamedTuple):
    run: CommandRun
    """A flaky test counts as passed in its report."""
    flaky: tuple[str, ...] = ()
    """The ids of tests or, with no report, the command."""

    @property
    def result(self) -> CommandResult:
        return self.run.result


def judge(run: CommandRun, base: CommandRun | None, must_pass: MustPass = none_must_pass) -> Judged:
    return Judged(_with_failures_named(run, base, must_pass, has_flakes=False))


def judge_again(
    first: CommandRun, second: CommandRun, base: CommandRun | None, must_pass: MustPass
) -> Judged:
    """The verdict of two runs on the same tree."""
    flaky = first.failed & second.passed | second.failed & first.passed
    tests = (test.but(status=TestStatus.PASSED) if test.id in flaky else test for test in second.report.tests)
    run = CommandRun(
        result=second.result, report=second.report.but(tests=tuple(tests)), seconds=second.seconds
    )
    run = _with_failures_named(run, base, must_pass, has_flakes=bool(flaky & second.failed))
    if not flaky and not run.result.is_red:
        flaky = {run.result.command}
    return Judged(run, tuple(sorted(flaky)))


def is_worth_repeating(judged: Judged, base: CommandRun | None) -> bool:
    """A command that was red on the base, with no report, would only be red once more."""
    result = judged.result
    if not result.is_red or not judged.run.has_finished:
        return False
    if base is None:
        return True
    return bool(set(result.failed_tests) - base.failed) if result.failed_tests else not base.result.exit_code


def _with_failures_named(
    run: CommandRun, base: CommandRun | None, must_pass: MustPass, *, has_flakes: bool
) -> CommandRun:
    if base and run.is_red:
        run = run.but(result=run.result.but(red_on_base=base.is_red))
    if not run.tests:
        return run
    failed = [test for test in run.report.tests if test.status is TestStatus.FAILED]
    old = [test.id for test in failed if base and test.id in base.failed and not must_pass(test)]
    known = set(old)
    new = [test for test in failed if test.id not in known]
    ends_as_base = bool(old) and base is not None and run.result.exit_code == base.result.exit_code
    unexplained = [test for test in new if test.name not in run.result.output]
    explanations = "".join(f"{test.id}: {clip(test.message, 600)}\n" for test in unexplained[:_EXPLAINED])
    excused = run.has_finished and not new and (ends_as_base or has_flakes)
    result = run.result.but(
        passed_tests=len(run.passed),
        skipped_tests=len(run.tests.keys() - run.passed - run.failed),
        failed_tests=tuple(test.id for test in new[:_NAMED]),
        old_failures=tuple(old),
        excused=excused,
        output="" if excused else explanations + run.result.output,
    )
    return run.but(result=result)
