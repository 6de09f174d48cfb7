"""Gets one reply from a model API, retrying or adapting the request where that can help."""

import json
from contextlib import closing

from pydantic import ValidationError

from vibegit.agents.builtin import transport
from vibegit.agents.builtin.apis.anthropic import Anthropic
from vibegit.agents.builtin.apis.base import ModelApi, Reader
from vibegit.agents.builtin.apis.openai_chat import ChatCompletions
from vibegit.agents.builtin.apis.openai_responses import Responses
from vibegit.agents.builtin.credentials import WORKSPACE_HEADER, Credentials
from vibegit.agents.builtin.limits import ContextWindow, Deadline, ReplySize, TooLarge
from vibegit.agents.builtin.messages import (
    CHARS_PER_TOKEN,
    PLACEHOLDER,
    Ending,
    ModelRequest,
    Reply,
    ToolSpec,
    UserMessage,
)
from vibegit.agents.builtin.patience import Patience, Unavailable
from vibegit.agents.builtin.truncation import Truncation
from vibegit.agents.call import Call
from vibegit.agents.declined import declined
from vibegit.agents.failures import Cause, Failure
from vibegit.agents.prices import with_estimated_cost
from vibegit.agents.providers import is_at_vendors_address
from vibegit.agents.transcript import record
from vibegit.config import PATH, ProviderKind
from vibegit.errors import AgentError, ProviderRefused
from vibegit.models import explain
from vibegit.process.secrets import without_url_credentials
from vibegit.text import one_line
from vibegit.usage import Usage

APIS: dict[ProviderKind, type[ModelApi]] = {
    ProviderKind.ANTHROPIC: Anthropic,
    ProviderKind.OPENAI: ChatCompletions,
    ProviderKind.OPENAI_RESPONSES: Responses,
}
# Uncompressed, since one compressed chunk can unpack to far more than the limit on a reply.
_HEADERS = {"content-type": "application/json", "user-agent": "vibegit", "accept-encoding": "identity"}

_PATH_SCHEMA = {"type": "string", "enum": ["README.md"]}
_SCHEMA = {"type": "object", "properties": {"path": _PATH_SCHEMA}, "required": ["path"]}
_TOOL = ToolSpec("read_file", "Read a file", _SCHEMA)
PROBE = ModelRequest("", (_TOOL,), (UserMessage("Read the file README.md"),), cap=2_000)


class WindowFull(Exception):
    """The request does not fit in the model's context window."""


class ImagesRefused(Exception):
    """The server does not take the images that the model has just read."""


