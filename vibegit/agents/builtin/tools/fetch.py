"""The tool that reads pages from the hosts in `security.allow_hosts`."""

import zlib
from collections.abc import Sequence
from contextlib import closing
from urllib.parse import unquote

import httpx
from pydantic import Field

from vibegit import hosts, tls
from vibegit.agents.builtin.messages import ToolSpec
from vibegit.agents.builtin.tools.background import Background, result_of
from vibegit.agents.builtin.tools.base import ToolContext, ToolInput
from vibegit.agents.builtin.tools.paths import ToolError
from vibegit.agents.call import Call
from vibegit.process.secrets import MARK
from vibegit.text import names, one_line

_MOST_SECS = 60
_MOST_BYTES = 3_000_000
_MOST_REDIRECTS = 5
_HTML = ("text/html", "application/xhtml+xml")
_HEADERS = {
    "user-agent": "vibegit",
    "accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "accept-encoding": "gzip",
}


class FetchPage(ToolInput):
    """Get a web page or another text by its URL, such as a library's documentation.

    HTML comes as Markdown. A long page is cut, and the result names a file with all of it: read that, and do not
    fetch the page again. No login is sent, and no script is run.
    """

    url: str = Field(description="An http or https address.")

    @property
    def subject(self) -> str:
        return self.url

    @classmethod
    def can_work(cls, call: Call) -> bool:
        return bool(call.shell.security.allow_hosts)

    @classmethod
    def spec(cls, name: str, call: Call) -> ToolSpec:
        spec = super().spec(name, call)
        allowed = names(call.shell.security.allow_hosts, shown=50)
        return ToolSpec(
            name, f"{spec.description}\nThe hosts that you may fetch from: {allowed}.", spec.schema
        )

    def run(self, context: ToolContext) -> str:
        shell = context.call.shell
        if any(MARK in form or shell.secrets.find(form) for form in (self.url, unquote(self.url))):
            raise ToolError("The URL holds a secret, so it was not fetched.")
        seconds = min(_MOST_SECS, context.call.command_timeout_secs)
        with closing(Background()) as background:
            try:
                work = background.start(_fetch(self.url.strip(), shell.security.allow_hosts))
                url, text = result_of(work, seconds, context.deadline.check)
            except TimeoutError:
                raise ToolError(f"The page did not arrive within {seconds:g} seconds.") from None
            except (httpx.HTTPError, httpx.InvalidURL, zlib.error, ImportError, ValueError) as error:
                # The last two also come from the proxy and certificate settings in the environment.
                raise ToolError(f"It could not be fetched: {str(error) or type(error).__name__}") from error
        return context.material(shell.secrets.redact(str(url)), text.strip() or "[The page has no text.]")


async def _fetch(address: str, allowed: Sequence[str]) -> tuple[httpx.URL, str]:
    """The address that redirects led to, and its text."""
    url = httpx.URL(address)
    for redirects in range(_MOST_REDIRECTS + 1):
        host = _allowed_host(url, allowed, f"It redirects to {one_line(str(url))}. " if redirects else "")
        async with (
            httpx.AsyncClient(timeout=None, verify=tls.context(), trust_env=not host.is_loopback) as client,
            client.stream("GET", url, headers=_HEADERS) as response,
        ):
            if response.next_request:
                url = response.next_request.url
            elif response.is_success:
                return url, _as_text(response, await _body(response))
            else:
                reason = httpx.codes.get_reason_phrase(response.status_code)
                raise ToolError(f"The server answered {response.status_code} {reason}".strip() + ".")
    raise ToolError(f"It redirects more than {_MOST_REDIRECTS} times.")


def _allowed_host(url: httpx.URL, allowed: Sequence[str], lead: str) -> hosts.Host:
    """By the parts that httpx will connect to, since two parsers can read one address differently."""
    host = hosts.of_url(f"{url.scheme}://{url.netloc.decode()}")
    if host is None or url.userinfo:
        raise ToolError(f"{lead}Only an http or https address without a login can be fetched.")
    if not any(hosts.parse(entry).covers(host) for entry in allowed):
        raise ToolError(f"{lead}{host} is not in security.allow_hosts, which only the user can change.")
    return host


async def _body(response: httpx.Response) -> bytes:
    """A little over the limit at most. httpx itself would unpack a chunk whatever its size."""
    encoding = response.headers.get("content-encoding", "").lower()
    if encoding not in ("", "identity", "gzip"):
        raise ToolError(f"The page is compressed with {one_line(encoding, 40)}, which cannot be read.")
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        if len(body) > _MOST_BYTES:
            break
    if encoding == "gzip":
        return zlib.decompressobj(wbits=zlib.MAX_WBITS | 16).decompress(body, _MOST_BYTES + 1)
    return bytes(body)


def _as_text(response: httpx.Response, body: bytes) -> str:
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    kept = body[:_MOST_BYTES]
    if kind in _HTML:
        from vibegit.agents.builtin.tools.html import as_markdown

        text = as_markdown(kept, response.charset_encoding, response.url)
    else:
        try:
            text = kept.decode(response.charset_encoding or "utf-8", errors="replace")
        except (LookupError, ValueError):  # the server may name any codec, also one that is not for text
            text = kept.decode(errors="replace")
        if "\0" in text or kind == "application/pdf":
            raise ToolError(f"It is not text, but {one_line(kind, 60) or 'binary data'}.")
    return text if kept == body else f"[Only its first {_MOST_BYTES:,} bytes were read.]\n{text}"
