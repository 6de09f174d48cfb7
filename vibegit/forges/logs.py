"""Cutting a CI job's log down to why it failed."""

import re
from collections.abc import Iterable

TAIL = 8_000
_WINDOW = 500_000
_NOISE = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[\d;?]*[A-Za-z]|\r$", re.MULTILINE)
_ERROR = re.compile(r"^##\[error\].*", re.MULTILINE)


def tail(chunks: Iterable[str]) -> str:
    """The end of the log, up to the last error that the runner marked. Only clean-up follows that."""
    text = ""
    for chunk in chunks:
        text = (text + chunk)[-_WINDOW:]
    text = _NOISE.sub("", text)
    end = max((error.end() for error in _ERROR.finditer(text)), default=len(text))
    return text[:end].strip()[-TAIL:]