class ModelClient:
    def __init__(self, call: Call, deadline: Deadline | None = None) -> None:
        self._call = call
        self._model = call.model
        self._provider = call.model.provider
        self._address = without_url_credentials(self._provider.base_url or "").partition("?")[0]
        self.deadline = deadline or Deadline(call)
        self._api = APIS[self._provider.kind](call.model, call.thinking)
        self._credentials = Credentials(call, self._api.key_header)
        self._truncation = Truncation(call.model)
        self.window = ContextWindow(call.model, call.thinking)
        self.tokens = 0
        """The size of the last request together with its reply."""
        self._has_answered = self._was_writing = False

    def complete(self, request: ModelRequest) -> Reply:
        patience = Patience(self._call, self.deadline)
        while True:
            try:
                return self._api.with_written_calls(self._checked(self._attempt(request)), request)
            except Failure as failure:
                record(self._call, "request failed", str(failure))
                if request.has_new_images and failure.may_be_about_images:
                    raise ImagesRefused(self._quote(failure)) from failure
                if failure.cause is Cause.TEMPORARY:
                    self._wait(failure, patience)
                elif not self._adapt(failure):
                    raise self._error(failure) from failure

    def _attempt(self, request: ModelRequest) -> Reply:
        self.deadline.check()
        headers = _HEADERS | self._api.headers() | self._credentials.headers()
        cap = min(request.cap or self.window.cap, self.window.cap)
        body = json.dumps(self._api.body(request, cap), ensure_ascii=False).encode(errors="replace")
        reader, reply = self._api.reader(), None
        size = ReplySize()
        self._call.permit()
        try:
            with closing(transport.post(self._api.url, headers, body, self.deadline)) as events:
                for data in events:
                    reader.feed(data)
                    size.add(data, reader.chars)
                    if reader.over:
                        break
            if (reply := reader.reply()) is None:
                raise Failure("the stream ended before the reply did", retry=True)
            self._credentials.accepted()
            if usage := reader.usage:
                self._truncation.check(request, usage.tokens - usage.output_tokens)
            return reply
        except ValidationError as error:
            raise Failure(f"the stream holds a malformed event ({explain(error)})", retry=True) from error
        except TooLarge as error:
            raise AgentError(f"{self._model} sent {error}.") from error
        finally:
            usage = _spent(request, reader, finished=reply is not None)
            if (reply is None or reader.usage is None) and not self._call.priced:
                usage = with_estimated_cost(usage, self._model)
            self.tokens = usage.tokens
            self._has_answered |= reply is not None
            self._was_writing = reader.chars > 0
            self._call.spend(usage)

    def _checked(self, reply: Reply) -> Reply:
        for heading, text in (("thinking", reply.thinking), (self._call.role, reply.text)):
            if text.strip():
                record(self._call, heading, text)
        if reply.ending is Ending.WINDOW_FULL:
            raise WindowFull("the reply ran into the end of the context window")
        if reply.ending is Ending.REFUSED:
            raise declined(str(self._model), self._quote(reply.text))
        is_placeholder = reply.text.strip() == PLACEHOLDER and not reply.calls
        return Reply(reply.ending) if is_placeholder else reply

    def _wait(self, failure: Failure, patience: Patience) -> None:
        state = f"is unavailable at {self._address}"
        if failure.is_daily_quota:
            state = "has used up its quota for the day"
        elif failure.status == 429:
            state = "is rate limited"
        # A server that was never reached is more likely not started than down, and a pause loses no turn.
        never_reached = failure.unreached and not self._has_answered
        # A reply that breaks off is billed each time.
        briefly = never_reached or self._was_writing
        patience.wait(failure, f"{self._model} {state}: {self._quote(failure)}", briefly=briefly)

    def _adapt(self, failure: Failure) -> bool:
        """True if the request was changed in a way that may get it through."""
        match failure.cause:
            case Cause.PROMPT_TOO_LONG:
                return self.window.learn(failure.text)
            case Cause.OUTPUT_CAP_TOO_HIGH:
                return self.window.halve_cap()
            case Cause.SETUP | Cause.UNKNOWN if failure.status in (400, 422):
                return self._api.drop_option(failure.text, self.window.cap)
            case Cause.SETUP if failure.status in (401, 403):
                return self._credentials.renew()
        return False

    def _error(self, failure: Failure) -> Exception:
        reason = self._quote(failure)
        match failure.cause:
            case Cause.PROMPT_TOO_LONG:
                return WindowFull(reason)
            case Cause.NO_CREDIT:
                return Unavailable(
                    f"{self._model} is out of credit or quota: {reason} Top it up, then resume."
                )
            case Cause.FILTERED:
                return declined(str(self._model), reason)
        return ProviderRefused(f"{self._model} refused the request: {reason}", self._advice(failure))

    def _advice(self, failure: Failure) -> str:
        table = f"[providers.{self._model.provider_name}] in {PATH}"
        if WORKSPACE_HEADER in failure.text:
            if self._model.provider_name == "anthropic" and is_at_vendors_address(self._model):
                return 'Set ANTHROPIC_CUSTOM_HEADERS to "anthropic-workspace-id: ID".'
            return f'Add headers = {{ anthropic-workspace-id = "ID" }} under {table}.'
        if failure.status in (401, 403) or "api key" in failure.text:
            return self._credentials.advice(table)
        if setting := next((name for name in self._provider.sampling if name in failure.text), None):
            return f"Remove {setting} from [providers.{self._model.provider_name}], or change it."
        if "/responses" in failure.text and self._provider.kind is ProviderKind.OPENAI:
            return f'Set kind = "openai-responses" under {table}.'
        if source := self._model.address_variable:
            return (
                f"Check the model's name and {source} ({self._address}). If that server does not speak the "
                f"format {self._provider.kind}, give its kind and base_url under {table}."
            )
        if failure.status is None:
            return f"Check base_url ({self._address}), and any proxy or certificate variables."
        return f"Check the model's name, and kind and base_url ({self._address}) under {table}."

    def _quote(self, message: object) -> str:
        text = one_line(self._call.shell.secrets.redact(str(message)), 400)
        return text if not text or text.endswith((".", "!", "?", "…")) else f"{text}."


def _spent(request: ModelRequest, reader: Reader, *, finished: bool) -> Usage:
    """A broken stream is billed as far as it got, but its count never arrives, so that is estimated."""
    written = reader.chars // CHARS_PER_TOKEN
    if (usage := reader.usage) and usage.tokens:
        return usage if finished else usage.but(output_tokens=max(usage.output_tokens, written))
    if finished or reader.chars:
        return Usage(input_tokens=request.chars // CHARS_PER_TOKEN, output_tokens=written, cost_usd=None)
    return Usage()


def calls_tools(call: Call) -> bool:
    """Checks with one small request, as some servers silently drop tools. Raises what `ask` raises."""
    try:
        reply = ModelClient(call).complete(PROBE)
    except WindowFull as full:
        raise ProviderRefused(
            f"{call.model} has no room for even a short prompt: {full}", "Give it a larger context window."
        ) from full
    return any(made.name == _TOOL.name and made.arguments for made in reply.calls)
