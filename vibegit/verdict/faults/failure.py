"""A failed command, and the means to look into it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from vibegit.config import PATH
from vibegit.verdict.check_worktree import CheckWorktree
from vibegit.verdict.command_runs import CommandRun

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_MAX_TESTS = 50
_MAX_LINE = 500


@dataclass(frozen=True)
class Failure:
    checks: CheckWorktree
    run: CommandRun
    line: str
    variables: Mapping[str, str]

    @cached_property
    def lines(self) -> list[str]:
        """What it printed, and what its failed tests report."""
        messages = [self.run.tests[test].message for test in sorted(self.run.failed)[:_MAX_TESTS]]
        text = _COLOUR.sub("", "\n".join((self.run.result.output, *messages)))
        return list(dict.fromkeys(line[:_MAX_LINE] for line in text.splitlines() if line.strip()))


def setting(table: str, line: str) -> str:
    """The end of a sentence. The line stands alone, so that it can be copied."""
    return f"put this under [{table}] in {PATH}:\n  {line}"


def list_setting(table: str, key: str, values: list[str]) -> str:
    return setting(table, f"{key} = {json.dumps(list(dict.fromkeys(values)), ensure_ascii=False)}")
