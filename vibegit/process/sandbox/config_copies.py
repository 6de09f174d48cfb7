"""Copies of settings files with the credentials taken out, so that mirrors and identities still apply."""

import re
from collections.abc import Iterator
from pathlib import Path

from vibegit.process.sandbox.mounts import Mount, MountKind, at, readable
from vibegit.process.secrets import Secrets, without_url_credentials

_MAX_BYTES = 1024 * 1024
_MAX_INCLUDE_DEPTH = 10  # git's own limit

# One rule for INI, TOML and YAML alike. A value that only names a variable is no credential.
_CREDENTIAL = re.compile(
    r"""(?:token|pass|password|secret|_auth|authident|api[-_]?key|[:_-]key|extraheader|helper|cookiefile)"""
    r"""["']?(?:\s*[=:]|\s+(?=["']))\s*+(?!["']?\$\{\w+\}["']?\s*$)""",
    re.IGNORECASE,
)
_GIT_PATH = re.compile(
    r'^\s*(path|hookspath|excludesfile|attributesfile)\s*=\s*"?([^"\n]+?)"?\s*$', re.I | re.M
)


def read(path: Path) -> str:
    """The text of a small file, or nothing if it cannot be had."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return file.read(_MAX_BYTES).decode(errors="surrogateescape")
    except OSError:
        return ""


def cleaned(secrets: Secrets, *paths: Path) -> Iterator[Mount]:
    for path in paths:
        if text := read(path):
            yield from at(
                MountKind.COPY, path, _without_credentials(text, secrets).encode(errors="surrogateescape")
            )


def cleaned_git_config(secrets: Secrets, path: Path, home: Path, depth: int = 0) -> Iterator[Mount]:
    """Also cleans the files that it includes, and shows those that it names."""
    yield from cleaned(secrets, path)
    for key, value in _GIT_PATH.findall(read(path)):
        named = home / value[2:] if value.startswith("~/") else Path(value)
        if key.lower() != "path":
            yield from readable(named) if named.is_absolute() else ()
        elif depth < _MAX_INCLUDE_DEPTH:
            yield from cleaned_git_config(secrets, path.parent / named, home, depth + 1)


def _without_credentials(text: str, secrets: Secrets) -> str:
    lines = without_url_credentials(re.sub(r"\\\r?\n", "", text)).splitlines(keepends=True)
    kept = (
        line for line in lines if not line.lstrip().startswith(("#", ";")) and not _CREDENTIAL.search(line)
    )
    return secrets.redact("".join(kept))
