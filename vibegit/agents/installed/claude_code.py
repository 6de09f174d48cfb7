"""Claude Code: `claude -p`."""

import getpass
import hashlib
import json
import os
import re
import sys
import time
import unicodedata
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import AliasPath, Field, NonNegativeFloat, NonNegativeInt

from vibegit.agents.call import Call, Tool
from vibegit.agents.failures import Cause, Failure
from vibegit.agents.installed.documents import Document, only, read_json, read_settings, table, user_folder
from vibegit.agents.installed.logins import KeychainItem, Login
from vibegit.agents.installed.program import Invocation, Program
from vibegit.agents.installed.session import Session
from vibegit.config import ProviderKind, Thinking
from vibegit.models import Frozen
from vibegit.usage import Usage

_TOOLS = {
    Tool.READ: ["Read"],
    Tool.SEARCH: ["Glob", "Grep"],
    Tool.EDIT: ["Edit"],
    Tool.WRITE: ["Write"],
    Tool.SHELL: ["Bash"],
}
_FIXED = (
    *("-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
    "--include-partial-messages",  # only these hold each request's final token counts
    *("--disable-slash-commands", "--strict-mcp-config"),
    *("--setting-sources", "user"),  # a worktree's settings could run hooks
    *("--permission-mode", "dontAsk"),
    *("--allowedTools", "Bash,Edit(./**)"),  # of those that --tools offers; Edit rules cover Write
)
_SETTINGS = (
    *("model", "modelOverrides", "effortLevel", "forceLoginMethod", "forceLoginOrgUUID"),
    *("apiKeyHelper", "awsCredentialExport"),
)
_VARIABLE_IN_SETTINGS = re.compile(
    r"(ANTHROPIC|AWS|VERTEX_REGION|CLAUDE_CODE_(USE|SKIP|CLIENT|OAUTH))_\w+|(?i:(HTTPS?|NO)_PROXY)|CLOUD_ML_REGION"
    r"|GOOGLE_APPLICATION_CREDENTIALS|NODE_EXTRA_CA_CERTS|API_TIMEOUT_MS|CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS"
)
_FILES_IN_SETTINGS = (
    *("NODE_EXTRA_CA_CERTS", "GOOGLE_APPLICATION_CREDENTIALS"),
    *("CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY"),
)


class _Tokens(Frozen):
    input_tokens: NonNegativeInt | None = None
    output_tokens: NonNegativeInt | None = None
    cache_read_tokens: NonNegativeInt | None = Field(None, alias="cache_read_input_tokens")
    cache_write_tokens: NonNegativeInt | None = Field(None, alias="cache_creation_input_tokens")


class _ModelTotal(Frozen):
    input_tokens: NonNegativeInt = Field(0, alias="inputTokens")
    output_tokens: NonNegativeInt = Field(0, alias="outputTokens")
    cache_read_tokens: NonNegativeInt = Field(0, alias="cacheReadInputTokens")
    cache_write_tokens: NonNegativeInt = Field(0, alias="cacheCreationInputTokens")
    cost_usd: NonNegativeFloat = Field(0, alias="costUSD")


class _ApiEvent(Frozen):
    type: str = ""
    opening: _Tokens = Field(_Tokens(), validation_alias=AliasPath("message", "usage"))
    usage: _Tokens = _Tokens()


class _Block(Frozen):
    type: str
    text: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Any = None


class _Limit(Frozen):
    status: str = ""
    resets_at: int | None = Field(None, alias="resetsAt")


class _Event(Frozen):
    type: str
    subtype: str = ""
    event: _ApiEvent = _ApiEvent()
    content: tuple[_Block, ...] | str = Field((), validation_alias=AliasPath("message", "content"))
    error: str | None = None
    error_status: int | None = None
    attempt: int = 0
    retry_delay_ms: float = 0
    rate_limit_info: _Limit = _Limit()
    is_error: bool = False
    api_error_status: int | None = None
    result: str | None = None
    errors: tuple[str, ...] = ()
    total_cost_usd: NonNegativeFloat | None = None
    totals: dict[str, _ModelTotal] = Field(default_factory=dict, alias="modelUsage")
    model_usage_since_last_result: dict[str, _ModelTotal] = Field(default_factory=dict)


class ClaudeCode(Program):
    title = "Claude Code"
    executable = "claude"
    package = "@anthropic-ai/claude-code"
    vendor = "anthropic"
    reports_cost = True
    login = "claude auth login"
    keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
    settings = (
        *("ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_MODEL", "CLAUDE_CONFIG_DIR"),
        *(f"ANTHROPIC_DEFAULT_{family}_MODEL" for family in ("FABLE", "OPUS", "SONNET", "HAIKU")),
        *("CLAUDE_CODE_USE_BEDROCK", "AWS_PROFILE", "AWS_REGION", "AWS_BEARER_TOKEN_BEDROCK"),
        *("ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL"),
        *("CLAUDE_CODE_USE_VERTEX", "ANTHROPIC_VERTEX_PROJECT_ID", "CLOUD_ML_REGION"),
    )
    hidden_logins = (
        "The sandbox hides your home from apiKeyHelper, Bedrock and Vertex: for those, set the key, or name"
        " the variables with your cloud credentials in pass_env under [security]."
    )

    def __init__(self, call: Call, scratch: Path, session: Session | None) -> None:
        super().__init__(call, scratch, session)
        # It states its cost only at the end. That is too late for a budget, so vibe's own price comes first.
        self._prices_itself = not self.provider.base_url and not call.priced
        self.session_id = self.resumed_id or str(uuid.uuid4())
        self._projects = scratch / "claude" / "projects"
        self._cost_is_missing = False
        self._in_flight: dict[str, int] = {}
        self._error_code = ""
        self._resets_at: int | None = None

    def command(self, prompt: str) -> Invocation:
        arguments = [*_FIXED, "--tools", ",".join(self.tools(_TOOLS)), *self.model_option()]
        if self.session:
            arguments += ["--resume" if self.resumed_id else "--session-id", self.session_id]
            # It puts long output there, and may read that only if both the link and its target are allowed.
            arguments += [f"--add-dir={path}" for path in (self._projects, self.session.folder)]
        else:
            arguments.append("--no-session-persistence")
        if thinking := self.call.thinking:
            arguments += ["--effort", "low" if thinking is Thinking.OFF else thinking.value]
        content = [
            {"type": "text", "text": prompt},
            *(image.anthropic_block() for image in self.new_images()),
        ]
        # Without client_composed, `@/any/file` in a task's text would send that file to the model.
        message = {"type": "user", "client_composed": True, "message": {"role": "user", "content": content}}
        return Invocation(arguments, json.dumps(message) + "\n", self._variables())

    def prepare(self) -> Invocation:
        return Invocation([], "", self._variables())

    def _variables(self) -> dict[str, str]:
        variables = {
            "CLAUDE_CODE_MAX_RETRIES": str(self.provider.program_retries),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "BASH_DEFAULT_TIMEOUT_MS": self.command_timeout_ms,
            "BASH_MAX_TIMEOUT_MS": self.command_timeout_ms,
        }
        if self.call.thinking is Thinking.OFF:
            variables["MAX_THINKING_TOKENS"] = "0"
        if self.provider.base_url:
            variables["ANTHROPIC_BASE_URL"] = self.provider.base_url.rstrip("/").removesuffix("/v1")
        if self.has_private_state:
            variables["CLAUDE_CONFIG_DIR"] = str(self._private_folder())
            variables["CLAUDE_CODE_TMPDIR"] = str(self.folder("tmp"))
        return variables

    def _private_folder(self) -> Path:
        folder = self.folder("claude")
        self.keep_sessions(self._projects)
        if self.gets_settings:
            settings = self._user_settings()
            self.learn_secrets(settings)
            (folder / "settings.json").write_text(json.dumps(settings))
            self.readable += [Path(str(path)) for path in only(settings["env"], _FILES_IN_SETTINGS).values()]
        if self.gets_login:
            # The rest of this file is about the user's other projects.
            state = read_json(user_folder("CLAUDE_CONFIG_DIR", "") / ".claude.json")
            account = only(state, ("oauthAccount", "primaryApiKey"))
            self.learn_secrets(account)
            (folder / ".claude.json").write_text(json.dumps(account))
            self.copy_login(claude_login(), folder / ".credentials.json")
        return folder

    def _user_settings(self) -> Document:
        """Those that choose the server, the account and the model, and the user's deny rules."""
        own = read_settings(self.user_home / "settings.json")
        settings = only(own, _SETTINGS)
        variables = only(own.get("env"), filter(_VARIABLE_IN_SETTINGS.fullmatch, table(own.get("env"))))
        # These would win over what vibe's config says.
        if self.provider.base_url:
            variables.pop("ANTHROPIC_BASE_URL", None)
        if self.provider.api_key_env:
            settings.pop("apiKeyHelper", None)
            variables = only(variables, variables.keys() - self.keys)
        return settings | {"env": variables, "permissions": only(own.get("permissions"), ["deny"])}

    def read(self, line: str) -> None:
        match event := self.parse_event(_Event, line):
            case _Event(type="stream_event"):
                self._count(event.event)
            case _Event(type="assistant" | "user"):
                self._follow(event)
            case _Event(subtype="api_retry"):
                self._retry(event)
            case _Event(rate_limit_info=_Limit(status="rejected", resets_at=resets_at)):
                self._resets_at = resets_at
            case _Event(type="result"):
                self._finish(event)

    def close(self) -> None:
        self._end_request()
        if self._cost_is_missing:
            self.call.spend(Usage(cost_usd=None))

    def _count(self, event: _ApiEvent) -> None:
        if event.type in ("message_start", "message_stop"):
            self._end_request()
        if event.type in ("message_start", "message_delta"):
            self._in_flight |= event.opening.model_dump(exclude_none=True)
            self._in_flight |= event.usage.model_dump(exclude_none=True)

    def _end_request(self) -> None:
        counts, self._in_flight = self._in_flight, {}
        if counts:
            self._cost_is_missing = self._prices_itself
            self.answered(Usage(**counts, cost_usd=0 if self._prices_itself else None))

    def _follow(self, event: _Event) -> None:
        self._error_code = event.error or ""
        for block in () if isinstance(event.content, str) else event.content:
            self.transcript.add("model", block.text)
            self.transcript.add(block.name, block.input)
            self.transcript.add("result", block.content)
            if block.type == "tool_use":
                self.uses_tool(block.name, block.input)
            elif block.type == "tool_result":
                self.tool_ended(block.tool_use_id)

    def has_stored(self, use_id: str, /) -> bool:
        return self.session is not None and self.session.holds(f'"tool_use_id":"{use_id}"')

    def _retry(self, event: _Event) -> None:
        failure = Failure(
            (event.error or "unknown").replace("_", " "),
            status=event.error_status,
            detail=(event.error or "") if event.error_status else "connection failed",
            wait_secs=event.retry_delay_ms / 1000,
        )
        self.retrying = failure
        self.transcript.add("retry", failure.message)
        # The first retry of a 401 may follow a refreshed login. Later ones cannot help.
        if failure.cause in (Cause.SETUP, Cause.NO_CREDIT) and event.attempt > 1:
            raise self.error(failure)

    def _finish(self, event: _Event) -> None:
        self._end_request()
        if self.resumed_id:  # its other totals include the session's earlier runs
            total = _sum(event.model_usage_since_last_result)
        else:
            total = _sum(event.totals).but(cost_usd=event.total_cost_usd)
        self.counter.settle(total if self._prices_itself else total.but(cost_usd=None))
        self._cost_is_missing &= not total.cost_usd
        if not event.is_error:  # the subtype is "success" even when the API failed
            self.answer = event.result or ""
            return
        self.failure = Failure(
            event.result or "; ".join(event.errors) or event.subtype,
            status=event.api_error_status,
            detail=self._error_code,
            wait_secs=self._resets_at - time.time() if self._resets_at else None,
        )


def _sum(by_model: dict[str, _ModelTotal]) -> Usage:
    return sum((Usage(**total.model_dump()) for total in by_model.values()), Usage())


def claude_login(*, keychain: bool = sys.platform == "darwin") -> Login:
    # The same store holds the user's logins to MCP servers.
    login = Login(ProviderKind.CLAUDE_CODE, ("accessToken", "refreshToken", "expiresAt"), ("claudeAiOauth",))
    if keychain and (item := _keychain_item()).read():
        return replace(login, keychain=item)
    return login


def _keychain_item() -> KeychainItem:
    service = "Claude Code-credentials"
    if folder := os.environ.get("CLAUDE_CONFIG_DIR"):
        digest = hashlib.sha256(os.fsencode(unicodedata.normalize("NFC", folder))).hexdigest()
        service += f"-{digest[:8]}"
    return KeychainItem(service, os.environ.get("USER") or getpass.getuser())
