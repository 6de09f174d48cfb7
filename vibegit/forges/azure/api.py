"""The HTTP client for Azure DevOps: versions, paging, throttling and errors."""

import re
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import cached_property
from itertools import count

import httpx

from vibegit import tls
from vibegit.forges.azure import models
from vibegit.forges.azure.urls import Site
from vibegit.forges.errors import Forbidden, ForgeError, Invalid, NotFound, TokenRejected, Unavailable
from vibegit.forges.http import LONGEST_WAIT_SECS, ForgeClient, M, T, read_leniently, redacted

PAGE = 200
SCOPES = "Code (read and write), Work Items (read and write) and Build (read)"


class Api(ForgeClient):
    """In a query, `top` and `skip` and `expand` are sent with the `$` that Azure DevOps wants."""

    service = "Azure DevOps"
    check_address = "Check the remote, AZURE_DEVOPS_URL and any proxy."

    def __init__(
        self,
        site: Site,
        token: str,
        *,
        bearer: bool = False,
        sleep: Callable[[float], None] = time.sleep,
        now: Callable[[], float] = time.time,
    ) -> None:
        super().__init__(token, sleep, now)
        self.site = site
        credentials = b64encode(f":{token}".encode()).decode()
        self.authorization = f"Bearer {token}" if bearer else f"Basic {credentials}"
        headers = {"Authorization": self.authorization, "X-TFS-FedAuthRedirect": "Suppress"}
        self.http = httpx.Client(
            verify=tls.context(), timeout=60, headers=headers | {"User-Agent": "vibegit"}
        )
        self._quiet_until = 0.0

    @cached_property
    def me(self) -> str:
        url = self.site.organization("connectionData")
        return self.get(models.ConnectionData, url, version="7.1-preview.1").authenticated_user.id

    @cached_property
    def repository(self) -> models.Repo:
        """Cached, so use it only for its ids, which never change."""
        return self.get(models.Repo, self.site.git())

    def get(self, shape: type[M], url: str, **query: str | int) -> M:
        return self.send(shape, "GET", url, None, repeatable=True, **query)

    def items(self, shape: type[T], url: str, **query: str | int) -> tuple[T, ...]:
        return self.get(models.Many[shape], url, **query).value  # type: ignore[valid-type]

    def every(self, shape: type[T], url: str, **query: str | int) -> Iterator[T]:
        """All items of a list that is paged by offset."""
        for skip in count(step=PAGE):
            page = self.items(shape, url, top=PAGE, skip=skip, **query)
            yield from page
            if len(page) < PAGE:
                return

    def send(
        self, shape: type[M], method: str, url: str, body: object, *, repeatable: bool, **query: str | int
    ) -> M:
        headers = {"Accept": "application/json"}
        if method == "PATCH" and re.search(r"/wit/workitems/\d+$", url):
            headers["Content-Type"] = "application/json-patch+json"
        request = self.http.build_request(method, url, params=_parameters(query), json=body, headers=headers)
        return self._read(shape, self._exchange(request, repeatable=repeatable))

    def stream(self, url: str, headers: dict[str, str]) -> AbstractContextManager[httpx.Response]:
        return self.http.stream("GET", url, params=_parameters({}), headers=headers)

    def _transmit(self, request: httpx.Request, attempt: int) -> httpx.Response:
        wait = self._quiet_until - self._now()
        if wait > LONGEST_WAIT_SECS:
            raise self._throttled()
        if wait > 0:
            self._sleep(wait)
        response = self.http.send(request)
        # Retry-After can come with a success too, and then delays the next request.
        after = response.headers.get("retry-after", "")
        if after.isdecimal() or response.status_code == 429:
            self._quiet_until = self._now() + (int(after) if after.isdecimal() else 30)
        if response.status_code == 429:
            raise self._throttled()
        if not response.is_server_error and (_wants_sign_in(response) or not response.is_success):
            raise _http_error(response, self.token)
        return response

    def _throttled(self) -> Unavailable:
        until = datetime.fromtimestamp(self._quiet_until, UTC)
        return Unavailable("Azure DevOps is throttling this account.", until)


def _parameters(query: dict[str, str | int]) -> dict[str, str | int]:
    names = {"version": "api-version", "top": "$top", "skip": "$skip", "expand": "$expand"}
    return {names.get(name, name): value for name, value in ({"version": "7.1"} | query).items()}


def _wants_sign_in(response: httpx.Response) -> bool:
    """A bad token often gets no 401, but a sign-in page with status 200, or a redirect to one."""
    page = response.is_success and response.headers.get("content-type", "").startswith("text/html")
    return page or response.status_code in (203, 302, 401)


def _http_error(response: httpx.Response, token: str) -> ForgeError:
    if _wants_sign_in(response):
        return TokenRejected(
            "Azure DevOps rejects the token.",
            f"It is wrong, expired, another organization's, or lacks a scope. Set one with {SCOPES}.",
        )
    request = response.request
    why = redacted(read_leniently(models.ErrorBody, response).message or response.reason_phrase, token, 500)
    cause = f"Azure DevOps answered {response.status_code} to {request.method} {request.url.path}: {why}."
    match response.status_code:
        case 403:
            return Forbidden(cause, "Check the permissions of the token's account in the project's settings.")
        case 404:
            return NotFound(cause, "Check the name or number, and that the token can see the project.")
        case 400 if "out of range for this server" in why:
            return ForgeError(cause, "Use Azure DevOps Server 2022.1 or later.")
        case 400 | 409 | 412:
            return Invalid(cause)
    return ForgeError(cause, Api.check_address)
