"""Tags, by which a person says that a task needs less process. No model sets one."""

from vibegit.errors import VibeError
from vibegit.models import CaselessEnum
from vibegit.text import suggest


class Tag(CaselessEnum):
    SMALL = "small"
    SKIP_REVIEW = "skip-review"
    SKIP_TEST = "skip-test"


SKIPPING = frozenset((Tag.SKIP_REVIEW, Tag.SKIP_TEST))
"""A step that one of these drops is a check, and its absence is a flag."""


def tag_of(text: str) -> Tag | None:
    """Reads `small`, `[Small]` and the label `vibe-small` alike."""
    name = text.strip().strip("[]").strip().casefold().removeprefix("vibe-")
    return next((tag for tag in Tag if tag == name), None)


def checked_tags(texts: tuple[str, ...]) -> tuple[Tag, ...]:
    for text in texts:
        if tag_of(text) is None:
            raise VibeError(
                f"There is no tag {text!r}.", f"{suggest(text, Tag)} The tags are {', '.join(Tag)}."
            )
    return tuple(tag for tag in Tag if tag in map(tag_of, texts))
