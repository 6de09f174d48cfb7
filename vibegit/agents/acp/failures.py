"""Turns an ACP agent's errors and stop reasons into vibe's."""

import json
import re

from acp import RequestError

from vibegit.agents.declined import declined
from vibegit.agents.failures import Failure
from vibegit.agents.installed.documents import only
from vibegit.errors import AgentError

AUTH_REQUIRED, INTERNAL_ERROR = -32000, -32603
_QUOTA_EXCEEDED, _OVERLOADED = -32003, -32004
_STATUS = re.compile(r'(?:API Error|HTTP|status(?: ?code)?|rejected)"?:? ?\(?([45]\d\d)\b', re.IGNORECASE)


def failure_of(error: RequestError) -> Failure:
    """Most agents give one code for everything, and pass on the vendor's status and words."""
    data = error.data if isinstance(error.data, str) else json.dumps(error.data)
    said = [error.data] if isinstance(error.data, str) else only(error.data, ("message", "details")).values()
    message = ": ".join([str(error), *(str(text) for text in said if str(text) not in str(error))])
    if error.code == AUTH_REQUIRED:
        return Failure(message, detail=data, retry=False)
    if error.code in (_QUOTA_EXCEEDED, _OVERLOADED):
        return Failure(message, detail=data, retry=True)
    if error.code in range(400, 600):
        return Failure(message, int(error.code), data)
    found = _STATUS.search(f"{message} {data}")
    return Failure(message, int(found[1]) if found else None, data)


def check_stop(title: str, reason: str, last_message: str) -> None:
    """Raises unless the agent has finished."""
    match reason:
        case "refusal":
            raise declined(title, last_message and f"{last_message.rstrip('.')}.")
        case "max_tokens" | "max_turn_requests":
            raise AgentError(f"{title} stopped at a limit of its own: {reason}.", "Split the task.")
        case "cancelled":
            raise AgentError(f"{title} gave up its work. `vibe logs` shows how far it came.")
