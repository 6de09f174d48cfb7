"""Speaking HTTP to GitHub: paging, conditional requests and rate limits."""

import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from typing import TypeVar

import httpx
from pydantic import BaseModel

from vibegit.forges.errors import ForgeError, Unavailable
from vibegit.forges.github.failures import (
    CHECK_ADDRESS,
    _error_body,
    _graphql_error,
    _http_error,
    _rate_limit_wait,
)
from vibegit.forges.github.urls import Site
from vibegit.forges.http import ForgeClient

M = TypeVar("M", bound=BaseModel)

_REMEMBERED = 512
_BURST = 20


class Api(ForgeClient):
    service = "GitHub"
    check_address = CHECK_ADDRESS

    def __init__(
        self,
        site: Site,
        token: str,
        *,
        transport: httpx.BaseTransport | None = None,
        sleep: Callable[[float], None] = time.sleep,
        now: Callable[[], float] = time.time,
    ) -> None:
        super().__init__(token, sleep, now)
        self.site = site
        self.http = httpx.Client(transport=transport, timeout=30, headers={"User-Agent": "vibegit"})
        self._lock = threading.Lock()
        self._seen: OrderedDict[httpx.URL, httpx.Response] = OrderedDict()
        self._writes: deque[float] = deque(maxlen=_BURST)

    def get(self, shape: type[M], url: str) -> M:
        return self._read(shape, self._get(httpx.URL(url)))

    def pages(self, shape: type[M], url: str, **query: str) -> Iterator[M]:
        address = httpx.URL(url, params={**query, "per_page": 100})
        while True:
            response = self._get(address)
            yield self._read(shape, response)
            if "next" not in response.links:
                return
            address = address.join(response.links["next"]["url"])
            if origin(address) != origin(httpx.URL(self.site.api)):
                raise ForgeError(
                    f"GitHub's next page is on another host, {address.host}.", "Check GITHUB_API_URL."
                )

    def write(self, shape: type[M], method: str, url: str, body: Mapping[str, object]) -> M:
        """Only a PATCH is sure to be harmless twice. Any other raises `Unconfirmed` if its answer is lost."""
        self._pace()
        return self._read(shape, self._send(method, httpx.URL(url), body, repeatable=method == "PATCH"))

    def graphql(self, shape: type[M], query: str, **variables: object) -> M:
        """Every mutation in use sets a state, so it can be repeated like a query."""
        if query.lstrip().startswith("mutation"):
            self._pace()
        body = {"query": query, "variables": variables}
        response = self._send("POST", httpx.URL(self.site.graphql), body, repeatable=True)
        if faults := _error_body(response).faults:
            raise _graphql_error(faults, self.token)
        return self._read(shape, response)

    def _get(self, url: httpx.URL) -> httpx.Response:
        """An answer of "not modified" costs no quota."""
        known = self._seen.get(url)
        condition = {"If-None-Match": known.headers["etag"]} if known else {}
        response = self._send("GET", url, None, repeatable=True, headers=condition)
        if known and response.status_code == 304:
            response = self._unless_full(url, known)
        if "etag" in response.headers:
            self._remember(url, response)
        return response

    def _unless_full(self, url: httpx.URL, known: httpx.Response) -> httpx.Response:
        """A full last page stays the same when a page is added after it, so its old links prove nothing."""
        if "per_page" not in url.params or "next" in known.links:
            return known
        items = known.json()
        full = isinstance(items, list) and len(items) >= int(url.params["per_page"])
        return self._send("GET", url, None, repeatable=True) if full else known

    def _remember(self, url: httpx.URL, response: httpx.Response) -> None:
        with self._lock:
            self._seen[url] = response
            self._seen.move_to_end(url)
            if len(self._seen) > _REMEMBERED:
                self._seen.popitem(last=False)

    def _pace(self) -> None:
        """Averages one write a second, as GitHub asks, without slowing a short burst."""
        with self._lock:
            wait = self._writes[0] + _BURST - self._now() if len(self._writes) == _BURST else 0
            self._writes.append(self._now() + max(wait, 0))
        if wait > 0:
            self._sleep(wait)

    def _send(
        self,
        method: str,
        url: httpx.URL,
        body: Mapping[str, object] | None,
        *,
        repeatable: bool,
        headers: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        request = self.http.build_request(
            method, url, json=body, headers={**self.headers(), **(headers or {})}
        )
        return self._exchange(request, repeatable=repeatable)

    def _transmit(self, request: httpx.Request, attempt: int) -> httpx.Response:
        # A renamed repository redirects. httpx drops the token if a redirect leaves the origin.
        response = self.http.send(request, follow_redirects=True)
        if (wait := _rate_limit_wait(response, self._now(), attempt)) is not None:
            raise Unavailable(
                "GitHub's rate limit is used up.", datetime.fromtimestamp(self._now() + wait, UTC)
            )
        if response.is_client_error:
            raise _http_error(response, self.token)
        return response

    def headers(self) -> dict[str, str]:
        return {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {self.token}",
            "X-GitHub-Api-Version": "2022-11-28",
        }


def origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port
