"""Writes a conversation out as text, for another model to go on from.

Turns cannot be passed on as they are: each vendor signs its own thoughts and tool calls, and refuses others.
"""

from collections.abc import Iterator, Sequence

from vibegit.agents.builtin.messages import Entry, Reply, Results, UserMessage
from vibegit.agents.prompts import escaped


def retold(history: Sequence[Entry]) -> str:
    """It becomes part of a user's message, where a tool's result must not pass for one of vibe's own."""
    return "".join(
        f"<{tag}>\n{text if tag == 'message' else escaped(text, (tag, 'earlier_steps'))}\n</{tag}>\n"
        for tag, text in _parts(history)
        if text.strip()
    )


def _parts(history: Sequence[Entry]) -> Iterator[tuple[str, str]]:
    for entry in history:
        match entry:
            case UserMessage():
                gone = "\n[To see an image again, read it again.]" if entry.images else ""
                yield "message", entry.text + gone
            case Reply():
                yield "reply", entry.text
            case Results():
                for result in entry.each:
                    yield "called", f"{result.call.name} {result.call.valid_json}"
                    yield "failed" if result.failed else "result", result.text
