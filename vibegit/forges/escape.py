"""Making a model's or an issue's text do nothing when it is posted."""

import re

from vibegit.forges.markdown import blocks, closing_fence, lines_of
from vibegit.text import one_line, printable

# It has no width, so the text reads the same, in a code span too, where an escape would show.
_JOINER = "\u2060"
_ACTIVE = re.compile(
    r"""(?<![A-Za-z0-9])@(?=\S)  # a mention
    |<(?=[A-Za-z/!?])            # HTML, which can hide text or pass for a marker
    |&(?=\#?\w+;)                # an entity, which can spell any of these
    |!(?=\[)                     # an image, whose address is fetched with no click
    |/(?=vibe(?:\s|$))           # a command""",
    re.IGNORECASE | re.VERBOSE,
)
_CLOSING = re.compile(
    r"(?<![a-z0-9])(clos|fix|resolv)(?=(?:e[sd]?)?[\W_]{0,40}?(?:[\w.-]{1,39}/[\w.-]+)?(?:\\?#\d|gh-\d|https?:))",
    re.IGNORECASE,
)


def escape(text: str) -> str:
    """Markdown that mentions nobody, closes no issue, gives no command and holds no HTML or image.

    Fenced code is kept fit to copy, and is harmless only as a block: put the result between blank lines, not
    within a line, a list or a quote. `inert_line` fits anywhere.
    """
    lines = [printable(line) for line in lines_of(text)]
    fences = (
        token.map for token in blocks("\n".join(lines), html=False) if token.type == "fence" and token.map
    )
    code = {number for start, end in fences for number in range(start, end)}
    body = "\n".join(line if number in code else _defuse(line) for number, line in enumerate(lines))
    # In code too: a pull request's body can become a commit message, which has no code blocks.
    body = _unclose(body)
    return body + closing_fence(body)


def escape_line(text: str, limit: int = 200) -> str:
    """The same as one line, for a title, a list item or part of a sentence."""
    line = _unclose(_defuse(one_line(text, limit)))
    return re.sub("([`~])(?=\\1\\1)", rf"\1{_JOINER}", line)


def _defuse(line: str) -> str:
    return _ACTIVE.sub(rf"\g<0>{_JOINER}", line)


def _unclose(text: str) -> str:
    return _CLOSING.sub(lambda found: found[1][0] + _JOINER + found[1][1:], text)
