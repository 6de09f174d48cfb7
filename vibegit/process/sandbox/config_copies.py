"""Copies of settings files with the credentials taken out, so that mirrors and identities still apply."""

import re
from collections.abc import Iterator
from pathlib import Path

from vibegit.process.sandbox.mounts import Mount, MountKind, at, real
from vibegit.process.secrets import Secrets, without_url_credentials

_MAX_BYTES = 1024 * 1024

# One rule for INI, TOML and YAML alike. A value that only names a variable is no credential.
_CREDENTIAL = re.compile(
    r"""(?:token|pass|password|secret|_auth|authident|api[-_]?key|[:_-]key|extraheader|helper|cookiefile)"""
    r"""["']?(?:\s*[=:]|\s+(?=["']))\s*+(?!["']?\$\{\w+\}["']?\s*$)""",
    re.IGNORECASE,
)


def read(path: Path, limit: int = _MAX_BYTES) -> str:
    """The start of a regular file as text, or nothing if it cannot be read."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return file.read(limit).decode(errors="surrogateescape")
    except OSError:
        return ""


def cleaned(secrets: Secrets, *paths: Path) -> Iterator[Mount]:
    for path in paths:
        if text := safe_part(path, read(path)):
            data = _without_credentials(text, secrets).encode(errors="surrogateescape")
            yield from at(MountKind.COPY, path, data)


def safe_part(path: Path, text: str) -> str:
    """Only the mirrors of Maven's and Bundler's settings, since a credential there can have any name."""
    if path.match(".m2/settings.xml"):
        mirrors = re.search(r"(?s)<mirrors>.*</mirrors>", re.sub(r"(?s)<!--.*?-->", "", text))
        return f"<settings>{mirrors[0]}</settings>\n" if mirrors else ""
    if path.match(".bundle/config"):
        lines = re.findall(r"(?m)^BUNDLE_MIRROR__.*", text)
        return "\n".join(("---", *lines, "")) if lines else ""
    return text


def with_includes(home: Path, *configs: Path) -> list[Path]:
    """Git config files, and those that they include."""
    found = list(configs)
    seen = set(map(real, found))
    for config in found:  # it grows meanwhile
        for path in git_paths("path", home, config):
            if real(config.parent / path) not in seen:
                seen.add(real(config.parent / path))
                found.append(config.parent / path)
    return found


def git_paths(keys: str, home: Path, *configs: Path) -> list[Path]:
    """The values, in git config files, of the keys that match a pattern."""
    setting = re.compile(rf'^\s*(?:{keys})\s*=\s*"?([^"\n]+?)"?\s*$', re.IGNORECASE | re.MULTILINE)
    values = [value for config in configs for value in setting.findall(read(config))]
    return [home / value[2:] if value.startswith("~/") else Path(value) for value in values]


def _without_credentials(text: str, secrets: Secrets) -> str:
    lines = without_url_credentials(re.sub(r"\\\r?\n", "", text)).splitlines(keepends=True)
    kept = (
        line for line in lines if not line.lstrip().startswith(("#", ";")) and not _CREDENTIAL.search(line)
    )
    return secrets.redact("".join(kept))
