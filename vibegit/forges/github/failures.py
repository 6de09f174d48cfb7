"""Turning GitHub's refusals into errors that say what to do."""

import httpx
from pydantic import ValidationError

from vibegit.forges.errors import Forbidden, ForgeError, Invalid, NotFound, TokenRejected
from vibegit.forges.github.models import ErrorBody, ErrorDetail
from vibegit.text import one_line

CHECK_ADDRESS = "Check GITHUB_API_URL and any proxy."
_NOT_FOUND = "Check the name or number, and that the token can see the repository."
_FORBIDDEN = "Check the token's permissions, or `permissions:` in the workflow."


def _error_body(response: httpx.Response) -> ErrorBody:
    """A proxy's error page is no JSON, and says nothing worth showing."""
    try:
        return ErrorBody.model_validate_json(response.content)
    except ValidationError:
        return ErrorBody()


def _rate_limit_wait(response: httpx.Response, now: float, attempt: int) -> float | None:
    """The seconds to wait if the request was turned away by a rate limit, primary or secondary."""
    if not _is_rate_limited(response):
        return None
    after, reset = response.headers.get("retry-after", ""), response.headers.get("x-ratelimit-reset", "")
    if after.isdecimal():
        return float(after)
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(float(reset) - now, 0) + 1
    return 60 * 2.0**attempt


def _is_rate_limited(response: httpx.Response) -> bool:
    if response.status_code == 403:
        return "retry-after" in response.headers or "rate limit" in _error_body(response).message.lower()
    if response.status_code == 200 and response.request.url.path.endswith("/graphql"):
        return any(fault.type in ("RATE_LIMITED", "RATE_LIMIT") for fault in _error_body(response).faults)
    return response.status_code == 429


def _http_error(response: httpx.Response, token: str) -> ForgeError:
    found, request = _error_body(response), response.request
    said = _summary([found.message, *map(str, found.faults)], token) or response.reason_phrase
    cause = f"GitHub answered {response.status_code} to {request.method} {request.url.path}: {said}."
    match response.status_code:
        case 401:
            return TokenRejected(
                "GitHub rejects the token.", "It is wrong, expired or revoked: set a new one."
            )
        case 403:
            needed = one_line(response.headers.get("x-accepted-github-permissions", ""))
            return Forbidden(cause, f"{_FORBIDDEN} It needs {needed}." if needed else _FORBIDDEN)
        case 404 | 410:
            return NotFound(cause, _NOT_FOUND)
        case 405 | 409 | 422:
            return Invalid(cause)
    return ForgeError(cause, CHECK_ADDRESS)


def _graphql_error(faults: list[ErrorDetail], token: str) -> ForgeError:
    cause = f"GitHub answered: {_summary(list(map(str, faults)), token)}."
    match faults[0].type:
        case "NOT_FOUND":
            return NotFound(cause, _NOT_FOUND)
        case "FORBIDDEN" | "INSUFFICIENT_SCOPES":
            return Forbidden(cause, _FORBIDDEN)
    return Invalid(cause)


def _summary(messages: list[str], token: str) -> str:
    return one_line("; ".join(filter(None, messages)).replace(token, "***"), 500).rstrip(".")
