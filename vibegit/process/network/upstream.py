"""The user's own proxy, through which vibe's passes what it allows."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from vibegit import hosts
from vibegit.hosts import Host
from vibegit.process.network.registries import proxy_in_settings


@dataclass(frozen=True)
class Upstream:
    host: Host
    uses_tls: bool
    headers: tuple[tuple[bytes, bytes], ...]
    """Its password, which commands never see."""


class Upstreams:
    def __init__(self, env: Mapping[str, str]) -> None:
        fallback = _variable(env, "all_proxy") or proxy_in_settings(env)
        self._urls = {scheme: _variable(env, f"{scheme}_proxy") or fallback for scheme in ("http", "https")}
        self._exempt = _variable(env, "no_proxy")

    def choose(self, target: Host, scheme: str) -> Upstream | None:
        """None is a direct connection. Raises ConnectionError for a proxy that cannot be used."""
        url = self._urls[scheme]
        if not url or target.is_loopback or proxy_bypass_environment(str(target), {"no": self._exempt}):
            return None
        if "://" not in url:
            url = f"http://{url}"
        host = hosts.of_url(url)
        if host is None:
            raise ConnectionError(f"set {scheme.upper()}_PROXY to an http:// or https:// address")
        parts = urlsplit(url)
        if parts.username is None:
            return Upstream(host, parts.scheme == "https", ())
        login = base64.b64encode(f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode())
        return Upstream(host, parts.scheme == "https", ((b"Proxy-Authorization", b"Basic " + login),))


def _variable(env: Mapping[str, str], name: str) -> str:
    return env.get(name) or env.get(name.upper(), "")
