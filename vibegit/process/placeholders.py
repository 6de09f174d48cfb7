"""Telling an example or a dummy from a key that has the same shape."""

import re
import string

# From the documentation of GitHub, and of Azure's storage and Cosmos DB emulators.
_PUBLISHED = (
    "16C7e42F292c6912E7710c838347Ae178B4a",
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==",
    "C2y6yDjf5/R+ob0N8A7Cgv30VRDJIWEHLM+4QDU5DE2nQ9nDuVTqobD4b8mGGyPMbIZnqyMsEcaGQy67XIw/Jw==",
)
_ALPHABETS = (string.digits + "0", string.ascii_lowercase)
_SEQUENCES = "|".join(row[at : at + 6] for row in _ALPHABETS for at in range(len(row) - 5))
_WORDS = "example|placeholder|dummy|sample|changeme|redacted|fake|your|test|notreal"
_USUAL_WORDS = "secret|token|key|api|here|goes|real|not|only|for"
# Lookaheads, so that matches overlap and a whole sequence is covered.
_FILLER = re.compile(rf"(?=({_WORDS}|{_SEQUENCES}|(\w)\2{{5}}))", re.IGNORECASE)
_PADDING = re.compile(rf"(?=({_USUAL_WORDS}|[^a-z0-9]))", re.IGNORECASE)
_LEAST_FILLER = 6
_MOST_LEFT = 12


def is_placeholder(body: str) -> bool:
    """Whether a key, less its prefix, is mostly filler. A real one with `-example` added is not."""
    if body.rpartition("_")[2] in _PUBLISHED and body.count("_") <= 1:
        return True
    filler = _covered(_FILLER, body)
    if not filler:
        return False
    left = len(body) - len(filler | _covered(_PADDING, body))
    return left <= _MOST_LEFT and len(body) - left >= _LEAST_FILLER


def _covered(pattern: re.Pattern[str], text: str) -> set[int]:
    return {position for found in pattern.finditer(text) for position in range(*found.span(1))}
