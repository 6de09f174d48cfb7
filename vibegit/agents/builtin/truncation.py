"""Notices that Ollama has dropped part of a prompt, which it does without an error."""

from vibegit.agents.builtin.messages import Entry, ModelRequest, Reply, Results, UserMessage
from vibegit.agents.call import Model
from vibegit.errors import ProviderRefused

_IMPOSSIBLE_CHARS_PER_TOKEN = 8
_FEWEST_CHARS_PER_TOKEN = 2
_NOISE_TOKENS = 20


class Truncation:
    """Ollama drops the oldest messages first, and the oldest is the task."""

    def __init__(self, model: Model) -> None:
        self._provider = model.provider
        self._applies = model.provider_name == "ollama" or ":11434/" in (model.provider.base_url or "")
        self._history: tuple[Entry, ...] = ()
        self._tokens = 0

    def check(self, request: ModelRequest, tokens: int) -> None:
        """`tokens` is the server's count of the prompt, or 0 if it gave none. Raises ProviderRefused."""
        if not self._applies or not tokens:
            return
        far_too_few = request.chars > tokens * _IMPOSSIBLE_CHARS_PER_TOKEN
        if (far_too_few and not self._provider.context_window) or self._stopped_growing(request, tokens):
            raise ProviderRefused(
                f"Ollama read only {tokens:,} tokens of a longer prompt, and dropped the rest.",
                "Restart it with OLLAMA_CONTEXT_LENGTH=32768 or more.",
            )
        self._history, self._tokens = request.history, tokens

    def _stopped_growing(self, request: ModelRequest, tokens: int) -> bool:
        earlier = self._history
        if not earlier or request.history[: len(earlier)] != earlier:
            return False
        added = request.history[len(earlier) :]
        # A chat template may leave out the thoughts before the last reply, or before the user's last message.
        thoughts = [entry.thinking for entry in earlier if isinstance(entry, Reply)]
        if not any(isinstance(entry, UserMessage) for entry in added):
            thoughts = thoughts[-1:]
        forgotten = sum(map(len, thoughts)) // _FEWEST_CHARS_PER_TOKEN
        # A word takes a token or more in any tokenizer. Half of that leaves a wide margin.
        least_growth = sum(map(_words, added)) // 2
        return tokens + forgotten + _NOISE_TOKENS < self._tokens + least_growth


def _words(entry: Entry) -> int:
    if isinstance(entry, Results):
        return sum(len(result.text.split()) for result in entry.each)
    return len(entry.text.split())
