"""Downloading an issue's images, within limits on their number, size and type."""

import re
from collections.abc import Callable

import httpx

from vibegit.forges.records import Attachment, Images, Skipped

MAX_BYTES = 5_000_000
MAX_IMAGES = 10
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


class Unusable(Exception):
    """Why one image is left out."""


def download_all(urls: list[str], attached: list[str], download: Callable[[str], bytes], home: str) -> Images:
    """Downloads the `attached` ones of `urls`. `home` says where attachments are, for the message."""
    fetched, skipped = [], []
    for url in attached[:MAX_IMAGES]:
        try:
            data = download(url)
            fetched.append(Attachment(url=url, media_type=_media_type(data), data=data))
        except Unusable as why:
            skipped.append(Skipped(url=url, reason=str(why)))
        except httpx.RequestError as error:
            skipped.append(Skipped(url=url, reason=f"the download failed ({type(error).__name__})"))
    for url in attached[MAX_IMAGES:]:
        skipped.append(Skipped(url=url, reason=f"only {MAX_IMAGES} images are read"))
    skipped += [Skipped(url=url, reason=f"it is not attached {home}") for url in urls if url not in attached]
    return Images(fetched=tuple(fetched), skipped=tuple(skipped))


def content(response: httpx.Response, service: str) -> bytes:
    if response.status_code != 200:
        raise Unusable(f"{service} answered {response.status_code}")
    data = bytearray()
    for chunk in response.iter_bytes():
        data += chunk
        if len(data) > MAX_BYTES:
            raise Unusable(f"it is over {MAX_BYTES // 1_000_000} MB")
    return bytes(data)


def _media_type(data: bytes) -> str:
    for media_type, signature in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return media_type
    raise Unusable("it is not a PNG, JPEG, GIF or WebP image")
