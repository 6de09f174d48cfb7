"""Codex: `codex exec`."""

import base64
import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import AliasPath, Field, NonNegativeInt

from vibegit.agents.call import Call, Tool
from vibegit.agents.failures import Failure
from vibegit.agents.installed.documents import Document, from_json, only, read_settings, table, to_toml
from vibegit.agents.installed.json_lines import Tail, parse
from vibegit.agents.installed.logins import Login
from vibegit.agents.installed.program import Invocation, Program
from vibegit.agents.installed.session import Session
from vibegit.config import ProviderKind, SandboxMode, Thinking
from vibegit.errors import ProviderRefused
from vibegit.models import Frozen
from vibegit.text import one_line
from vibegit.usage import Usage

# Its current models list no effort below low, and not all of them have max.
_EFFORT = {Thinking.OFF: "low", Thinking.MAX: "xhigh"}
_FIXED: dict[str, object] = {
    "approval_policy": "never",
    "web_search": "disabled",
    "agents.enabled": False,  # the tokens of sub-agents are not in its output
    "analytics.enabled": False,
    "features.apps": False,
    "features.plugins": False,
    "features.unbounded_connection_retries": False,
    "shell_environment_policy.ignore_default_excludes": False,  # keeps its key from its commands
}
_SETTINGS = (
    *("model", "model_provider", "model_reasoning_effort", "model_context_window", "service_tier"),
    *("openai_base_url", "chatgpt_base_url", "forced_login_method", "forced_chatgpt_workspace_id"),
)
_RENEWS_AFTER_SECS = 8 * 86_400
_STATUS = re.compile(r"status:? (\d{3})\b")
_RESET = re.compile(r"try again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)", re.IGNORECASE)
_RETRY = re.compile(r"Reconnecting\S* \S+ \((.*)\)", re.DOTALL)
_SANDBOX_ERROR = re.compile("bwrap|bubblewrap|linux-sandbox|sandbox-exec")
_WEBSOCKET = re.compile(r"websocket|wss?://", re.IGNORECASE)


class _Tokens(Frozen):
    input_tokens: NonNegativeInt = 0
    """The cached tokens are part of these, as reasoning is of the output."""
    cached_input_tokens: NonNegativeInt = 0
    cache_write_input_tokens: NonNegativeInt = 0
    output_tokens: NonNegativeInt = 0

    def as_usage(self) -> Usage:
        return Usage(
            input_tokens=max(self.input_tokens - self.cached_input_tokens - self.cache_write_input_tokens, 0),
            output_tokens=self.output_tokens,
            cache_read_tokens=self.cached_input_tokens,
            cache_write_tokens=self.cache_write_input_tokens,
            cost_usd=None,
        )


class _Item(Frozen):
    type: str = ""
    text: str = ""
    message: str = ""
    command: str = ""
    aggregated_output: str = ""
    changes: Any = None


class _Event(Frozen):
    type: str
    thread_id: str = Field("", pattern=r"^[\w-]*$")
    item: _Item = _Item()
    usage: _Tokens = _Tokens()
    message: str = ""
    failure: str = Field("", validation_alias=AliasPath("error", "message"))


class _SessionRecord(Frozen):
    type: str
    usage: _Tokens = Field(validation_alias=AliasPath("payload", "usage"))


class _ToolRecord(Frozen):
    type: str = Field(validation_alias=AliasPath("payload", "type"))
    call_id: str = Field(validation_alias=AliasPath("payload", "call_id"))


def _expiries(login: Document) -> Iterator[float]:
    with suppress(KeyError, IndexError, TypeError, ValueError):
        claims = str(login["tokens"]["access_token"]).split(".")[1]
        yield float(from_json(base64.urlsafe_b64decode(claims + "=="))["exp"])
    with suppress(KeyError, TypeError, ValueError):
        yield datetime.fromisoformat(login["last_refresh"]).timestamp() + _RENEWS_AFTER_SECS


_RENEWED = ("id_token", "access_token", "refresh_token", "last_refresh")
LOGIN = Login(ProviderKind.CODEX, _RENEWED, expiries=_expiries)


