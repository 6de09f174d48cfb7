"""Writes the readable log of an agent call."""

import json
from collections.abc import Callable

from vibegit.agents.builtin.messages import Reply
from vibegit.agents.call import Call
from vibegit.text import clip, printable

_LONGEST_ENTRY = 20_000
_LONGEST_LOG = 32_000_000


class Transcript:
    def __init__(self, call: Call, redact: Callable[[str], str]) -> None:
        self._shell = call.shell
        self._redact = redact
        self._path = call.log
        self._room = _LONGEST_LOG

    def add(self, label: str, content: object) -> None:
        if not content or self._room <= 0:
            return
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        # Redacted before it is cut, since half a secret is no longer recognised.
        entry = f"[{label}] {clip(self._redact(text), _LONGEST_ENTRY).rstrip()}\n"
        self._room -= len(entry)
        self._shell.log(self._path, entry if self._room > 0 else "[… the rest is left out …]\n")


def record(call: Call, heading: str, text: str = "") -> None:
    # Redacted before escapes are spelled out, which could hide a secret from the log's own redaction.
    body = printable(call.shell.secrets.redact(text)).strip("\n")
    call.shell.log(call.log, f"\n── {heading}\n{body}\n" if body else f"\n── {heading}\n")


def record_reply(call: Call, reply: Reply) -> None:
    if reply.thinking.strip():
        record(call, "thinking", reply.thinking)
    if reply.text.strip():
        record(call, call.role, reply.text)
