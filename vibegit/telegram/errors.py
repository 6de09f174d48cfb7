"""The ways in which Telegram says no, beyond those of any forge."""

from vibegit.forges.errors import ForgeError, NotFound


class OtherReader(ForgeError):
    """A second poller has taken over the bot's updates. Sending still works."""


class Gone(NotFound):
    """Someone deleted the message or the topic."""
