"""Providers of kind `command`: any program of the user's, with the prompt on standard input."""

import hashlib
import shlex
from contextlib import suppress

from pydantic import ValidationError

from vibegit.agents.call import MAX_ANSWER_BYTES, Call
from vibegit.agents.parse_answer import objects
from vibegit.errors import AgentError, ProviderRefused
from vibegit.flow.documents.answer import tidied
from vibegit.text import clip
from vibegit.usage import Usage


def run_command(call: Call, prompt: str) -> str:
    provider = call.model.provider
    tail = bytearray()

    def keep(data: bytes) -> None:
        tail.extend(data)
        del tail[:-MAX_ANSWER_BYTES]

    call.shell.log(call.log, f"{prompt}\n\n--- {shlex.join(provider.command)} ---\n")
    finished = call.shell.program(
        provider.command,
        call.worktree,
        stdin=prompt,
        timeout=provider.timeout_secs,
        on_stdout=keep,
        on_stderr=lambda _: None,
        variables={**call.variables, **_session_variable(call)},
        keep_env=[provider.api_key_env] if provider.api_key_env else [],
        log=call.log,
    )
    output = clip(finished.output.strip(), 1_000, head=0)
    if finished.unstartable:
        raise ProviderRefused(
            f"The program of provider {call.model.provider_name} cannot start: {output}",
            "Correct its command under [providers] in your config.",
        )
    reply = tail.decode(errors="replace")
    call.spend(_reported(reply))
    if not finished.ok:
        ending = "ran out of time" if finished.timed_out else f"exited with code {finished.exit_code}"
        detail = f": {output}" if output else "."
        raise AgentError(f"The {call.role}'s program {ending}{detail}")
    return reply


def _session_variable(call: Call) -> dict[str, str]:
    """A call may be resumed with another model, whose program could not read what this one wrote."""
    if call.session_folder is None:
        return {}
    folder = call.session_folder.absolute() / hashlib.sha256(ascii(str(call.model)).encode()).hexdigest()[:16]
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return {"VIBE_SESSION_DIR": str(folder)}


def _reported(reply: str) -> Usage:
    for fields in objects(reply):
        if isinstance(usage := tidied(fields).get("usage"), dict):
            with suppress(ValidationError):
                return Usage.model_validate({"cost_usd": None, **tidied(usage)})
    return Usage(cost_usd=None)
