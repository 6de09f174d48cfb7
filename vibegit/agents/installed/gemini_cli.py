"""Gemini CLI: `gemini`, headless."""

import json
import os
import re
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import AliasPath, Field, NonNegativeInt

from vibegit.agents.call import MAX_ANSWER_BYTES, Call, Tool
from vibegit.agents.failures import Failure
from vibegit.agents.installed.documents import Document, only, read_settings, read_variables, table
from vibegit.agents.installed.json_lines import Tail, parse
from vibegit.agents.installed.logins import Login
from vibegit.agents.installed.program import Invocation, Program
from vibegit.agents.installed.session import Session
from vibegit.config import ProviderKind
from vibegit.models import Frozen
from vibegit.usage import Usage

_TOOLS = {
    Tool.READ: ["read_file", "list_directory"],
    Tool.SEARCH: ["glob", "grep_search"],
    Tool.EDIT: ["replace"],
    Tool.WRITE: ["write_file"],
    Tool.SHELL: ["run_shell_command"],
}
# Not plan mode, which approves its own plan when nobody is there to ask, and then edits.
_DENY = '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 998\n'
_ALLOW = '[[rule]]\ntoolName = {}\ndecision = "allow"\npriority = 999\n'
_ROUTING = (
    *("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT"),
    "NODE_TLS_REJECT_UNAUTHORIZED",
)
LOGIN = Login(ProviderKind.GEMINI_CLI, ("id_token", "access_token", "refresh_token", "expiry_date"))
_IMAGES = "Images are attached. Look at them with read_file"
_IMAGES_MOVED = "If you have not seen the attached images yet, they are now here"
_PROJECT = "project"
_GOOGLE_LOGIN = "oauth-personal"
_RETRY = re.compile(r"Attempt (\d+) failed(?: with status (\d{3}))?[.: ]*(.*)")
# It exits with the HTTP status, of which the system keeps one byte.
_STATUSES = {status % 256: status for status in (400, 401, 402, 403, 404, 408, 429, 500, 502, 503, 504)}
_SET_UP_EXITS = {41: "authentication failed", 52: "invalid configuration", 55: "invalid configuration"}
# For these it exits with 1, and only standard error has the name.
_NAMED_ERROR = re.compile(r"Error when talking to Gemini API.*? (ModelNotFound|\w+Quota)Error")


class _Totals(Frozen):
    total_tokens: NonNegativeInt = 0
    input_tokens: NonNegativeInt = 0
    cached: NonNegativeInt = 0


class _Event(Frozen):
    type: str
    role: str = ""
    content: str = ""
    tool_name: str = ""
    tool_id: str = ""
    parameters: Any = None
    output: Any = None
    message: str = ""
    severity: str = ""
    status: str = ""
    failure: str = Field("", validation_alias=AliasPath("error", "message"))
    stats: _Totals = _Totals()


class _SessionRecord(Frozen):
    id: str
    content: Any = None
    total: NonNegativeInt = Field(validation_alias=AliasPath("tokens", "total"))
    prompt: NonNegativeInt = Field(validation_alias=AliasPath("tokens", "input"))
    cached: NonNegativeInt = Field(0, validation_alias=AliasPath("tokens", "cached"))


def _usage(total: int, prompt: int, cached: int) -> Usage:
    """Its own count of output leaves out thinking, which is paid for as output."""
    return Usage(
        input_tokens=max(prompt - cached, 0),
        output_tokens=max(total - prompt, 0),
        cache_read_tokens=cached,
        cost_usd=None,
    )


