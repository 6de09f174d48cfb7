from typing import NamedTuple

import httpx
import pytest

from vibegit.forges.github.api import Api
from vibegit.forges.github.issues import fetch_images
from vibegit.forges.github.urls import locate
from vibegit.forges.images import MAX_BYTES, MAX_IMAGES

PNG = b"\x89PNG\r\n\x1a\n pixels"
ATTACHED = "https://github.com/user-attachments/assets/abc"


def images_of(github, forge, body):
    return forge.images(forge.issue(github.maintainer.open_issue("Task", body).number), body)


def test_a_jobs_token_reads_a_private_repositorys_images(github, forge):
    first, second, hidden = (github.maintainer.attach(PNG + end) for end in (b"1", b"2", b"3"))
    found = images_of(
        github, forge, f'![a]({first})\n\n<img width="9" src="{second}" />\n\n<!-- ![c]({hidden}) -->'
    )
    assert [(image.url, image.media_type, image.data) for image in found.fetched] == [
        (first, "image/png", PNG + b"1"),
        (second, "image/png", PNG + b"2"),
    ]
    assert found.skipped == ()


def test_an_image_of_an_earlier_version_is_read_with_a_persons_token(github, forge_as, issue):
    text = f"![]({github.maintainer.attach(PNG)})"
    assert forge_as(github.token_for("maintainer")).images(issue, text).fetched[0].data == PNG


def test_what_cannot_be_used_is_skipped_with_the_reason(github, forge):
    urls = [github.maintainer.attach(PNG + bytes(MAX_BYTES)), github.maintainer.attach(b"<svg/>")]
    urls += [f"{github.url}/user-attachments/assets/gone{number}" for number in range(MAX_IMAGES - 1)]
    found = images_of(github, forge, " ".join(f"![]({url})" for url in urls))
    assert found.fetched == ()
    assert list(dict.fromkeys(image.reason for image in found.skipped)) == [
        "it is over 5 MB",
        "it is not a PNG, JPEG, GIF or WebP image",
        "GitHub answered 404",
        "only 10 images are read",
    ]


class Download(NamedTuple):
    images: tuple
    asked: list
    """Each host that got a request, and whether that carried the token."""


def fetch(url, redirect=None):
    """With GitHub's public host names, through a transport that opens no socket."""
    asked = []

    def answer(request):
        if request.url.path == "/graphql":
            return httpx.Response(200, json={"data": {"it": {"it": {"bodyHTML": ""}}}})
        asked.append((request.url.host, "authorization" in request.headers))
        if redirect and request.url.host == "github.com":
            return httpx.Response(302, headers={"Location": redirect})
        return httpx.Response(200, content=PNG)

    api = Api(
        locate({"GITHUB_REPOSITORY": "example/project"}), "made-up", transport=httpx.MockTransport(answer)
    )
    return Download(fetch_images(api, 1, f"![]({url})").fetched, asked)


@pytest.mark.parametrize(
    "url",
    [
        "https://elsewhere.invalid/a.png",
        "https://github.com.elsewhere.invalid/user-attachments/assets/abc",
        "https://github.com@elsewhere.invalid/user-attachments/assets/abc",
        "http://github.com/user-attachments/assets/abc",
        "https://github.com:8443/user-attachments/assets/abc",
        "https://github.com/user-attachments/assets/../../example/private/raw/trunk/a.png",
        "https://github.com/user-attachments/assets/%2e%2e%2fsettings",
        "https://github-production-user-asset-1.s3.amazonaws.com/a.png",
        "https://xn--/a.png",
        "a.png",
    ],
)
def test_no_other_address_is_asked_directly_or_by_redirect(url):
    direct = fetch(url)
    assert direct.images == ()
    assert direct.asked == []
    if url.startswith("http") and "xn--" not in url:
        redirected = fetch(ATTACHED, redirect=url)
        assert redirected.images == ()
        assert redirected.asked == [("github.com", True)]


def test_the_token_does_not_follow_a_redirect_to_storage():
    store = "private-user-images.githubusercontent.com"
    download = fetch(ATTACHED, f"https://{store}/1/abc.png")
    assert len(download.images) == 1
    assert download.asked == [("github.com", True), (store, False)]
