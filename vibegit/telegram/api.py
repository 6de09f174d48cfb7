"""The HTTP client for the Bot API. It never shows the token, which is part of each address."""

import json
import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx
from pydantic import TypeAdapter, ValidationError

from vibegit import tls
from vibegit.errors import ConfigError
from vibegit.forges.errors import Forbidden, ForgeError, Invalid, NotFound, TokenRejected, Unavailable
from vibegit.forges.http import T, read_leniently, redacted
from vibegit.models import Frozen

TOKEN_VARIABLE = "TELEGRAM_BOT_TOKEN"
_PUBLIC = "https://api.telegram.org"
_TIMEOUT_SECS = 15
_SHORT_WAIT_SECS = 3
_CHECK_ADDRESS = "Check TELEGRAM_API_URL and any proxy."
_GONE = ("thread not found", "TOPIC_DELETED", "message to edit not found")

Upload = tuple[str, bytes]


class PollConflict(ForgeError):
    """A second poller has taken over the bot's updates. Sending still works."""


class Gone(NotFound):
    """Someone deleted the message or the topic."""


class _Parameters(Frozen):
    retry_after: int | None = None
    migrate_to_chat_id: int | None = None


class _Envelope(Frozen):
    ok: bool = False
    result: Any = None
    description: str = ""
    parameters: _Parameters = _Parameters()


class _TokenTransport(httpx.BaseTransport):
    """Adds the token below the client, whose log lines and errors therefore never hold it."""

    def __init__(self, token: str, proxy: str | None) -> None:
        self._token = token
        self._inner = httpx.HTTPTransport(proxy=proxy, verify=tls.context())

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        root, _, method = request.url.path.rpartition("/")
        url = request.url.copy_with(path=f"{root}/bot{self._token}/{method}")
        signed = httpx.Request("POST", url, headers=request.headers, stream=request.stream)
        signed.extensions = request.extensions
        return self._inner.handle_request(signed)

    def close(self) -> None:
        self._inner.close()


class BotApi:
    """Does not retry during an outage: the caller may be driving a run, and tries again later."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        token = environ.get(TOKEN_VARIABLE, "").strip()
        remedy = "Set it to the token from @BotFather."
        if not token:
            raise ConfigError(f"{TOKEN_VARIABLE} is not set.", remedy, code="no_token")
        if not re.fullmatch(r"[0-9]+:[\w-]+", token, re.ASCII):
            raise ConfigError(f"{TOKEN_VARIABLE} is not of the form NUMBER:SECRET.", remedy, code="bad_token")
        self._secret = token.partition(":")[2]
        try:
            url = httpx.URL(environ.get("TELEGRAM_API_URL") or _PUBLIC)
            self._transport = _TokenTransport(token, _proxy(environ, url))
        except (httpx.InvalidURL, ValueError, ImportError):  # the last is a SOCKS proxy
            cause = "Telegram's address or its proxy cannot be used."
            raise ConfigError(cause, _CHECK_ADDRESS, code="bad_address") from None
        if url.scheme not in ("http", "https") or not url.host:
            raise ConfigError("Telegram's address is not an HTTP address.", _CHECK_ADDRESS, code="not_http")
        self._http = httpx.Client(base_url=url, transport=self._transport)

    def call(self, shape: type[T], method: str, body: Mapping[str, Any], document: Upload | None = None) -> T:
        status, answer = self._post(method, body, document)
        if status == 429 and 0 < (wait := answer.parameters.retry_after or 0) <= _SHORT_WAIT_SECS:
            time.sleep(wait)
            status, answer = self._post(method, body, document)
        if not answer.ok:
            raise _error(status, method, redacted(answer.description, self._secret), answer.parameters)
        try:
            return TypeAdapter(shape).validate_python(answer.result)
        except ValidationError:
            pass  # Raised below, so that no chain quotes the answer.
        raise ForgeError(f"The answer to {method} is not Telegram's.", _CHECK_ADDRESS)

    def close(self) -> None:
        self._transport.close()  # not the client, which would then raise in a thread that still polls

    def _post(self, method: str, body: Mapping[str, Any], document: Upload | None) -> tuple[int, _Envelope]:
        content: dict[str, Any] = {"json": body}
        if document:
            fields = {key: part if isinstance(part, str) else json.dumps(part) for key, part in body.items()}
            content = {"data": fields, "files": {"document": document}}
        timeout = httpx.Timeout(_TIMEOUT_SECS, read=_TIMEOUT_SECS + body.get("timeout", 0))
        try:
            response = self._http.post(method, timeout=timeout, **content)
            return response.status_code, read_leniently(_Envelope, response)
        except httpx.RequestError as error:
            why = redacted(str(error), self._secret) or type(error).__name__
        raise Unavailable(f"No answer from Telegram: {why}.")  # outside `except`, so nothing is chained


def _proxy(environ: Mapping[str, str], url: httpx.URL) -> str | None:
    """httpx reads these variables only for a transport of its own."""
    given = {name.lower(): value for name, value in environ.items()}
    if proxy_bypass_environment(url.netloc.decode(), {"no": given.get("no_proxy", "")}):
        return None
    proxy = given.get(f"{url.scheme}_proxy") or given.get("all_proxy")
    if not proxy:
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _error(status: int, method: str, why: str, parameters: _Parameters) -> ForgeError:
    cause = f"Telegram answered {status} to {method}: {why or 'no reason given'}."
    if moved := parameters.migrate_to_chat_id:
        return NotFound("The Telegram group has a new id.", f"Set chat = {moved} under [telegram].")
    if status == 429 or status >= 500:
        wait = parameters.retry_after
        return Unavailable(cause, datetime.now(UTC) + timedelta(seconds=wait) if wait else None)
    match status:
        case 401 | 404 if why:
            return TokenRejected("Telegram rejects the token.", "Get a new one from @BotFather.")
        case 403:
            return Forbidden(cause, "Add the bot to the chat, or unblock it and send it /start.")
        case 409 if "webhook" in why.lower():
            return Forbidden("A webhook takes this bot's updates.", "Call deleteWebhook, or use another bot.")
        case 409:
            return PollConflict("Another program polls this Telegram bot too, so the two take turns.")
        case 400 if "chat not found" in why:
            return NotFound(cause, "Check the chat's id, and that the bot is in it.")
        case 400:
            return Gone(cause) if any(words in why for words in _GONE) else Invalid(cause)
    return ForgeError(cause, _CHECK_ADDRESS)
