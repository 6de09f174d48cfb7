"""Fetching an issue's images, from GitHub's attachment hosts and nowhere else."""

import html
import re

import httpx
from pydantic import Field

from vibegit.forges.github.api import Api, origin
from vibegit.forges.github.graphql import Node, read
from vibegit.forges.github.urls import PUBLIC, Site
from vibegit.forges.hidden_text import image_urls
from vibegit.forges.images import Unusable, content, gather
from vibegit.forges.records import Images

_MAX_HOPS = 4
# Whole names: anyone can register a bucket whose name merely looks like GitHub's.
_PUBLIC_STORES = (
    "user-images.githubusercontent.com",
    "private-user-images.githubusercontent.com",
    "github-production-user-asset-6210df.s3.amazonaws.com",
)


class _Rendered(Node):
    markup: str = Field(alias="bodyHTML")


def fetch_images(api: Api, number: int, text: str) -> Images:
    urls = image_urls(text)
    attached = [url for url in urls if _is_attachment(api.site, url)]
    signed = _signed_urls(api, number) if attached else []
    return gather(urls, attached, lambda url: _download(api, _source(url, signed)), "on GitHub")


def _is_attachment(site: Site, address: str) -> bool:
    try:
        url = httpx.URL(address)
        server = httpx.URL(site.server)
        if url.userinfo:
            return False
        if origin(url) != origin(server):
            stores = _PUBLIC_STORES if site.server == PUBLIC else (f"media.{server.host}",)
            return url.scheme == "https" and url.port is None and url.host in stores
    except (httpx.InvalidURL, UnicodeError):
        return False
    repository = re.escape(f"{site.owner}/{site.name}")
    folders = rf"user-attachments/assets|storage/user/\d+/files|{repository}/assets/\d+"
    return bool(re.fullmatch(rf"/(?:{folders})/[\w-]+", url.path, re.IGNORECASE))


def _signed_urls(api: Api, number: int) -> list[str]:
    """A job's token cannot open a private repository's attachments, but the rendered body links to copies."""
    markup = read(api, _Rendered, "issue", number, "bodyHTML").markup
    sources = map(html.unescape, re.findall(r'<img\s[^>]*?(?<![\w-])src="([^"]+)"', markup))
    return [source for source in sources if _is_attachment(api.site, source)]


def _source(url: str, signed: list[str]) -> httpx.URL:
    name = httpx.URL(url).path.rpartition("/")[2]
    return httpx.URL(next((copy for copy in signed if name and name in httpx.URL(copy).path), url))


def _download(api: Api, url: httpx.URL) -> bytes:
    for _ in range(_MAX_HOPS):
        headers = {"Accept-Encoding": "identity"}
        if origin(url) == origin(httpx.URL(api.site.server)):
            headers["Authorization"] = f"Bearer {api.token}"
        with api.http.stream("GET", url, headers=headers) as response:
            if response.next_request is None:
                return content(response, "GitHub")
            url = response.next_request.url
        if not _is_attachment(api.site, str(url)):
            raise Unusable("it redirects away from GitHub's attachments")
    raise Unusable("it redirects too often")
