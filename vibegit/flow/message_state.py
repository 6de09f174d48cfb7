"""What a task stores of its commit message."""

from vibegit.models import Frozen

FORMAT_WITH_MESSAGE = 2


class CommitMessage(Frozen):
    """The message of the commit that lands."""

    drafted: str = ""
    """The last that an agent gave."""
    given: str = ""
    """From `vibe merge -m`. It outranks the draft."""
    composed: str = ""
    """With its flags and trailers, as the message hooks last got it."""
    final: str = ""
    """With their edits."""
    checked_with: str = ""
    """A digest of the hooks that accepted it, and of the code."""
    refusal: str = ""
