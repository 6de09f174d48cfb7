"""Excuses a detected linter that is red on the base and finds nothing new in the change."""

import re
from collections import Counter
from collections.abc import Sequence

from vibegit.flow.documents.validation import WHOLE_COMMAND
from vibegit.verdict.command_runs import CommandRun
from vibegit.verdict.failures import Judged, MustPass
from vibegit.verdict.runners.base import TestResult, TestStatus
from vibegit.workspace.workspaces import Workspaces

# How detection starts a linter or a type checker: as a Python module, a package script or a program.
_LINTS = re.compile(
    r" -m (?:ruff|flake8|black|isort|mypy|ty|pyrefly|pylint)(?!\S)|\b(?:go vet|cargo clippy|rubocop|standardrb)\b"
    r"|\b(?:npm|pnpm|yarn|bun) (?:run )?\S*(?:lint|check|type|format|fmt|prettier|style|tsc)"
    r"|(?<![\w.-])(?:(?:es|ts|ox|style)lint|biome|prettier|oxfmt|dprint|xo|standard|tsc|tsgo)(?!\S)"
)


def may_stay_red(workspaces: Workspaces, base_runs: Sequence[CommandRun]) -> list[int]:
    """The places of the red linters that nobody asked for. A build or a suite must pass, or nothing is tested."""
    if not workspaces.project.detects_commands or not any(run.passed for run in base_runs):
        return []
    return [index for index, run in enumerate(base_runs) if run.problems and is_linter(run.result.command)]


def is_linter(command: str) -> bool:
    """By its last step, since a change of folder or a build may come first. Node's tests get CI=true."""
    return "CI=true " not in command and bool(_LINTS.search(command.rpartition(" && ")[2]))


def excuse(judged: Judged, base: CommandRun, must_pass: MustPass) -> Judged:
    run, result = judged.run, judged.result
    if not run.problems or result.exit_code != base.result.exit_code:
        return judged
    if Counter(run.problems) - Counter(base.problems):
        note = "It fails on the base too, but prints something new. Only what is new has to be mended.\n"
        return Judged(run.but(result=result.but(output=note + result.output)))
    if must_pass(TestResult(id=result.command, name=WHOLE_COMMAND, status=TestStatus.FAILED)):
        return judged
    return Judged(run.but(result=result.but(excused=True, old_failures=(result.command,))))
