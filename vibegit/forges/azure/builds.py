"""Reading why a pipeline's run failed."""

import httpx

from vibegit.forges.azure.api import VERSION, Api
from vibegit.forges.azure.models import Numbered, Payload
from vibegit.forges.errors import ForgeError
from vibegit.forges.logs import TAIL, tail

_MAX_STEPS = 3


class _StepError(Payload):
    message: str = ""


class _Record(Payload):
    type: str
    name: str
    result: str | None = None
    log: Numbered | None = None
    issues: tuple[_StepError, ...] | None = None


class _Timeline(Payload):
    records: tuple[_Record, ...] = ()


def build_log(api: Api, build: int) -> str:
    """Empty if it has expired, or is closed to the token."""
    try:
        records = api.get(_Timeline, api.site.rest("build", "builds", build, "timeline")).records
        failed = [record for record in records if record.result in ("failed", "canceled")]
        # A job that timed out or found no machine has no failed step.
        steps = ([record for record in failed if record.type == "Task"] or failed)[:_MAX_STEPS]
        room = TAIL // max(len(steps), 1) - 110
        return "\n\n".join(f"{step.name[:100]}:\n{_step_log(api, build, step)[-room:]}" for step in steps)
    except (ForgeError, httpx.RequestError):
        return ""


def _step_log(api: Api, build: int, step: _Record) -> str:
    if step.log:
        url, headers = api.site.rest("build", "builds", build, "logs", step.log.id), {"Accept": "text/plain"}
        with api.http.stream("GET", url, params={"api-version": VERSION}, headers=headers) as response:
            if response.status_code == 200:
                return tail(response.iter_text())
    return tail(f"{issue.message}\n" for issue in step.issues or ())
