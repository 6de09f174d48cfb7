"""Regular expressions must work on every Python that is supported."""

import re
from pathlib import Path

import vibegit

POSSESSIVE_GROUP = re.compile(r"\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_group_is_repeated_possessively():
    """Before 3.11.5, as on Debian 12, that can match wrongly or never end. An atomic group does the same job."""
    sources = Path(vibegit.__file__).parent.rglob("*.py")

    assert [path.name for path in sources if POSSESSIVE_GROUP.search(path.read_text())] == []
