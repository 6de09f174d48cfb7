"""Reads a model API's error, in any vendor's shape, as a `Failure`."""

import json
import math
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from vibegit.agents.failures import Failure

# An error inside a stream has no status of its own.
_STATUS_OF = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
_LONGEST_WAIT = 7 * 86_400


def of_error(error: object, status: int | None = None) -> Failure:
    """From the `error` member of a body or an event. One with no status counts as an outage."""
    if not isinstance(error, dict):
        return Failure(str(error), status, retry=None if status else True)
    details = error.get("details")
    code = error.get("code") or (details.get("error_code") if isinstance(details, dict) else None)
    if status is None:
        named = _STATUS_OF.get(str(code)) or _STATUS_OF.get(str(error.get("type")))
        status = code if isinstance(code, int) and code >= 400 else named
    names = (error.get("type"), code, error.get("param"), *_quota_names(details))
    labels = " ".join(str(name) for name in names if name)
    return Failure(_message(error), status, labels, _delay(details), retry=None if status else True)


def of_response(status: int, headers: Mapping[str, str], body: str) -> Failure:
    """From any response that is not a stream. Some servers send their errors with status 200."""
    error = _error_in(body)
    if status == 200 and error is None:
        return Failure("the server did not stream its reply", status)
    failure = of_error(error or body[:500] or "no message", None if status == 200 else status)
    if (wait := _retry_after(headers)) is not None:
        failure.wait_secs = wait
    failure.retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), failure.retry)
    return failure


def _error_in(body: str) -> Any:
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        return None
    if isinstance(parsed, list) and parsed:  # Gemini wraps its error in a list
        parsed = parsed[0]
    if not isinstance(parsed, dict):
        return None
    return parsed.get("error") or (parsed if "message" in parsed else None)


def _message(error: dict[str, Any]) -> str:
    """OpenRouter keeps the message of the provider behind it in `metadata.raw`."""
    metadata = error.get("metadata")
    upstream = metadata.get("raw", "") if isinstance(metadata, dict) else ""
    return f"{error.get('message') or json.dumps(error)} {upstream}".strip()[:4_000]


def _quota_names(details: object) -> Iterator[object]:
    """Only these tell Gemini's quota for a day from its quota for a minute."""
    for entry in details if isinstance(details, list) else []:
        violations = entry.get("violations") if isinstance(entry, dict) else None
        for violation in violations if isinstance(violations, list) else []:
            if isinstance(violation, dict):
                yield violation.get("quotaId")


def _delay(details: object) -> float | None:
    """Gemini says how long to wait in the body."""
    for entry in details if isinstance(details, list) else []:
        if isinstance(entry, dict) and "retryDelay" in entry:
            return _seconds(str(entry["retryDelay"]).removesuffix("s"))
    return None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    if (seconds := _seconds(headers.get("retry-after-ms", ""), unit=0.001)) is not None:
        return seconds
    text = headers.get("retry-after", "")
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return _seconds(text)
    return _seconds((moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds())


def _seconds(value: str | float, unit: float = 1) -> float | None:
    try:
        seconds = float(value) * unit
    except ValueError:
        return None
    return None if math.isnan(seconds) else min(max(seconds, 0), _LONGEST_WAIT)
