"""Speaking HTTP to Azure DevOps: versions, paging and throttling."""

import re
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import TypeVar

import httpx
from pydantic import BaseModel

from vibegit.forges.azure import models
from vibegit.forges.azure.failures import CHECK_ADDRESS, _http_error, _wants_sign_in
from vibegit.forges.azure.urls import Site
from vibegit.forges.errors import Unavailable
from vibegit.forges.http import LONGEST_WAIT_SECS, ForgeClient

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")

VERSION = "7.1"
PAGE = 200


class Api(ForgeClient):
    """In a query, `top` and `skip` and `expand` are sent with the `$` that Azure DevOps wants."""

    service = "Azure DevOps"
    check_address = CHECK_ADDRESS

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
        self.authorization = (
            f"Bearer {token}" if bearer else f"Basic {b64encode(f':{token}'.encode()).decode()}"
        )
        headers = {"Authorization": self.authorization, "X-TFS-FedAuthRedirect": "Suppress"}
        self.http = httpx.Client(timeout=60, headers=headers | {"User-Agent": "vibegit"})
        self._quiet_until = 0.0

    @cached_property
    def me(self) -> str:
        url = self.site.organization("connectionData")
        return self.get(models.ConnectionData, url, version="7.1-preview.1").authenticated_user.id

    @cached_property
    def repository(self) -> models.Repo:
        """For its ids, which never change."""
        return self.get(models.Repo, self.site.git())

    def get(self, shape: type[M], url: str, **query: str | int) -> M:
        return self.send(shape, "GET", url, None, repeatable=True, **query)

    def every(self, shape: type[models.Many[T]], url: str, **query: str | int) -> Iterator[T]:
        """A list that is paged by position."""
        skip = 0
        while True:
            page = self.get(shape, url, top=PAGE, skip=skip, **query).value
            yield from page
            if len(page) < PAGE:
                return
            skip += PAGE

    def send(
        self, shape: type[M], method: str, url: str, body: object, *, repeatable: bool, **query: str | int
    ) -> M:
        headers = {"Accept": "application/json"}
        if method == "PATCH" and re.search(r"/wit/workitems/\d+$", url):
            headers["Content-Type"] = "application/json-patch+json"
        request = self.http.build_request(method, url, params=_parameters(query), json=body, headers=headers)
        return self._read(shape, self._exchange(request, repeatable=repeatable))

    def _transmit(self, request: httpx.Request, attempt: int) -> httpx.Response:
        wait = self._quiet_until - self._now()
        if wait > LONGEST_WAIT_SECS:
            raise self._throttled()
        if wait > 0:
            self._sleep(wait)
        response = self.http.send(request)
        # It comes with a success too. That request is done, and it is the next that has to wait.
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
    return {names.get(name, name): value for name, value in ({"version": VERSION} | query).items()}
