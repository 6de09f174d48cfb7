"""Fetching a work item's images, from the organization's own attachments and nowhere else."""

import re

from vibegit.forges.azure.api import VERSION, Api
from vibegit.forges.hidden_text import image_urls
from vibegit.forges.images import content, gather
from vibegit.forges.records import Images

_ATTACHMENT = re.compile(r"(?:[^/?#]+/){0,2}_apis/wit/attachments/([0-9a-f-]{36})(?:\?.*)?", re.IGNORECASE)


def fetch_images(api: Api, text: str) -> Images:
    urls = image_urls(text)
    ids = {url: found[1] for url in urls if (found := _ATTACHMENT.fullmatch(api.site.within(url) or ""))}
    return gather(urls, list(ids), lambda url: _download(api, ids[url]), "in this organization")


def _download(api: Api, attachment: str) -> bytes:
    """Only the id is taken from the address, which is a person's text. No redirect is followed."""
    url, headers = api.site.rest("wit", "attachments", attachment), {"Accept-Encoding": "identity"}
    with api.http.stream("GET", url, params={"api-version": VERSION}, headers=headers) as response:
        return content(response, "Azure DevOps")
