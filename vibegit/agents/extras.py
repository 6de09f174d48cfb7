"""Checks that an extra's SDK is installed, without importing it, which takes seconds."""

import re
from contextlib import suppress

from vibegit.errors import ConfigError

# By extra: the package, and its oldest version that works.
_SDKS = {"acp": ("agent-client-protocol", (1, 2)), "mcp": ("mcp", (2, 4))}


def check_extra(extra: str, user: str) -> None:
    """Raises ConfigError, which says that `user` needs the package."""
    from importlib import metadata

    package, oldest = _SDKS[extra]
    with suppress(metadata.PackageNotFoundError):
        if tuple(map(int, re.findall(r"\d+", metadata.version(package))[:2])) >= oldest:
            return
    raise ConfigError(
        f"{user} needs the package {package}, {oldest[0]}.{oldest[1]} or later.",
        f"Install vibegit again with its extra, as in: pip install '.[{extra}]'",
        code="missing_extra",
    )
