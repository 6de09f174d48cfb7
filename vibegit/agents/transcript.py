"""Writes the readable log of an agent call."""

import json
from collections.abc import Callable

from vibegit.agents.call import Call
from vibegit.text import clip, printable

_LONGEST_ENTRY = 20_000
_LONGEST_LOG = 32_000_000


class Transcript:
    """An installed program's log. It is capped, since nothing else limits what a program prints."""

    def __init__(self, call: Call, redact: Callable[[str], str]) -> None:
        self._call = call
        self._redact = redact
        self._left = _LONGEST_LOG

    def add(self, label: str, content: object) -> None:
        if not content or self._left <= 0:
            return
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        # Redacted before it is cut, since half a secret is no longer recognised.
        entry = f"[{label}] {clip(self._redact(text), _LONGEST_ENTRY).rstrip()}\n"
        self._left -= len(entry)
        self._call.shell.log(self._call.log, entry if self._left > 0 else "[… the rest is left out …]\n")


def record(call: Call, heading: str, text: str = "") -> None:
    """Adds an entry to the built-in agent's log."""
    # Redacted before escapes are spelled out, which could hide a secret from the log's own redaction.
    body = printable(call.shell.secrets.redact(text)).strip("\n")
    call.shell.log(call.log, f"\n── {heading}\n{body}\n" if body else f"\n── {heading}\n")
