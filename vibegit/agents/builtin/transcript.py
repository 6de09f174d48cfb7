"""The readable record of one agent call."""

from vibegit.agents.builtin.messages import Reply
from vibegit.agents.call import Call
from vibegit.text import printable


def record(call: Call, heading: str, text: str = "") -> None:
    # Redacted before escapes are spelled out, which could hide a secret from the log's own redaction.
    body = printable(call.shell.secrets.redact(text)).strip("\n")
    call.shell.log(call.log, f"\n── {heading}\n{body}\n" if body else f"\n── {heading}\n")


def record_reply(call: Call, reply: Reply) -> None:
    if reply.thinking.strip():
        record(call, "thinking", reply.thinking)
    if reply.text.strip():
        record(call, call.role, reply.text)
