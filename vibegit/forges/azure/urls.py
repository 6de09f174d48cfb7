"""Finding a repository's addresses on Azure DevOps, from a remote's URL."""

import re
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from vibegit.errors import ConfigError
from vibegit.forges.urls import path_segment
from vibegit.models import Frozen

_REMOTE = re.compile(
    r"""(?:(?P<scheme>[a-z+]+)://)?(?:(?P<user>[^/@:]*)(?::[^/]*)?@)?
    (?P<host>[\w.-]+)(?(scheme)(?P<port>:\d+)?/|:(?!//)/?)(?P<path>[^?#]*)""",
    re.VERBOSE,
)
_SSH_HOSTS = ("ssh.dev.azure.com", "vs-ssh.visualstudio.com")
_IN_COLLECTION = re.compile(r"(?:(?P<project>[^/]+)/)?_git/(?:_(?:optimized|full)/)?(?P<name>[^/]+)")
_COLLECTION_VARIABLES = ("AZURE_DEVOPS_URL", "SYSTEM_COLLECTIONURI")


class Site(Frozen):
    roots: tuple[str, ...]
    """Every address of the organization or collection. Requests go to the first."""
    directory: str
    """Where identities are kept: in the cloud, on a host of their own."""
    project: str
    name: str
    remote: str = ""
    """The address that git uses, if over HTTP, without any password."""

    def organization(self, *segments: str | int) -> str:
        return _under(self.roots[0], "_apis", *segments)

    def rest(self, *segments: str | int) -> str:
        return self.web("_apis", *segments)

    def git(self, *segments: str | int) -> str:
        return self.rest("git", "repositories", self.name, *segments)

    def pull(self, *segments: str | int) -> str:
        return self.git("pullrequests", *segments)

    def item(self, *segments: str | int) -> str:
        return self.rest("wit", "workitems", *segments)

    def web(self, *segments: str | int) -> str:
        return _under(self.roots[0], self.project, *segments)

    def repository(self, *segments: str | int) -> str:
        return self.web("_git", self.name, *segments)

    def within(self, url: str) -> str | None:
        """What follows the organization's address in `url`. None for any other, on the same host too."""
        root = next((root for root in self.roots if url.lower().startswith(f"{root.lower()}/")), None)
        return url[len(root) + 1 :] if root else None


def recognises(remote_url: str) -> bool:
    """Whether the remote is on Azure DevOps, or looks like one on a server that has yet to be named."""
    remote = _REMOTE.fullmatch(remote_url.strip())
    return bool(remote and (remote["host"].lower() in _SSH_HOSTS or "/_git/" in remote["path"]))


def locate(environ: Mapping[str, str], remote_url: str) -> Site:
    remote = _REMOTE.fullmatch(remote_url.strip())
    if not remote:
        raise _bad_remote()
    host, path = remote["host"].lower(), remote["path"].strip("/")
    roots, directory, rest = _in_cloud(host, path) or _on_premises(environ, host, path)
    found = _IN_COLLECTION.fullmatch(rest)
    if not found:
        raise _bad_remote()
    user = f"{remote['user']}@" if remote["user"] else ""
    address = f"{remote['scheme']}://{user}{host}{remote['port'] or ''}/{path}"
    # Git sends the token there, so plain HTTP counts only for a server that was named with it.
    trusted = remote["scheme"] in ("https", urlsplit(roots[0]).scheme)
    return Site(
        roots=roots,
        directory=directory,
        project=unquote(found["project"] or found["name"]),
        name=unquote(found["name"]),
        remote=address if trusted else "",
    )


def _in_cloud(host: str, path: str) -> tuple[tuple[str, ...], str, str] | None:
    if host in _SSH_HOSTS:
        organization, _, rest = path.removeprefix("v3/").partition("/")
        rest = rest.replace("/", "/_git/", 1)
    elif host == "dev.azure.com":
        organization, _, rest = path.partition("/")
    elif host.endswith(".visualstudio.com"):
        organization = host.removesuffix(".visualstudio.com")
        rest = re.sub("(?i)^DefaultCollection/", "", path)
    else:
        return None
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]*", organization):
        raise _bad_remote()
    roots = (f"https://dev.azure.com/{organization}", f"https://{organization}.visualstudio.com")
    return roots, f"https://vssps.dev.azure.com/{organization}", rest


def _on_premises(environ: Mapping[str, str], host: str, path: str) -> tuple[tuple[str, ...], str, str]:
    """Only a server that the user named gets the token: a remote may be on any service."""
    for root in (environ.get(name, "").strip().rstrip("/") for name in _COLLECTION_VARIABLES):
        named = urlsplit(root)
        prefix = f"{named.path}/".lstrip("/")
        if named.hostname == host and path.lower().startswith(prefix.lower()):
            return (root,), root, path[len(prefix) :]
    raise ConfigError(
        f"The remote is on {host}, in no collection that is known to be Azure DevOps.",
        f"For Azure DevOps Server, set AZURE_DEVOPS_URL=https://{host}/COLLECTION.",
    )


def _bad_remote() -> ConfigError:
    return ConfigError(
        "The remote does not name an Azure DevOps repository.",
        "Use one like https://dev.azure.com/ORGANIZATION/PROJECT/_git/REPOSITORY.",
    )


def _under(root: str, *segments: str | int) -> str:
    return "/".join([root, *map(path_segment, segments)])
