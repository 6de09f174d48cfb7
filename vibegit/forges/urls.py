"""Putting untrusted text into a URL."""

from urllib.parse import quote


def path_segment(value: str | int) -> str:
    """Escapes it so that it cannot add to the path or climb out of it."""
    text = quote(str(value), safe="")
    return text.replace(".", "%2E") if text in (".", "..") else text
