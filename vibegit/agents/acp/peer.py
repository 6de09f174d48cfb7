"""One running ACP agent: requests that wait for its answer, and what it sends meanwhile."""

import shlex
import threading
from concurrent import futures
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from acp import WIRE_VALIDATION_CONTEXT, RequestError, schema
from pydantic import BaseModel, ValidationError

from vibegit.agents.acp.channel import Channel, Message
from vibegit.agents.acp.failures import INTERNAL_ERROR
from vibegit.agents.acp.spending import Spending
from vibegit.agents.acp.turn import Turn
from vibegit.agents.failures import Failure
from vibegit.agents.installed.documents import table
from vibegit.agents.installed.json_lines import Lines
from vibegit.agents.installed.program import Invocation, Program
from vibegit.clock import awake_seconds
from vibegit.errors import AgentError, Cancelled, ProviderRefused, Stop
from vibegit.models import explain
from vibegit.process.child import Feed, Finished, Sink
from vibegit.text import one_line, uncoloured

M = TypeVar("M", bound=BaseModel)

START_SECS = 120
"""For each request before the prompt."""
_CANCEL_SECS = 2
_POLL_SECS = 0.05
_TAIL_CHARS = 450


class Peer:
    def __init__(
        self, program: Program, invocation: Invocation, spending: Spending, cancel_token: threading.Event
    ) -> None:
        """The program's own shell must not know `cancel_token`, so that the agent can be asked to stop first."""
        self.session_id = ""
        self._program = program
        self._spending = spending
        self._cancel_token = cancel_token
        self._turn: Turn | None = None
        self._has_spoken = False
        self._tail = ""
        """The last that it printed outside the protocol."""
        self._invocation = invocation
        program.transcript.add("start", shlex.join(program.argv))
        self._channel = Channel(self._run, self._on_message, self._on_line)

    def close(self) -> None:
        self._channel.close()

    def request(self, method: str, params: BaseModel | Message, shape: type[M]) -> M:
        """Raises `RequestError` if the agent answers with an error."""
        reply = self._channel.request(method, _encoded(params))
        return self._checked(method, self._wait(reply, method, START_SECS), shape)

    def prompt(self, request: schema.PromptRequest) -> tuple[str, str]:
        """Why the agent stopped, and its last message."""
        turn = self._turn = Turn(self._program)
        reply = self._channel.request("session/prompt", _encoded(request))
        reason = ""
        try:
            result = self._wait(reply, "session/prompt", self._program.provider.timeout_secs)
            reason = self._checked("session/prompt", result, schema.PromptResponse).stop_reason
        finally:
            if not reply.done():
                self._stop(reply)
            self._turn = None
            message = turn.finish()
            self._settle(turn, reply, reason)
        if failure := turn.hidden_failure:
            raise RequestError(INTERNAL_ERROR, failure)
        return reason, message

    def _settle(self, turn: Turn, reply: futures.Future[Any], reason: str) -> None:
        """The SDK no longer has the answer's field `usage`, but agents still send it."""
        with suppress(ValidationError):
            counts = _parsed(schema.Usage, _result_of(reply).get("usage"))
            self._spending.settle(counts, used_tools=turn.used_tools)
        # Agents put the text of an error among the model's messages, and that costs nothing.
        was_refused = turn.hidden_failure or (reply.done() and isinstance(reply.exception(), RequestError))
        self._spending.end_prompt(
            has_worked=turn.used_tools or (turn.has_spoken and not was_refused),
            has_finished=reason == "end_turn" and not was_refused,
        )

    def _stop(self, reply: futures.Future[Any]) -> None:
        """Asked to stop, an agent ends its commands, and may still say what it has spent."""
        self._channel.notify("session/cancel", {"sessionId": self.session_id})
        try:
            futures.wait([reply], _CANCEL_SECS)
        finally:
            self._end_process()

    def _end_process(self) -> None:
        self._program.call.shell.cancel_token.set()
        self._channel.end_process()

    def _wait(self, reply: futures.Future[Any], method: str, seconds: float) -> Any:
        fault, deadline = self._channel.fault, awake_seconds() + seconds
        while not futures.wait([reply, fault], _POLL_SECS, futures.FIRST_COMPLETED).done:
            if self._cancel_token.is_set():
                raise Cancelled("The run was cancelled.")
            if awake_seconds() > deadline:
                raise self._out_of_time(method, seconds)
        # An answer that has been paid for is kept, though the budget ran out on the way.
        is_paid_for = isinstance(fault.done() and fault.exception(), Stop) and _has_answer(reply)
        if fault.done() and not is_paid_for:
            fault.result()
        try:
            return reply.result()
        except ConnectionError:
            raise self._why_gone(method) from None

    def _checked(self, method: str, result: object, shape: type[M]) -> M:
        try:
            return _parsed(shape, result or {})
        except ValidationError as error:
            cause = f"{self._program.title}'s answer to {method} is not valid ACP: {explain(error)}."
            raise AgentError(cause) from None

    def _why_gone(self, method: str) -> Exception:
        self._channel.end_process()
        finished, title = self._channel.ended.result(), self._program.title
        if finished.timed_out:
            return self._out_of_time(method, self._program.provider.timeout_secs)
        said = f"exit code {finished.exit_code}. {self._tail}"
        if not self._has_spoken:
            return self._not_acp(f"{title} ended before it spoke ACP: {one_line(said, 500).rstrip('.')}.")
        return self._program.error(Failure(said))

    def _out_of_time(self, method: str, seconds: float) -> Exception:
        title = self._program.title
        if not self._has_spoken:
            printed = f" It printed: {one_line(self._tail, 500)}" if self._tail else ""
            return self._not_acp(f"{title} did not answer in {seconds:g} seconds.{printed}")
        if method != "session/prompt":
            return AgentError(f"{title} did not answer {method} in {seconds:g} seconds.")
        return AgentError(
            f"{title} did not finish in {seconds:g} seconds.",
            "Split the task, or raise the provider's timeout_secs.",
        )

    def _not_acp(self, cause: str) -> ProviderRefused:
        name = self._program.call.model.provider_name
        return ProviderRefused(
            cause, f"Check that command under [providers.{name}] starts it as an ACP agent."
        )

    def _run(self, feed: Feed, on_stdout: Sink) -> Finished:
        stderr = Lines(lambda line: self._note("stderr", line))
        try:
            return self._program.start(replace(self._invocation, stdin=feed), on_stdout, stderr.feed)
        finally:
            stderr.end_line()

    def _on_line(self, line: str, is_message: bool) -> None:
        if self._program.session:
            self._program.session.watch(line)
        self._has_spoken |= is_message
        if not is_message:
            self._note("stdout", line)

    def _note(self, stream: str, line: str) -> None:
        if not line.lstrip().startswith("at "):  # a stack frame
            line = self._program.redact(uncoloured(line))
            self._tail = f"{self._tail}\n{line[:_TAIL_CHARS]}"[-_TAIL_CHARS:]
            self._program.transcript.add(stream, line)

    def _on_message(self, method: str, params: Any) -> object:
        """vibe offers no files and no terminal, so that all that the agent does happens in its sandbox."""
        try:
            if method == "session/update":
                self._update(_parsed(schema.SessionNotification, params))
                return None
            if method == "session/request_permission":
                return self._permit(_parsed(schema.RequestPermissionRequest, params))
        except ValidationError:  # agents gain new kinds of update often
            self._program.transcript.add("not understood", params)
            raise RequestError.invalid_params() from None
        raise RequestError.method_not_found(method)

    def _update(self, notification: schema.SessionNotification) -> None:
        update, turn = notification.update, self._turn
        if isinstance(update, schema.SessionUpdateNotice):
            self._program.transcript.add("notice", f"{update.title} {update.description or ''}")
        elif notification.session_id != self.session_id:
            return  # a session that is being loaded repeats its history
        elif isinstance(update, schema.UsageUpdate):
            self._spending.update(update)
        elif isinstance(update, schema.SessionUpdateTokenUsage):
            self._spending.request(update.usage)
        elif turn:
            turn.update(update)

    def _permit(self, request: schema.RequestPermissionRequest) -> schema.RequestPermissionResponse:
        turn = self._turn
        if turn is None or self._channel.fault.done() or self._cancel_token.is_set():
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        return turn.permit(request)


def _encoded(params: BaseModel | Message) -> Message:
    return params.model_dump(by_alias=True, exclude_none=True) if isinstance(params, BaseModel) else params


def _parsed(shape: type[M], data: object) -> M:
    """As the SDK reads a message: an optional field that is wrong counts as left out."""
    return shape.model_validate(data, context=WIRE_VALIDATION_CONTEXT)


def _result_of(reply: futures.Future[Any]) -> Message:
    return table(reply.result()) if reply.done() and not reply.exception() else {}


def _has_answer(reply: futures.Future[Any]) -> bool:
    return _result_of(reply).get("stopReason") == "end_turn"
