"""A failed command, and the means to look into it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from vibegit.config import PATH
from vibegit.text import uncoloured
from vibegit.verdict.check_worktree import CheckWorktree
from vibegit.verdict.command_runs import CommandRun

_ABOUT_THE_NETWORK = re.compile(
    r"connection ?(?:refused|reset|aborted|closed|failed|error|terminated|lost|timed out)|connect ?(?:error|exception)"
    r"|(?:n[o']t|unable to|failed to|error) (?:\w+ ){0,3}connect|(?:closed|lost) (?:the )?connection|disconnected"
    r"|ECONN|(?:host|network) (?:is )?unreachable|ENETUNREACH|resolve (?:host|proxy)|name resolution|getaddrinfo"
    r"|gaierror|EAI_AGAIN|ENOTFOUND|no such host|unknown ?host|dial tcp|dns error|fetch failed|no response"
    r"|socket hang up|proxy ?error|tunnel|403:? Forbidden|network error|can't reach|unexpected EOF|broken pipe"
    r"|connection to server .* failed",
    re.IGNORECASE,
)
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
        return _lines("\n".join((self.run.result.output, *messages)))

    @cached_property
    def reasons(self) -> list[str]:
        """Why it failed: without what the passing tests printed, or vibe added."""
        tests = sorted(self.run.failed) if self.run.has_finished else []
        reported = [line for test in tests for line in reason_of(self.run, test)]
        return reported or printed(self.run)

    @property
    def is_about_the_network(self) -> bool:
        return any(map(_ABOUT_THE_NETWORK.search, self.reasons))


@dataclass(frozen=True)
class Lack:
    """Something that the user has, and that a failed command says it misses."""

    advice: str
    stand_in: str
    """A shell line that puts an empty thing of that name in its place."""
    clean_up: str = ""


def reason_of(run: CommandRun, test: str) -> list[str]:
    """pytest also quotes the source, and marks the error's own lines with an E."""
    lines = _lines(run.tests[test].message)
    return [line for line in lines if line.startswith("E  ")] or lines


def printed(run: CommandRun) -> list[str]:
    return [line for line in _lines(run.result.output) if not line.startswith("vibe: ")]


def _lines(text: str) -> list[str]:
    lines = uncoloured(text).splitlines()
    return list(dict.fromkeys(line[:_MAX_LINE] for line in lines if line.strip()))


def setting(table: str, line: str) -> str:
    """The end of a sentence. The line stands alone, so that it can be copied."""
    return f"put this under [{table}] in {PATH}:\n  {line}"


def list_setting(table: str, key: str, values: list[str]) -> str:
    return setting(table, f"{key} = {json.dumps(list(dict.fromkeys(values)), ensure_ascii=False)}")
