"""What the forges' HTTP clients share: retries, parsing, and passing the token to git."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from vibegit.errors import ConfigError
from vibegit.forges.errors import ForgeError, Unavailable, Unconfirmed
from vibegit.models import explain
from vibegit.text import one_line

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")

ATTEMPTS = 4
LONGEST_WAIT_SECS = 120
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class ForgeClient(ABC):
    service: ClassVar[str]
    check_address: ClassVar[str]
    """The remedy for a response that does not look like the service's."""

    def __init__(self, token: str, sleep: Callable[[float], None], now: Callable[[], float]) -> None:
        # Checked here because the HTTP library would quote a malformed header in its error.
        if not re.fullmatch(r"[!-~]+", token):
            cause = f"The {self.service} token holds a space or an unusual character."
            raise ConfigError(cause, "Copy it again.", code="bad_token")
        self.token = token
        self._sleep = sleep
        self._now = now

    def retry(self, write: Callable[[], T]) -> T:
        """Repeats `write` if its response is lost. It must first check whether it has already happened."""
        for attempt in range(ATTEMPTS - 1):
            try:
                return write()
            except Unconfirmed:
                self._sleep(2.0**attempt)
        return write()

    def poll(self, read: Callable[[], T], ready: Callable[[T], bool], waits: int = ATTEMPTS) -> T:
        """Reads, with back-off, until the result is ready. Returns the last result even if it is not."""
        for attempt in range(waits):
            found = read()
            if ready(found):
                return found
            self._sleep(2.0**attempt)
        return read()

    @abstractmethod
    def _transmit(self, request: httpx.Request, attempt: int) -> httpx.Response:
        """Sends it once. Raises for a rate limit or a 4xx, but returns a 5xx."""

    def _exchange(self, request: httpx.Request, *, repeatable: bool) -> httpx.Response:
        """Sends with retries. If not `repeatable`, a lost response raises `Unconfirmed`."""
        attempt = 0
        while True:
            try:
                return self._once(request, attempt, Unavailable if repeatable else Unconfirmed)
            except Unavailable as error:
                wait = error.until.timestamp() - self._now() if error.until else 2.0**attempt
                attempt += 1
                if isinstance(error, Unconfirmed) or attempt == ATTEMPTS or wait > LONGEST_WAIT_SECS:
                    raise
                self._sleep(max(wait, 0))

    def _once(self, request: httpx.Request, attempt: int, lost: type[Unavailable]) -> httpx.Response:
        try:
            response = self._transmit(request, attempt)
        except httpx.RequestError as error:
            kind = Unavailable if isinstance(error, _NEVER_SENT) else lost
            why = redacted(str(error), self.token) or type(error).__name__
            raise kind(f"No answer from {request.url.host}: {why}.") from None
        if response.is_server_error:
            cause = f"{self.service} answered {response.status_code} to {request.method} {request.url.path}."
            raise lost(cause)
        return response

    def _read(self, shape: type[M], response: httpx.Response) -> M:
        try:
            return shape.model_validate_json(response.content or b"{}")
        except ValidationError as error:
            where = f"{response.url.host}{response.url.path}"
            cause = f"The answer from {where} is not {self.service}'s: {explain(error)}."
            raise ForgeError(cause, self.check_address) from None


def redacted(text: str, token: str, limit: int = 200) -> str:
    """A server's message as one line, without the token or a final full stop."""
    return one_line(text.replace(token, "***"), limit).rstrip(".")


def read_leniently(shape: type[M], response: httpx.Response) -> M:
    """Returns the defaults if the body does not parse, as with a proxy's error page."""
    try:
        return shape.model_validate_json(response.content)
    except ValidationError:
        return shape()


def git_env_for(environ: Mapping[str, str], url: str, authorization: str) -> dict[str, str]:
    """Variables with which git sends that header, and no other, to addresses under `url`."""
    key = f"http.{url}.extraheader"
    used = int(environ.get("GIT_CONFIG_COUNT") or 0)
    return {
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_CONFIG_COUNT": str(used + 2),
        # An empty value drops the header that a checkout persisted. A forge refuses two.
        f"GIT_CONFIG_KEY_{used}": key,
        f"GIT_CONFIG_VALUE_{used}": "",
        f"GIT_CONFIG_KEY_{used + 1}": key,
        f"GIT_CONFIG_VALUE_{used + 1}": f"Authorization: {authorization}",
    }
