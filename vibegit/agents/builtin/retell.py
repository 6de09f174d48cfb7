"""Writes a conversation out as text, for another model to go on from.

Turns cannot be passed on as they are: each vendor signs its own thoughts and tool calls, and refuses others.
"""

from collections.abc import Iterator, Sequence

from vibegit.agents.builtin.messages import Entry, Reply, Results, UserMessage


def retold(history: Sequence[Entry]) -> str:
    return "".join(f"<{tag}>\n{text}\n</{tag}>\n" for tag, text in _parts(history) if text.strip())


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
