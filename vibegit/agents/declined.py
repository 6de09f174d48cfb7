"""What happens when a model, or its vendor's filter, refuses the work."""

from vibegit.errors import Paused


def declined(who: str, reason: str) -> Paused:
    """A pause with no end, which no level retries: the same request would be paid for and refused again."""
    said = f": {reason}" if reason else ", and gave no reason."
    return Paused(f"{who} declined to answer{said} Resume with another --model, or reword the task.")
