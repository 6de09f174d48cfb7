"""How many tokens fit in a request: assumed at first, and corrected by what the server says."""

import re

from vibegit.agents.call import Model
from vibegit.config import Thinking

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


class ContextWindow:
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