class Codex(Program):
    title = "Codex"
    executable = "codex"
    package = "@openai/codex"
    vendor = "openai"
    login = "codex login"
    keys = ("CODEX_API_KEY", "OPENAI_API_KEY")
    settings = ("CODEX_HOME", "CODEX_CA_CERTIFICATE", "OPENAI_ORGANIZATION", "OPENAI_PROJECT")
    hidden_logins = (
        'The sandbox hides the keyring: put cli_auth_credentials_store = "file" in Codex\'s config.toml'
        " before you log in."
    )

    def __init__(self, call: Call, scratch: Path, session: Session | None) -> None:
        super().__init__(call, scratch, session)
        self._home = self.folder("codex") if self.has_private_state else self.user_home
        self._without_result: set[str] = set()

    def command(self, prompt: str) -> Invocation:
        has_sandbox = self._has_sandbox()
        if self.has_private_state:
            self._fill_home()
        if has_sandbox:
            mode = "read-only" if self.call.read_only else "workspace-write"
            return Invocation(self._arguments(mode), prompt, self._variables())
        # vibe's sandbox lets it write the folder where it starts, and only read one that a variable names.
        variables = self._variables() | {"VIBE_WORKTREE": str(self.call.worktree)}
        cwd = self.folder("elsewhere") if self.call.read_only and self.is_confined else None
        return Invocation(self._arguments("danger-full-access"), prompt, variables, cwd)

    def prepare(self) -> Invocation:
        if self.has_private_state:
            self._fill_home()
        return Invocation([], "", self._variables())

    def _fill_home(self) -> None:
        self.keep_sessions(self._home / "sessions")
        if self.resumed_id:
            self._follow_session_file().skip_to_end()
        if self.gets_settings:
            settings = self._user_settings()
            self.learn_secrets(settings)
            (self._home / "config.toml").write_text(to_toml(settings), encoding="utf-8")
        if not self.provider.base_url:  # such a server is never sent the login
            self.copy_login(LOGIN, self._home / "auth.json")

    def _user_settings(self) -> Document:
        """Those that choose the server, the account and the model."""
        own = read_settings(self.user_home / "config.toml")
        profile = table(own.get("profiles")).get(str(own.get("profile")))
        settings = only(own, _SETTINGS) | only(profile, _SETTINGS)
        servers = only(own.get("model_providers"), [str(settings.get("model_provider"))])
        return settings | {"model_providers": servers}

    def _arguments(self, sandbox: str) -> list[str]:
        arguments = ["exec", "--json", "--skip-git-repo-check", "--sandbox", sandbox]
        arguments += ["--cd", str(self.call.worktree)]
        for key, value in self._config().items():
            arguments += ["-c", f"{key}={json.dumps(value, ensure_ascii=False)}"]
        arguments += self.model_option()
        arguments += [f"--image={path}" for path in self.image_files(self.new_images())]
        if self.resumed_id:
            return [*arguments, "resume", "--", self.resumed_id, "-"]
        return [*arguments, "--", "-"]

    def _config(self) -> dict[str, object]:
        # It reads files through its shell alone, so only a role with no tools can do without one.
        config = _FIXED | {"features.shell_tool": bool(self.call.tools - {Tool.FETCH})}
        if thinking := self.call.thinking:
            config["model_reasoning_effort"] = _EFFORT.get(thinking, thinking.value)
        if self.call.shell.security.allow_network:
            config["sandbox_workspace_write.network_access"] = True
        if self.provider.base_url:
            config["model_provider"] = "vibe"
            config |= {f"model_providers.vibe.{key}": value for key, value in self._server().items()}
        return config

    def _server(self) -> dict[str, object]:
        server: dict[str, object] = {
            "name": self.call.model.provider_name,
            "base_url": self.provider.base_url,
            "request_max_retries": 0,  # these would multiply the stream's retries, unseen
            "stream_max_retries": self.provider.program_retries,
        }
        keys = [name for name in self.key_names if self.provider.api_key_env or os.environ.get(name)]
        return server | {"env_key": keys[0]} if keys else server

    def _variables(self) -> dict[str, str]:
        variables = {"CODEX_HOME": str(self._home)} if self.has_private_state else {}
        # It ignores OPENAI_API_KEY. At a terminal that is good, as a key would override the user's login.
        key = os.environ.get("OPENAI_API_KEY") if self.call.shell.unattended else None
        if key and not self.provider.api_key_env and not os.environ.get("CODEX_API_KEY"):
            variables["CODEX_API_KEY"] = key
        return variables

    def _has_sandbox(self) -> bool:
        """Tries Codex's own sandbox. If that is broken, its commands fail and the model is not told why."""
        probe = Invocation(["sandbox", "--", "true"], "", self._variables())
        trial = self.start(probe, lambda _: None, lambda _: None)
        if trial.ok:
            return True
        if not self.is_confined and not _SANDBOX_ERROR.search(trial.output):
            return True  # any other problem shows in the call itself
        self.transcript.add("Codex's sandbox cannot start", trial.output)
        if self.is_confined or self.call.shell.security.sandbox is SandboxMode.OFF:
            return False
        raise ProviderRefused(
            f"Neither vibe's sandbox nor Codex's is available: {one_line(trial.output[-400:], 400)}",
            "Get vibe's sandbox working (`vibe doctor` says how), or choose another model.",
            code="no_sandbox",
        )

    def read(self, line: str) -> None:
        self.catch_up()
        match event := self.parse_event(_Event, line):
            case _Event(type="thread.started") if event.thread_id != self.resumed_id:
                self.session_id = event.thread_id
                self._follow_session_file()
            case _Event(type="item.started", item=_Item(type="command_execution", command=command)):
                self.uses_tool("shell", {"command": _without_shell(command)})
            case _Event(type="item.started", item=_Item(type="file_change", changes=[first, *_])):
                self.uses_tool("edit", first)
            case _Event(type="item.completed"):
                self._follow(event.item)
            case _Event(type="error"):  # a retry or a warning: only turn.failed is final
                self._retry(event.message)
            case _Event(type="turn.completed") if not self.resumed_id:  # else it includes the earlier runs
                self.counter.settle(event.usage.as_usage())
                self.session_file = None
            case _Event(type="turn.failed"):
                self.failure = _failure(event.failure)

    def _follow_session_file(self) -> Tail:
        """Its output has usage only after a success. Its session file has each request's."""
        self.session_file = Tail(self._home, f"sessions/*/*/*/*-{self.session_id}.jsonl", self._read_record)
        return self.session_file

    def has_stored(self, _use_id: str, /) -> bool:
        self.catch_up()
        return not self._without_result

    def _read_record(self, line: str) -> None:
        if tool := parse(_ToolRecord, line):
            if tool.type.endswith("_call"):
                self._without_result.add(tool.call_id)
            elif tool.type.endswith("_call_output"):
                self._without_result.discard(tool.call_id)
        record = parse(_SessionRecord, line)
        if record and record.type == "token_usage_record":
            self.answered(record.usage.as_usage())

    def _follow(self, item: _Item) -> None:
        if item.type == "agent_message":
            self.answer = item.text
            self.transcript.add("model", item.text)
        elif item.type in ("command_execution", "file_change", "mcp_tool_call"):
            self.answer = ""
            self.transcript.add(item.type, item.command or item.changes)
            self.transcript.add("result", item.aggregated_output)
            self.tool_ended()
        else:
            self.transcript.add("warning", item.message)

    def _retry(self, message: str) -> None:
        self.transcript.add("error", message)
        # After its tries over a WebSocket it falls back to HTTP, which may work.
        if (found := _RETRY.fullmatch(message)) and not _WEBSOCKET.search(message):
            self.retrying = _failure(found[1])


def _without_shell(command: str) -> str:
    with suppress(ValueError):
        match shlex.split(command):
            case [_, "-lc" | "-c", line]:
                return line
    return command


def _failure(message: str) -> Failure:
    status = _STATUS.search(message)
    return Failure(message, status=int(status[1]) if status else None, wait_secs=_wait(message))


def _wait(message: str) -> float | None:
    """Seconds until a plan's limit resets. Codex gives the local time, with no date if it is today."""
    if found := _RESET.search(message):
        now = datetime.now()
        day = found[1] + found[2] if found[1] else f"{now:%b %d, %Y}"
        with suppress(ValueError):
            return (datetime.strptime(f"{day} {found[3]}", "%b %d, %Y %I:%M %p") - now).total_seconds() + 60
    return None
