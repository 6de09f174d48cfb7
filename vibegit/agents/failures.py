"""Decides what kind of failure a model API or an installed program has reported."""

import re
from dataclasses import dataclass
from enum import Enum, auto


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_NO_CREDIT = _any_of(
    r"insufficient[ _](quota|credit|balance|funds)|credit[ _]balance|(out of|prepayment) credits",
    r"spend(ing)?[ _](cap|limit)|billing_(error|not_active)|organization_usage_limit_exceeded",
    r"specified \w* ?api usage limits|^Quota exceeded\. Check your plan",
    r"quota exceeded for metric: \S+ limit: 0(?![\d.]*[1-9])",  # Gemini: the plan does not include the model
)
_IMAGES = _any_of(r"image|\bvision|multi-?modal")
_DAILY = _any_of(r"per[ _-]day")
_TOO_LONG = _any_of(
    r"context_length_exceeded|exceed_context_size|request_too_large|(prompt|input) is too long",
    r"context (length|limit|window|size)|input token count.* exceeds|maximum prompt length",
)
_PERHAPS_TOO_LONG = _any_of(
    r"too long|context[ _]?(length|window|overflow)|exceeds the maximum number of tokens"
)
_CAP_NAME = _any_of(r"max_?(completion_|output_?)?tokens")
_CAP_TOO_HIGH = _any_of(r"too large|at most|maximum|range|exceed|less than|above")
_FILTERED = _any_of(r"invalid_prompt|content_filter|content_policy|bio_policy|policy_violation|cyber_policy")
# Installed programs pass on no code, only the vendor's sentence.
_SAYS_FILTERED = _any_of(r"violat(e|ing) our usage policy|flagged for possible cybersecurity risk")
_TEMPORARY = _any_of(
    r"rate[ _]limit|usage limit|too many requests|exhausted your|request timed out",
    r"overloaded|high demand|at capacity|server_error",
    r"connection (failed|refused|error|reset)|stream disconnected|fetch failed|(cannot|unable to) connect",
)
_SETUP = _any_of(
    r"api[ _]key|authenticat|not logged in|(log|sign) ?in again|missing environment variable",
    r"could not load .{0,30}credentials|token (refresh failed|could not be refreshed)|run /login",
    r"model.{0,80}(not[ _]found|not supported|does not exist)|(invalid|unknown) model|no (providers|models)",
    r"unsupported (value|parameter)|(unknown|unexpected) (option|argument)",
    r"error loading config|config(uration)? ?(is )?invalid|invalid configuration",
)


class Cause(Enum):
    TEMPORARY = auto()
    """A rate limit or an outage."""
    NO_CREDIT = auto()
    PROMPT_TOO_LONG = auto()
    OUTPUT_CAP_TOO_HIGH = auto()
    FILTERED = auto()
    SETUP = auto()
    """A wrong key, model name or option."""
    UNKNOWN = auto()


@dataclass(eq=False)
class Failure(Exception):
    message: str
    status: int | None = None
    detail: str = ""
    """Error codes or a response body. They help to decide the cause, and are not shown."""
    wait_secs: float | None = None
    retry: bool | None = None
    """Whether to try again, where the server or the transport has said."""
    unreached: bool = False
    """The connection failed."""

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.message}" if self.status else self.message

    @property
    def text(self) -> str:
        return f"{self.message} {self.detail}".casefold()

    @property
    def is_daily_quota(self) -> bool:
        """Gemini names a wait of seconds even for a quota "PerDay". Other servers' waits are believed."""
        if self.status != 429:
            return False
        return "perday" in self.text or (self.wait_secs is None and bool(_DAILY.search(self.text)))

    @property
    def may_be_about_images(self) -> bool:
        """For a request that adds an image. llama.cpp refuses one with 500, and OpenRouter with 404."""
        if self.status == 429 or self.cause is Cause.NO_CREDIT:
            return False
        if self.status in (400, 422) and self.cause is not Cause.PROMPT_TOO_LONG:
            return True
        return self.status in (413, 415) or bool(_IMAGES.search(self.text))

    @property
    def cause(self) -> Cause:
        text, status = self.text, self.status or 0
        if status == 402 or _NO_CREDIT.search(text):
            return Cause.NO_CREDIT
        if self._is_too_long():
            return Cause.PROMPT_TOO_LONG
        if status in (400, 422) and _CAP_NAME.search(text) and _CAP_TOO_HIGH.search(text):
            return Cause.OUTPUT_CAP_TOO_HIGH
        if _FILTERED.search(self.detail) or _SAYS_FILTERED.search(self.message):
            return Cause.FILTERED
        if self.retry is False:
            return Cause.NO_CREDIT if status == 429 else Cause.SETUP
        if self.retry or status in (408, 409, 429) or status >= 500:
            return Cause.TEMPORARY
        if status in (401, 403, 404):
            return Cause.SETUP
        if _PERHAPS_TOO_LONG.search(text):  # too vague to act on, but waiting or a new key would not help
            return Cause.UNKNOWN
        if not status and _TEMPORARY.search(text):
            return Cause.TEMPORARY
        return Cause.SETUP if _SETUP.search(text) else Cause.UNKNOWN

    def _is_too_long(self) -> bool:
        if self.status == 429:
            # A request that is larger than a minute's allowance never gets through by waiting.
            return "request too large" in self.text
        return self.status == 413 or bool(_TOO_LONG.search(self.text))