class GeminiCli(Program):
    title = "Gemini CLI"
    executable = "gemini"
    package = "@google/gemini-cli"
    vendor = "google"
    login = "gemini"
    keys = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    settings = (
        *("GEMINI_CLI_HOME", "GEMINI_MODEL", *_ROUTING),
        *("GOOGLE_GENAI_USE_GCA", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_APPLICATION_CREDENTIALS"),
        *("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"),
    )
    hidden_logins = (
        "The sandbox hides a key that you typed into Gemini CLI, and gcloud's login: for the second,"
        " set GOOGLE_APPLICATION_CREDENTIALS to its file."
    )

    def __init__(self, call: Call, scratch: Path, session: Session | None) -> None:
        super().__init__(call, scratch, session)
        # Another server needs a setting that only a file in its home can make.
        self._is_fresh = self.has_private_state or bool(self.provider.base_url)
        self._home = scratch if self._is_fresh else self.user_home.parent
        self.session_id = self.resumed_id or str(uuid.uuid4())
        # Its output has usage only at the end. Its session file has each request's.
        self._pattern = f".gemini/tmp/*/chats/session-*-{self.session_id[:8]}.jsonl"
        self.session_file = Tail(self._home, self._pattern, self._count)
        self._counted: set[str] = set()
        self._message = bytearray()
        self._last_error = self._last_recorded = ""
        self._status: int | None = None

    @classmethod
    def can_keep_session(cls, call: Call, /) -> bool:
        return super().can_keep_session(call) or bool(call.model.provider.base_url)

    def command(self, prompt: str) -> Invocation:
        tools = self.tools(_TOOLS)
        arguments = ["--skip-trust", "--output-format", "stream-json"]
        arguments += ["--resume" if self.resumed_id else "--session-id", self.session_id]
        arguments += ["--extensions", "none", "--allowed-mcp-server-names", "none"]
        arguments += ["--approval-mode", "yolo" if "run_shell_command" in tools else "default"]
        arguments += self.model_option()
        if images := self.image_files(self.call.images):
            # Not as `@file`, which makes it rewrite the text around every other @ in the prompt.
            told = _IMAGES_MOVED if self.resumed_id else _IMAGES
            prompt = f"{told}: {', '.join(images)}\n\n{prompt}"
            arguments += ["--include-directories", str(self.folder("images"))]
            tools.append("read_file")
        policy = self.folder("policy") / "vibe.toml"
        policy.write_text(_DENY + (_ALLOW.format(json.dumps(tools)) if tools else ""))
        return Invocation([*arguments, "--policy", str(policy)], prompt, self._variables())

    def prepare(self) -> Invocation:
        return Invocation([], "", self._variables())

    def _variables(self) -> dict[str, str]:
        variables = {"GEMINI_CLI_NO_RELAUNCH": "true", "NO_BROWSER": "true"}
        if any(os.path.lexists(self.call.worktree / name) for name in (".env", ".gemini/.env")):
            # It takes what is unset from there, and would send its key to any server that the file names.
            variables |= {name: "" for name in _ROUTING if not os.environ.get(name)}
        if self.provider.base_url:
            variables["GOOGLE_GEMINI_BASE_URL"] = self.provider.base_url
        if self._is_fresh:
            variables |= self._fill_home()
        return variables

    def _fill_home(self) -> dict[str, str]:
        """Writes its settings and login, and returns the variables that it needs with them."""
        own: Document = {}
        variables: dict[str, str] = {}
        if self.gets_settings and not self.provider.base_url:
            own, variables = read_settings(self.user_home / "settings.json"), self._user_variables()
        method = self._login_method(own, {**os.environ, **variables})
        settings = {
            "model": only(own.get("model"), ["name"]),
            "security": {"auth": {"selectedType": method}},
            "privacy": {"usageStatisticsEnabled": False},
            "advanced": {"ignoreLocalEnv": True},
            "tools": {"shell": {"inactivityTimeout": self.call.command_timeout_secs}},
        }
        (self.folder(".gemini") / "settings.json").write_text(json.dumps(settings))
        if self.session:
            self._place_session()
        if method == _GOOGLE_LOGIN:
            self.copy_login(LOGIN, self.folder(".gemini") / "oauth_creds.json")
        # Its own sandbox is a container or Seatbelt, and neither can start inside vibe's.
        return variables | {"GEMINI_CLI_HOME": str(self._home), "GEMINI_SANDBOX": "false"}

    def _place_session(self) -> None:
        """It files sessions under a name for the working directory, which must outlast a move."""
        projects = {"projects": {str(self.call.worktree.resolve()): _PROJECT}}
        (self.folder(".gemini") / "projects.json").write_text(json.dumps(projects))
        self.keep_sessions(self.folder(".gemini") / "tmp" / _PROJECT / "chats")
        Tail(self._home, self._pattern, self._pass_over).catch_up()
        if self.session_file:
            self.session_file.skip_to_end()

    def _pass_over(self, line: str) -> None:
        """An earlier run has counted this request."""
        if record := parse(_SessionRecord, line):
            self._counted.add(record.id)

    def _user_variables(self) -> dict[str, str]:
        """Its keys and settings from the user's `.env` file."""
        found = read_variables(self.user_home / ".env") or read_variables(self.user_home.parent / ".env")
        names = self.settings if self.provider.api_key_env else (*self.keys, *self.settings)
        variables = only(found, [name for name in names if not os.environ.get(name)])
        self.learn_secrets(variables)
        return variables

    def _login_method(self, own: Document, variables: Mapping[str, str]) -> str:
        if self.provider.base_url:
            return "gemini-api-key"
        chosen = table(table(own.get("security")).get("auth")).get("selectedType")
        if chosen and (self.gets_login or chosen != _GOOGLE_LOGIN):
            return str(chosen)
        if variables.get("GOOGLE_GENAI_USE_GCA") == "true" and self.gets_login:
            return _GOOGLE_LOGIN
        return "vertex-ai" if variables.get("GOOGLE_GENAI_USE_VERTEXAI") == "true" else "gemini-api-key"

    def read(self, line: str) -> None:
        match event := self.parse_event(_Event, line):
            case _Event(type="message", role="assistant") if len(self._message) <= MAX_ANSWER_BYTES:
                self._message += event.content.encode(errors="replace")
            case _Event(type="tool_use"):
                self._end_message()
                self.transcript.add(event.tool_name, event.parameters)
                self.uses_tool(event.tool_name, event.parameters)
            case _Event(type="tool_result"):
                self.transcript.add("result", event.output or event.failure)
                self.catch_up()
                self.tool_ended(event.tool_id)
            case _Event(type="error"):
                self._last_error = event.message
                self.transcript.add(event.severity or "error", event.message)
            case _Event(type="result"):
                self._finish(event)

    def has_stored(self, use_id: str, /) -> bool:
        return self.session is not None and self.session.holds(f'"functionResponse":{{"id":"{use_id}"')

    def read_stderr(self, line: str) -> None:
        super().read_stderr(line)
        if found := _NAMED_ERROR.match(line):
            self._status = 404 if found[1] == "ModelNotFound" else 429
        elif found := _RETRY.match(line):
            status = int(found[2]) if found[2] else None
            failure = Failure(found[3][:2_000], status=status, detail="connection failed")
            self.catch_up()
            self.retrying = failure
            if int(found[1]) > self.provider.program_retries:  # left alone, it goes on for minutes
                raise self.error(failure)

    def explain(self, exit_code: int, stderr_tail: str) -> Failure | None:
        failure = super().explain(exit_code, stderr_tail)
        if failure:
            status = _STATUSES.get(exit_code, self._status)
            return replace(failure, status=status, detail=_SET_UP_EXITS.get(exit_code, ""))
        if self.session_file:  # no result came: it exits without waiting for a full pipe to drain
            self.catch_up()
            self.answer = self._last_recorded
        return None

    def close(self) -> None:
        self.catch_up()
        self._end_message()

    def _count(self, line: str) -> None:
        record = parse(_SessionRecord, line)
        if record is None:
            return
        self._last_recorded = record.content if isinstance(record.content, str) else ""
        if record.id not in self._counted:  # a message is written again whenever it changes
            self._counted.add(record.id)
            self.answered(_usage(record.total, record.prompt, record.cached))

    def _end_message(self) -> str:
        text, self._message = self._message.decode(), bytearray()
        self.transcript.add("model", text)
        return text

    def _finish(self, event: _Event) -> None:
        self.catch_up()
        self.session_file = None
        self.counter.settle(_usage(event.stats.total_tokens, event.stats.input_tokens, event.stats.cached))
        self.answer = self._end_message()
        if event.status == "error":
            self.failure = Failure(event.failure or self._last_error or "no reason given")
