"""Telling a program's failures apart: wait, pay, mend the set-up, or try again."""

import re
from datetime import datetime, timedelta

from vibegit.errors import AgentError, Paused, ProviderRefused
from vibegit.models import CaselessEnum, Frozen
from vibegit.text import one_line

USUAL_WAIT = timedelta(minutes=5)
_SHORTEST_WAIT = timedelta(seconds=30)
_LONGEST_WAIT = timedelta(days=32)


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_UNPAID = _any_of(
    r"insufficient[ _](quota|credit|balance|funds)",
    r"credit[ _]balance",
    r"(out of|prepayment) credits",
    r"spend(ing)?[ _](cap|limit)",
    r"billing_(error|not_active)",
    r"organization_usage_limit_exceeded",
    r"^Quota exceeded\. Check your plan",
)
_BUSY = _any_of(
    r"rate[ _]limit|usage limit|too many requests|exhausted your",
    r"overloaded|high demand|at capacity|server_error",
    r"connection (failed|refused|error|reset)|stream disconnected|fetch failed|(cannot|unable to) connect",
    r"request timed out",
)
_SET_UP = _any_of(
    r"api[ _]key|authenticat|not logged in|(log|sign) ?in again|missing environment variable",
    r"could not load .{0,30}credentials|token (refresh failed|could not be refreshed)|run /login",
    r"model.{0,80}(not[ _]found|not supported|does not exist)|(invalid|unknown) model|no (providers|models)",
    r"unsupported (value|parameter)|(unknown|unexpected) (option|argument)",
    r"error loading config|config(uration)? ?(is )?invalid|invalid configuration",
)
_TOO_LONG = _any_of(r"too long|context[ _]?(length|window|overflow)|exceeds the maximum number of tokens")
_DELAY = _any_of(r"(?:retry|try again|reset) (?:in|after) ((?:\d{1,9}(?:\.\d+)?(?:ms|[hms]))+)")
_UNIT_SECS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


class Trouble(CaselessEnum):
    BUSY = "busy"
    UNPAID = "unpaid"
    SET_UP = "set-up"
    FAILED = "failed"


class Fault(Frozen):
    """A failure as a program tells it. Some give an HTTP status, and some only words."""

    message: str
    status: int | None = None
    detail: str = ""
    """Error codes or a response body: they help to decide, and are not shown."""
    wait_secs: float | None = None

    @property
    def trouble(self) -> Trouble:
        words, status = f"{self.message} {self.detail}", self.status or 0
        if status == 402 or _UNPAID.search(words):
            return Trouble.UNPAID
        if status in (408, 409, 429) or status >= 500:
            return Trouble.BUSY
        if status in (401, 403, 404):
            return Trouble.SET_UP
        if _TOO_LONG.search(words):
            return Trouble.FAILED
        if not status and _BUSY.search(words):
            return Trouble.BUSY
        return Trouble.SET_UP if _SET_UP.search(words) else Trouble.FAILED

    def as_error(self, title: str, remedy: str, now: datetime) -> Exception:
        status = f" (HTTP {self.status})" if self.status and str(self.status) not in self.message else ""
        said = f"{one_line(self.message, 500).rstrip('.')}{status}."
        match self.trouble:
            case Trouble.BUSY:
                return Paused(f"{title} met a rate limit or an outage: {said}", now + self._wait())
            case Trouble.UNPAID:
                return Paused(f"The account that {title} uses is out of credit: {said}")
            case Trouble.SET_UP:
                return ProviderRefused(f"{title} cannot work as it is set up: {said}", remedy)
            case Trouble.FAILED:
                return AgentError(f"{title} failed: {said}")

    def _wait(self) -> timedelta:
        asked = self.wait_secs or _delay_in(self.message) or USUAL_WAIT.total_seconds()
        seconds = min(max(asked, _SHORTEST_WAIT.total_seconds()), _LONGEST_WAIT.total_seconds())
        return timedelta(seconds=seconds)


def _delay_in(message: str) -> float:
    found = _DELAY.search(message)
    parts = re.findall(r"([\d.]+)(ms|[hms])", found[1].lower()) if found else []
    return sum(float(number) * _UNIT_SECS[unit] for number, unit in parts)
