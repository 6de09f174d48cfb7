"""A host with an optional port, as `security.allow_hosts` and a proxy request name one."""

import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

LOOPBACK = ("localhost", "127.0.0.1", "::1")

_SHAPE = re.compile(r"(?:\[(?P<address>[^\]%]+)\]|(?P<name>[^\s:/@\[\]]+))(?::(?P<port>[0-9]{1,5}))?")
_NAME = re.compile(r"[a-z0-9_][a-z0-9_-]{0,62}(?:\.[a-z0-9_][a-z0-9_-]{0,62})*")
_MAX_NAME = 253
_MAX_PORT = 65_535
_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Host:
    name: str
    port: int | None = None
    """None means every port."""

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name

    @property
    def is_loopback(self) -> bool:
        return self.name in LOOPBACK

    def covers(self, other: "Host") -> bool:
        same_name = self.name == other.name or (self.is_loopback and other.is_loopback)
        return same_name and self.port in (None, other.port)


def parse(text: str) -> Host:
    """Raises ValueError, with what to write instead."""
    if "://" in text:
        example = of_url(text) or "example.com"
        raise ValueError(f'write a host and no URL, such as "{example}"')
    if "*" in text or text.startswith("."):
        raise ValueError(f"{text!r} is a pattern: name each host in full")
    found = _SHAPE.fullmatch(text)
    name = _normal_name(found["name"], found["address"]) if found else None
    if not found or not name:
        raise ValueError(
            f'{text!r} is no host or host:port, such as "example.com", "localhost:5432" or "[::1]:8080"'
        )
    port = int(found["port"]) if found["port"] else None
    if port is not None and not 1 <= port <= _MAX_PORT:
        raise ValueError(f"the port of {text!r} must be from 1 to {_MAX_PORT}")
    return Host(name, port)


def of_url(url: str) -> Host | None:
    """The host and port of an HTTP or HTTPS address. None for anything else."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in _DEFAULT_PORTS:
            host = parse(parts.netloc.rpartition("@")[2])
            return Host(host.name, host.port or _DEFAULT_PORTS[parts.scheme])
    return None


def _normal_name(name: str | None, address: str | None) -> str | None:
    try:
        if name is None:
            return str(ipaddress.IPv6Address(address))
        plain = name.removesuffix(".").encode("idna").decode().lower()
    except ValueError:
        return None
    return plain if _NAME.fullmatch(plain) and len(plain) <= _MAX_NAME else None
