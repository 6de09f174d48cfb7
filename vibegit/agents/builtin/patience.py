"""Waits out an overload or a rate limit, and decides when to give up."""

import random
from datetime import timedelta

from vibegit.agents.builtin.limits import Deadline
from vibegit.agents.call import Call
from vibegit.agents.failures import Failure
from vibegit.agents.transcript import record
from vibegit.config import USUAL_RETRIES
from vibegit.errors import Paused

_PATIENCE_SECS = 600
_LONGEST_BACKOFF_SECS = 60
_OUTAGE_SECS = 300
_DAILY_QUOTA_SECS = 3_600


class Unavailable(Paused):
    """The model cannot answer for now, though another one might."""


class Patience:
    """The retries of one request."""

    def __init__(self, call: Call, deadline: Deadline) -> None:
        self._call = call
        self._deadline = deadline
        self._began = call.clock.monotonic()
        self._retries = 0
        self._slept = 0.0

    def wait(self, failure: Failure, reason: str, *, briefly: bool) -> None:
        """Returns when the request may be sent again. Raises `Unavailable` if it may not."""
        if failure.is_daily_quota:
            raise self._pause(reason, max(failure.wait_secs or 0, _DAILY_QUOTA_SECS))
        seconds = self._next_wait(failure)
        most_retries = self._call.model.provider.max_retries
        if most_retries is None and (briefly or self._call.fallback):
            most_retries = USUAL_RETRIES
        if most_retries is None:
            # Requests that hang use up the time too.
            left = _PATIENCE_SECS - max(self._slept, self._call.clock.monotonic() - self._began)
            may_wait = seconds <= left or self._is_early(seconds, USUAL_RETRIES)
            limit = f"for up to {max(round(min(left, self._deadline.seconds_left) / 60), 1)} min more"
        else:
            may_wait = self._is_early(seconds, most_retries)
            limit = f"retry {self._retries + 1} of {most_retries}"
        if not may_wait or seconds >= self._deadline.seconds_left:
            named = failure.wait_secs
            raise self._pause(reason, _OUTAGE_SECS if named is None else max(named, _LONGEST_BACKOFF_SECS))
        self._call.permit()
        record(self._call, f"trying again in {seconds:.1f} s")
        self._call.shell.warn(f"{reason} The {self._call.role} tries again in {seconds:.0f} s ({limit}).")
        self._call.doing(f"waiting {seconds:.0f} s to try {self._call.model} again")
        self._sleep(seconds)
        self._call.doing(f"waiting for {self._call.model}")
        self._retries += 1

    def _is_early(self, seconds: float, most_retries: int) -> bool:
        return self._retries < most_retries and seconds <= _LONGEST_BACKOFF_SECS

    def _next_wait(self, failure: Failure) -> float:
        backoff = min(2.0 ** min(self._retries, 10), _LONGEST_BACKOFF_SECS) * random.uniform(0.75, 1)
        if failure.wait_secs is None:
            return backoff
        if self._retries < USUAL_RETRIES or self._call.model.provider.max_retries is not None:
            return failure.wait_secs
        return max(failure.wait_secs, backoff)  # a server that keeps saying "at once" must not be flooded

    def _sleep(self, seconds: float) -> None:
        """In pieces, so that a run that reaches its time limit does not sleep on."""
        self._slept += seconds
        while True:
            piece = min(seconds, _LONGEST_BACKOFF_SECS)
            self._call.clock.sleep(piece, self._call.shell.cancel_token)
            self._deadline.check()
            seconds -= piece
            if seconds <= 0:
                return
            self._call.permit()

    def _pause(self, reason: str, seconds: float) -> Unavailable:
        return Unavailable(reason, self._call.clock.now() + timedelta(seconds=seconds))
