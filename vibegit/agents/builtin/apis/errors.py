"""What a failed request means: wait, pay, shrink, or mend the set-up."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

_MONEY = re.compile(
    r"spend_limit_(reached|exceeded)|insufficient_quota|credit_balance_exhausted|billing_not_active"
    r"|billing_error|organization_usage_limit_exceeded"
    r"|credit balance is too low|specified \w* ?api usage limits"
)
_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|request_too_large|(prompt|input) is too long"
    r"|context (length|limit|window|size)|input token count.* exceeds|maximum prompt length"
)
_CAP_NAME = re.compile(r"max_?(completion_|output_?)?tokens")
_CAP_TOO_HIGH = re.compile(r"too large|at most|maximum|range|exceed|less than|above")
_CONTENT = re.compile(r"invalid_prompt|content_filter|content_policy|bio_policy|policy_violation")
_WINDOW = re.compile(
    r"(?:> |maximum context length is |context size \(|tokens allowed \(|maximum prompt length is )(\d{3,})"
)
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


class Remedy(Enum):
    RETRY = auto()
    PAY = auto()
    SHRINK = auto()
    LOWER_CAP = auto()
    REPHRASE = auto()
    SET_UP = auto()


@dataclass
class Fault(Exception):
    message: str
    status: int | None = None
    labels: str = ""
    """The error's type, code and parameter, which are steadier than its message."""
    wait: float | None = None
    retry: bool | None = None
    """The server's own word on whether to try again."""

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.message}" if self.status else self.message

    @property
    def words(self) -> str:
        return f"{self.labels} {self.message}".casefold()

    @property
    def remedy(self) -> Remedy:
        if self.status == 402 or _MONEY.search(self.words):
            return Remedy.PAY
        if self._too_long:
            return Remedy.SHRINK
        if self.status in (400, 422) and _CAP_NAME.search(self.words) and _CAP_TOO_HIGH.search(self.words):
            return Remedy.LOWER_CAP
        if _CONTENT.search(self.labels):
            return Remedy.REPHRASE
        if self._passing if self.retry is None else self.retry:
            return Remedy.RETRY
        return Remedy.PAY if self.status == 429 else Remedy.SET_UP

    @property
    def window(self) -> int | None:
        """The context window, where the message gives it away."""
        found = _WINDOW.search(self.words)
        return int(found[1]) if found else None

    @property
    def _too_long(self) -> bool:
        if self.status == 429:
            # One request that is larger than a minute's allowance never gets through by waiting.
            return "request too large" in self.words
        return self.status == 413 or bool(_TOO_LONG.search(self.words))

    @property
    def _passing(self) -> bool:
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500


def of_error(error: object, status: int | None = None) -> Fault:
    """From the `error` member of a body or an event, in any vendor's shape."""
    if not isinstance(error, dict):
        return Fault(str(error), status)
    details = error.get("details")
    code = error.get("code") or (details.get("error_code") if isinstance(details, dict) else None)
    if status is None:
        named = _STATUS_OF.get(str(code)) or _STATUS_OF.get(str(error.get("type")))
        status = code if isinstance(code, int) and code >= 400 else named
    labels = " ".join(str(label) for label in (error.get("type"), code, error.get("param")) if label)
    return Fault(_message(error), status, labels, _delay(details))


def of_response(status: int, headers: Mapping[str, str], body: str) -> Fault:
    """From any response that is not a stream. Some servers send their errors with status 200."""
    error = _error_in(body)
    if status == 200 and error is None:
        return Fault("the server did not stream its reply", status)
    fault = of_error(error or body[:500] or "no message", None if status == 200 else status)
    wait = _retry_after(headers)
    fault.wait = fault.wait if wait is None else wait
    fault.retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    return fault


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
    """OpenRouter keeps the words of the provider behind it in `metadata.raw`."""
    metadata = error.get("metadata")
    upstream = metadata.get("raw", "") if isinstance(metadata, dict) else ""
    return f"{error.get('message') or json.dumps(error)} {upstream}".strip()[:4_000]


def _delay(details: object) -> float | None:
    """Gemini says how long to wait in the body."""
    entries = details if isinstance(details, list) else []
    delays = (entry["retryDelay"] for entry in entries if isinstance(entry, dict) and "retryDelay" in entry)
    return _seconds(str(next(delays, "")).removesuffix("s"))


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
