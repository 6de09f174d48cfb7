"""The limits on a call: its deadline, the context window, replies that make no progress, and reply size."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence

from vibegit import hosts
from vibegit.agents.builtin.messages import Ending, Reply, Result
from vibegit.agents.call import MAX_ANSWER_BYTES, Call, Model, Tool
from vibegit.clock import awake_seconds
from vibegit.config import Thinking
from vibegit.errors import AgentError, Cancelled

_SILENCE_SECS = 600
_SILENCES_IN_A_CALL = 6
_LONGEST_SILENCE_SECS = 86_400
_MOST_USELESS = 3
_WARN_AT_REPEATS = 2
_MOST_REPEATS = 4
_DURATION = re.compile(r"\d+(\.\d+)? ?(s|ms|secs?|seconds)\b")
# A reply of 128,000 tokens, each in an event of its own, takes about 50 MB in all and must get through.
_ENVELOPE = 1_000
_SMALLEST_EVENT = 32
_MOST_WEIGHT = 2 * MAX_ANSWER_BYTES

# Many models take more, but charge more for it and attend to it less well.
_WINDOWS = {"anthropic": 200_000, "openai": 200_000, "gemini": 200_000, "ollama": 32_000}
_USUAL_WINDOW = 128_000
_USUAL_CAP = 32_000
_DEEP_THINKING_CAP = 64_000
_SMALLEST_CAP = 256
_MOST_TOOL_CHARS = 40_000
_STATED_SIZE = re.compile(
    r"(?:> |maximum context length is |context size \(|tokens allowed \(|maximum prompt length is )(\d{3,})"
)


class UselessReplies:
    """Counts replies in a row that are empty, cut off, or hold only broken calls."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._count = 0

    def note(self, reply: Reply) -> None:
        if reply.calls:
            useful = any(call.arguments is not None for call in reply.calls)
        else:
            useful = bool(reply.text.strip()) and reply.ending is not Ending.CUT
        self._count = 0 if useful else self._count + 1
        if self._count < _MOST_USELESS:
            return
        if reply.ending is Ending.CUT:
            raise AgentError(
                f"{self._model} was cut off by the output limit {self._count} times in a row.",
                f"Raise max_output_tokens under [providers.{self._model.provider_name}], or lower thinking.",
            )
        kind = "tool calls that were not valid JSON" if reply.calls else "empty replies"
        raise AgentError(f"{self._model} sent {self._count} {kind} in a row.")


class Repeats:
    """Counts steps in a row that only repeat earlier calls, with the same results. Cycles count too."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._seen: set[tuple[str, str, str]] = set()
        self._count = 0

    @property
    def needs_warning(self) -> bool:
        return self._count >= _WARN_AT_REPEATS

    def note(self, results: Sequence[Result]) -> None:
        fresh = [result for result in results if _fingerprint(result) not in self._seen]
        if any(result.call.name in (Tool.EDIT, Tool.WRITE) and not result.failed for result in fresh):
            self._seen.clear()  # After a change, looking again is no repetition.
        self._seen.update(map(_fingerprint, results))
        self._count = 0 if fresh else self._count + 1
        if self._count >= _MOST_REPEATS:
            name = results[-1].call.name
            raise AgentError(f"{self._model} kept repeating the same {name} call, with the same result.")


def _fingerprint(result: Result) -> tuple[str, str, str]:
    """Test runners print how long they took, which makes no result a new one."""
    return result.call.name, json.dumps(result.call.arguments, sort_keys=True), _DURATION.sub("", result.text)


class Deadline:
    def __init__(self, call: Call) -> None:
        self._cancel_token = call.shell.cancel_token
        self._model = call.model
        self._end = awake_seconds() + call.model.provider.timeout_secs

    @property
    def seconds_left(self) -> float:
        return self._end - awake_seconds()

    def longest_silence(self, url: str) -> float | None:
        """After which a connection counts as lost. None on loopback, where silence only means a slow model."""
        host = hosts.of_url(url)
        if host and host.is_loopback:
            return None
        share = self._model.provider.timeout_secs / _SILENCES_IN_A_CALL
        return min(max(share, _SILENCE_SECS), _LONGEST_SILENCE_SECS)

    def check(self) -> None:
        if self._cancel_token.is_set():
            raise Cancelled("The run was cancelled.")
        if self.seconds_left <= 0:
            raise AgentError(
                f"{self._model} did not finish within {self._model.provider.timeout_secs:g} seconds.",
                f"To allow more, set timeout_secs under [providers.{self._model.provider_name}].",
            )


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


class ContextWindow:
    """How many tokens fit in a request: assumed at first, and corrected by what the server says."""

    def __init__(self, model: Model, thinking: Thinking | None) -> None:
        self.size = model.provider.context_window or _WINDOWS.get(model.provider_name, _USUAL_WINDOW)
        usual = _DEEP_THINKING_CAP if thinking is Thinking.MAX else _USUAL_CAP
        asked = model.provider.max_output_tokens
        self.cap = max(min(asked, self.size // 2) if asked else min(usual, self.size // 4), 1)

    @property
    def for_history(self) -> int:
        """The tokens that are left after a reply and a safety margin."""
        return self.size - self.cap - self.size // 10

    @property
    def tool_chars(self) -> int:
        """The longest tool result: about an eighth of the window."""
        return min(max(self.size // 2, 1_000), _MOST_TOOL_CHARS)

    def learn(self, error: str) -> bool:
        """Shrinks to the size that a server's error states, if any. True if that lowered the cap."""
        if found := _STATED_SIZE.search(error):
            self.size = min(int(found[1]) or self.size, self.size)
        before, self.cap = self.cap, max(min(self.cap, self.size // 4), 1)
        return self.cap < before

    def halve_cap(self) -> bool:
        if self.cap // 2 < _SMALLEST_CAP:
            return False
        self.cap //= 2
        return True
