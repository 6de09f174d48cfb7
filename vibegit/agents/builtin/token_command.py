"""Runs a provider's `token_command`, and keeps the token in memory until it expires."""

import json
import os
import re
import threading
from base64 import urlsafe_b64decode
from pathlib import Path
from typing import NamedTuple

from vibegit.agents.call import Call
from vibegit.config import Provider
from vibegit.errors import ProviderRefused
from vibegit.text import clip, one_line

_TIMEOUT_SECS = 60
_USUAL_LIFE_SECS = 300
_MARGIN_SECS = 60
_MOST_BYTES = 32_000
_TOKEN = re.compile(r"[!-~]+")


class _Token(NamedTuple):
    value: str
    good_until: float


_tokens: dict[tuple[str, ...], _Token] = {}
_lock = threading.Lock()
"""Held while the command runs, so that agents side by side share one run of it."""


def token(call: Call) -> str:
    """Raises ProviderRefused, or Cancelled."""
    command = call.model.provider.token_command
    with _lock:
        now = call.clock.now().timestamp()
        known = _tokens.get(command)
        if known is None or known.good_until <= now:
            value = _run(call)
            expiry = _stated_expiry(value)
            known = _Token(value, expiry - _MARGIN_SECS if expiry else now + _USUAL_LIFE_SECS)
            _tokens[command] = known
    call.shell.secrets.learn_values([known.value], "a model provider's token")
    return known.value


def discard(provider: Provider, refused: str) -> None:
    """A token that another agent has renewed meanwhile is kept."""
    with _lock:
        known = _tokens.get(provider.token_command)
        if known and known.value == refused:
            del _tokens[provider.token_command]


def _run(call: Call) -> str:
    """It is the user's own program, so it gets their environment. It never runs where an agent can write."""
    printed, complaint = bytearray(), bytearray()
    finished = call.shell.program(
        call.model.provider.token_command,
        Path("/"),
        stdin="",
        timeout=_TIMEOUT_SECS,
        on_stdout=lambda data: printed.extend(data[: _MOST_BYTES - len(printed)]),
        on_stderr=lambda data: complaint.extend(data[: _MOST_BYTES - len(complaint)]),
        keep_env=list(os.environ),
    )
    value = printed.decode("utf-8-sig", errors="replace").strip()
    subject = f"The token_command of provider {call.model.provider_name}"
    if not finished.ok:
        said = complaint.decode(errors="replace")
        for line in filter(None, map(str.strip, value.splitlines())):  # as under `set -x`
            said = said.replace(line, "")
        said = one_line(clip(call.shell.secrets.redact(said), 400, head=0), 500)
        ending = f"took over {_TIMEOUT_SECS} s" if finished.timed_out else f"exited with {finished.exit_code}"
        raise ProviderRefused(f"{subject} {ending}. {said}".strip(), "Run it yourself: it may need a login.")
    if not _TOKEN.fullmatch(value) or len(printed) == _MOST_BYTES:
        raise ProviderRefused(
            f"{subject} printed no token, or more than one word.", "Make it print only that."
        )
    return value


def _stated_expiry(value: str) -> float | None:
    """The `exp` of a JSON Web Token, such as Microsoft Entra's. The server checks the signature."""
    try:
        _header, claims, _signature = value.split(".")
        return float(json.loads(urlsafe_b64decode(claims + "=="))["exp"])
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        return None
