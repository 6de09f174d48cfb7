"""What the two ways of reaching a server have in common."""

from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

MOST_MESSAGE_BYTES = 16_000_000
TOO_LARGE = f"It sent a message of over {MOST_MESSAGE_BYTES:,} bytes."


class Transport(Protocol):
    def streams(self) -> AbstractAsyncContextManager[Any]:
        """What the SDK's client reads and writes."""

    def close(self) -> None:
        """Called outside the event loop, while that still runs."""

    @property
    def trouble(self) -> str:
        """Once it is closed: what it knows of a failure that the SDK does not, in whole sentences."""
