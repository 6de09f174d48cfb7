"""Speaking HTTP to the Bot API, without ever showing the token that is part of each address."""

import json
import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx
from pydantic import TypeAdapter, ValidationError

from vibegit.errors import ConfigError
from vibegit.forges.errors import Forbidden, ForgeError, Invalid, NotFound, TokenRejected, Unavailable
from vibegit.models import Frozen
from vibegit.telegram.errors import Gone, OtherReader
from vibegit.text import one_line

T = TypeVar("T")

TOKEN_VARIABLE = "TELEGRAM_BOT_TOKEN"
_PUBLIC = "https://api.telegram.org"
_TIMEOUT_SECS = 15
_SHORT_WAIT_SECS = 3
_CHECK_ADDRESS = "Check TELEGRAM_API_URL and any proxy."
_GONE = ("thread not found", "TOPIC_DELETED", "message to edit not found")

Upload = tuple[str, bytes]


class _Parameters(Frozen):
    retry_after: int | None = None
    migrate_to_chat_id: int | None = None


class _Response(Frozen):
    ok: bool = False
    result: Any = None
    description: str = ""
    parameters: _Parameters = _Parameters()


class _TokenTransport(httpx.BaseTransport):
    """Adds the token below the client, whose log lines and errors therefore never hold it."""

    def __init__(self, token: str, proxy: str | None) -> None:
        self._token = token
        self._inner = httpx.HTTPTransport(proxy=proxy)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        root, _, method = request.url.path.rpartition("/")
        url = request.url.copy_with(path=f"{root}/bot{self._token}/{method}")
        signed = httpx.Request("POST", url, headers=request.headers, stream=request.stream)
        signed.extensions = request.extensions
        return self._inner.handle_request(signed)

    def close(self) -> None:
        self._inner.close()


class BotApi:
    """It sits out no outage: a caller may have a run to get back to, and asks again at its next turn."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        token = environ.get(TOKEN_VARIABLE, "").strip()
        if not re.fullmatch(r"[0-9]+:[\w-]+", token, re.ASCII):
            fault = "is not of the form NUMBER:SECRET" if token else "is not set"
            raise ConfigError(f"{TOKEN_VARIABLE} {fault}.", "Set it to the token from @BotFather.")
        self._secret = token.partition(":")[2]
        try:
            url = httpx.URL(environ.get("TELEGRAM_API_URL") or _PUBLIC)
            self._transport = _TokenTransport(token, _proxy(environ, url))
        except (httpx.InvalidURL, ValueError, ImportError):  # the last is a SOCKS proxy
            raise ConfigError("Telegram's address or its proxy cannot be used.", _CHECK_ADDRESS) from None
        if url.scheme not in ("http", "https") or not url.host:
            raise ConfigError("Telegram's address is no HTTP address.", _CHECK_ADDRESS)
        self._http = httpx.Client(base_url=url, transport=self._transport)

    def call(self, shape: type[T], method: str, body: Mapping[str, Any], document: Upload | None = None) -> T:
        status, answer = self._post(method, body, document)
        if status == 429 and 0 < (wait := answer.parameters.retry_after or 0) <= _SHORT_WAIT_SECS:
            time.sleep(wait)
            status, answer = self._post(method, body, document)
        if not answer.ok:
            raise _error(status, method, self._scrubbed(answer.description), answer.parameters)
        try:
            return TypeAdapter(shape).validate_python(answer.result)
        except ValidationError:
            pass  # Raised below, so that no chain quotes the answer.
        raise ForgeError(f"The answer to {method} is not Telegram's.", _CHECK_ADDRESS)

    def close(self) -> None:
        self._transport.close()  # not the client, which would then raise in a thread that still polls

    def _post(self, method: str, body: Mapping[str, Any], document: Upload | None) -> tuple[int, _Response]:
        content: dict[str, Any] = {"json": body}
        if document:
            fields = {name: one if isinstance(one, str) else json.dumps(one) for name, one in body.items()}
            content = {"data": fields, "files": {"document": document}}
        timeout = httpx.Timeout(_TIMEOUT_SECS, read=_TIMEOUT_SECS + body.get("timeout", 0))
        try:
            response = self._http.post(method, timeout=timeout, **content)
            return response.status_code, _parsed(response)
        except httpx.RequestError as error:
            why = self._scrubbed(str(error)) or type(error).__name__
        raise Unavailable(f"No answer from Telegram: {why}.")  # here, no foreign error is chained to it

    def _scrubbed(self, text: str) -> str:
        return one_line(text.replace(self._secret, "***")).rstrip(".")


def _proxy(environ: Mapping[str, str], url: httpx.URL) -> str | None:
    """httpx reads these variables only for a transport of its own."""
    given = {name.lower(): value for name, value in environ.items()}
    if proxy_bypass_environment(url.netloc.decode(), {"no": given.get("no_proxy", "")}):
        return None
    proxy = given.get(f"{url.scheme}_proxy") or given.get("all_proxy")
    return (proxy if "://" in proxy else f"http://{proxy}") if proxy else None


def _parsed(response: httpx.Response) -> _Response:
    try:
        return _Response.model_validate_json(response.content)
    except ValidationError:
        return _Response()


def _error(status: int, method: str, said: str, parameters: _Parameters) -> ForgeError:
    cause = f"Telegram answered {status} to {method}: {said or 'no reason given'}."
    if moved := parameters.migrate_to_chat_id:
        return NotFound("The Telegram group has a new id.", f"Set chat = {moved} under [telegram].")
    if status == 429 or status >= 500:
        wait = parameters.retry_after
        return Unavailable(cause, datetime.now(UTC) + timedelta(seconds=wait) if wait else None)
    match status:
        case 401 | 404 if said:
            return TokenRejected("Telegram rejects the token.", "Get a new one from @BotFather.")
        case 403:
            return Forbidden(cause, "Add the bot to the chat, or unblock it and send it /start.")
        case 409 if "webhook" in said.lower():
            return Forbidden("A webhook takes this bot's updates.", "Call deleteWebhook, or use another bot.")
        case 409:
            return OtherReader("Another program polls this Telegram bot too, so the two take turns.")
        case 400 if "chat not found" in said:
            return NotFound(cause, "Check the chat's id, and that the bot is in it.")
        case 400:
            return Gone(cause) if any(words in said for words in _GONE) else Invalid(cause)
    return ForgeError(cause, _CHECK_ADDRESS)
