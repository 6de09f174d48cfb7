"""Carrying a job over into a fresh conversation when the context window fills."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from vibegit.agents.builtin import nudges
from vibegit.agents.builtin.client import ModelClient, WindowFull
from vibegit.agents.builtin.messages import Entry, ModelRequest, Results, UserMessage
from vibegit.text import clip, one_line


def write_handover(client: ModelClient, request: ModelRequest) -> str:
    """The model's own note if it can still write one, and the calls that it made in any case."""
    room = client.window.tool_chars
    sections = {
        "your_note": clip(_note(client, request).strip(), room),
        "your_latest_calls": clip("\n".join(_calls(request.history)), room // 4, head=0),
    }
    return "".join(f"<{name}>\n{text}\n</{name}>\n" for name, text in sections.items() if text)


def _note(client: ModelClient, request: ModelRequest) -> str:
    for history in _shorter_and_shorter(request.history):
        # Without `must_answer`, which would void the prompt cache when it is at its largest.
        asked = replace(
            request, history=(*history, UserMessage(nudges.HANDOVER)), cap=client.window.size // 12
        )
        try:
            return client.complete(asked).text
        except WindowFull:
            continue
    return ""


def _shorter_and_shorter(history: tuple[Entry, ...]) -> Iterator[tuple[Entry, ...]]:
    """Only the newest results may go: no reply follows them, so no thinking block is tied to them."""
    yield history
    if isinstance(newest := history[-1], Results):
        yield (*history[:-1], Results(tuple(replace(it, text=nudges.LEFT_OUT) for it in newest.each)))


def _calls(history: Sequence[Entry]) -> Iterator[str]:
    for entry in history:
        for result in entry.each if isinstance(entry, Results) else ():
            yield f"{result.call.name} {one_line(result.call.raw, 120)}{' (failed)' if result.failed else ''}"
