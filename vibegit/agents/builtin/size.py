"""Giving up on a reply that has no end, before it fills the memory."""

from collections.abc import Iterable, Iterator

from vibegit.agents.call import MAX_ANSWER_BYTES

# A reply of 128,000 tokens, each in an event of its own, takes about 50 MB on the wire and must get through.
_ENVELOPE = 1_000
_SMALLEST_EVENT = 32
_MOST_WEIGHT = 2 * MAX_ANSWER_BYTES


class TooLarge(Exception):
    """The message says what the server sent."""


class EventSize:
    """Counts the bytes of the event that is being received."""

    def __init__(self) -> None:
        self._bytes = 0

    def limited(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._bytes += len(chunk)
            if self._bytes > MAX_ANSWER_BYTES:
                raise TooLarge(f"over {MAX_ANSWER_BYTES:,} bytes without ending an event of its stream")
            yield chunk

    def reset(self) -> None:
        self._bytes = 0


class ReplySize:
    """Weighs a reply's events. Those that add no text count in full, since a reader may keep them whole."""

    def __init__(self) -> None:
        self._chars = self._weight = 0

    def add(self, event: str, chars: int) -> None:
        """`chars` is how much the model has written, this event included."""
        written, self._chars = chars - self._chars, chars
        if chars > MAX_ANSWER_BYTES:
            raise TooLarge(f"a reply of over {MAX_ANSWER_BYTES:,} characters")
        size = len(event) - _ENVELOPE if written else len(event)
        self._weight += max(size, written, _SMALLEST_EVENT)
        if self._weight > _MOST_WEIGHT:
            raise TooLarge("a stream of events far longer than any reply")
