"""Chooses the forge that a remote is on."""

from collections.abc import Mapping

from vibegit.forges.azure import urls as azure_urls
from vibegit.forges.forge import Forge
from vibegit.forges.github import urls as github_urls


def is_forge(environ: Mapping[str, str], remote_url: str) -> bool:
    """False for a plain git remote. Does not check for a token."""
    return azure_urls.recognises(remote_url) or github_urls.recognises(environ, remote_url)


def connect(environ: Mapping[str, str], remote_url: str) -> Forge:
    """Sends nothing yet. Raises `ConfigError` if the forge is unknown, or there is no token for it."""
    # The adapters are imported late, as httpx is slow to load.
    if azure_urls.recognises(remote_url):
        from vibegit.forges.azure.forge import connect as azure

        return azure(environ, remote_url)
    from vibegit.forges.github.forge import connect as github

    return github(environ, remote_url)
