"""OpenCode: `opencode run`."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import AliasPath, Field, NonNegativeFloat, NonNegativeInt

from vibegit.agents.call import Call, Model, Tool
from vibegit.agents.failures import Failure
from vibegit.agents.installed import opencode_home
from vibegit.agents.installed.logins import Login
from vibegit.agents.installed.program import Invocation, Program
from vibegit.agents.installed.session import Session
from vibegit.config import ProviderKind, Thinking
from vibegit.errors import AgentError, ProviderRefused
from vibegit.models import Frozen
from vibegit.text import one_line, uncoloured
from vibegit.usage import Usage

_PERMISSIONS = {
    Tool.READ: ["read", "list"],
    Tool.SEARCH: ["glob", "grep"],
    Tool.EDIT: ["edit"],
    Tool.WRITE: ["edit"],
    Tool.SHELL: ["bash"],
}
LOGIN = Login(ProviderKind.OPENCODE, ("access", "refresh", "expires"))
_NAME = "vibegit"
"""The name of the agent that vibe defines, and of the provider for a `base_url`."""
_VENDOR_KEYS = {
    "google": ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"),
    "github-copilot": ("OPENCODE_API_KEY",),  # its own would be GITHUB_TOKEN, which no agent gets
}
_LOGGED = re.compile(
    r'message=(failed|"stream error")(?!.* small=true).*? (?:error\.)?error="((?:[^"\\]|\\.)*)"'
)


class _Tokens(Frozen):
    input: NonNegativeInt = 0
    output: NonNegativeInt = 0
    reasoning: NonNegativeInt = 0
    cache_read: NonNegativeInt = Field(0, validation_alias=AliasPath("cache", "read"))
    cache_write: NonNegativeInt = Field(0, validation_alias=AliasPath("cache", "write"))


class _ToolUse(Frozen):
    input: Any = None
    output: Any = None
    error: Any = None


class _Part(Frozen):
    text: str = ""
    tool: str = ""
    state: _ToolUse = _ToolUse()
    reason: str = ""
    tokens: _Tokens = _Tokens()
    cost: NonNegativeFloat = 0

    def as_usage(self) -> Usage:
        return Usage(
            input_tokens=self.tokens.input,
            output_tokens=self.tokens.output + self.tokens.reasoning,
            cache_read_tokens=self.tokens.cache_read,
            cache_write_tokens=self.tokens.cache_write,
            cost_usd=self.cost or None,  # it says 0 of a model whose price it does not know
        )


class _Error(Frozen):
    name: str = ""
    message: str = Field("", validation_alias=AliasPath("data", "message"))
    status: int | None = Field(None, validation_alias=AliasPath("data", "statusCode"))
    body: str = Field("", validation_alias=AliasPath("data", "responseBody"))
    retry_after: str = Field("", validation_alias=AliasPath("data", "responseHeaders", "retry-after"))

    def as_failure(self) -> Failure:
        name = "authentication" if self.name == "ProviderAuthError" else self.name
        return Failure(
            self.message or self.name,
            status=self.status,
            detail=f"{name} {self.body}",
            wait_secs=float(self.retry_after) if self.retry_after.isdecimal() else None,
        )


class _Event(Frozen):
    type: str
    session_id: str = Field("", alias="sessionID")
    part: _Part = _Part()
    error: _Error = _Error()


class OpenCode(Program):
    title = "OpenCode"
    executable = "opencode"
    package = "opencode-ai"
    reports_cost = True
    login = "opencode auth login"
    settings = (
        "OPENCODE_CONFIG",
        "OPENCODE_CONFIG_DIR",
        "OPENCODE_DISABLE_MODELS_FETCH",
        "OPENCODE_MODELS_URL",
    )
    hidden_logins = (
        "The sandbox hides your plugins and cloud credentials: for the second, name their variables in"
        " pass_env under [security]."
    )

    def __init__(self, call: Call, scratch: Path, session: Session | None) -> None:
        super().__init__(call, scratch, session)
        self._model = f"{_NAME}/{call.model.name}" if self.provider.base_url else call.model.name
        self._effort = "none" if call.thinking is Thinking.OFF else call.thinking
        self._crash = ""
        self._used_a_tool = False
        # When it is ended, it leaves its commands running. The sandbox ends them, if there is one.
        self._wrapper = None if self.is_confined else opencode_home.ShellWrapper(self.folder("shell"))

    @classmethod
    def can_keep_session(cls, _call: Call, /) -> bool:
        return True  # a variable moves its database, wherever the rest of its state is

    @classmethod
    def keys_for(cls, model: Model, /) -> tuple[str, ...]:
        """It speaks to many vendors, and gets the key of the one that the model's name starts with."""
        if model.provider.base_url:
            return ()
        vendor = model.name.partition("/")[0] or "opencode"
        return _VENDOR_KEYS.get(vendor, (re.sub(r"\W", "_", vendor.upper()) + "_API_KEY",))

    def command(self, prompt: str) -> Invocation:
        self._check_model_name()
        arguments = ["run", "--format", "json", "--agent", _NAME, "--dir", str(self.call.worktree)]
        arguments += ["--title", f"vibe {self.call.role}"]  # or it pays a model to write one
        arguments += ["--print-logs", "--log-level", "ERROR"]  # only the log shows retries and crashes
        if self._model:
            arguments.append(f"--model={self._model}")
        if self._effort:
            arguments += ["--variant", self._effort]
        arguments += [f"--file={path}" for path in self.image_files(self.new_images())]
        if self.has_private_state:
            self._fill_home()
        if self.resumed_id:
            self._move_session()
            arguments += ["--session", self.resumed_id]
        return self._invocation(arguments, prompt)

    def prepare(self) -> Invocation:
        if self.has_private_state:
            self._fill_home()
        return self._invocation([], "")

    def _move_session(self) -> None:
        """A session works in the directory where it began, whatever --dir says. That may be another call's now."""
        path = os.fsencode(self.call.worktree.resolve()).hex()
        query = self._invocation(["db", f"UPDATE session SET directory = CAST(x'{path}' AS TEXT)"], "")
        moved = self.start(query, lambda _: None, lambda _: None)
        if not moved.ok:
            raise AgentError(f"OpenCode cannot open its database: {one_line(uncoloured(moved.output))}")

    def _invocation(self, arguments: list[str], prompt: str) -> Invocation:
        if not self.has_private_state:
            return Invocation(arguments, prompt, self._variables())
        variables = self._variables() | {"OPENCODE_CONFIG": "", "OPENCODE_CONFIG_DIR": ""}
        launcher = ["/bin/sh", "-c", opencode_home.LAUNCHER, "sh", str(self.scratch)]
        return Invocation(arguments, prompt, variables, launcher=launcher)

    def _fill_home(self) -> None:
        data, config, cache = (self.folder(f"{kind}/opencode") for kind in ("data", "config", "cache"))
        opencode_home.copy_downloads(cache)
        if self.provider.base_url or not self.gets_settings:
            return
        settings = opencode_home.user_settings(self._model)
        self.learn_secrets(settings)
        (config / "opencode.json").write_text(json.dumps(settings))
        login = LOGIN
        if vendor := opencode_home.vendor_of(settings):
            # An organisation's login is kept under its URL, and can serve any vendor.
            login = replace(LOGIN, parts=(vendor, *(name for name in LOGIN.read() if "://" in name)))
        self.copy_login(login, data / "auth.json")

    def _check_model_name(self) -> None:
        vendor, _, name = self._model.partition("/")
        if not name and (vendor or self.provider.api_key_env):
            form = "MODEL" if self.provider.base_url else "VENDOR/MODEL"
            raise ProviderRefused(
                f"OpenCode cannot tell which model {self.call.model} means.",
                f'Write model = "{self.call.model.provider_name}/{form}". `opencode models` lists them.',
            )

    def _variables(self) -> dict[str, str]:
        folder = self.session.folder if self.session else self.scratch
        return {
            "OPENCODE_CONFIG_CONTENT": json.dumps(self._config()),
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",  # a worktree's plugins would run as code
            "OPENCODE_DB": str(folder / "opencode.db"),  # calls that share one can fail to set it up
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS": self.command_timeout_ms,
        }

    def _config(self) -> dict[str, object]:
        # An agent's rules come after the user's, and the last that matches wins. Its plan agent has a shell.
        permission = {"*": "deny"} | dict.fromkeys(self.tools(_PERMISSIONS), "allow")
        return {
            "agent": {_NAME: {"mode": "primary", "permission": permission}},
            "provider": self._providers(),
            "share": "disabled",
            "snapshot": False,
            # Both of these run the project's code, with or without a shell.
            "formatter": False,
            "lsp": False,
        } | ({"shell": str(self._wrapper.shell)} if self._wrapper else {})

    def _providers(self) -> dict[str, object]:
        vendor, _, name = self._model.partition("/")
        options = {"apiKey": f"{{env:{self.provider.api_key_env}}}"} if self.provider.api_key_env else {}
        if not self.provider.base_url:
            return {vendor: {"options": options}} if options else {}
        model = {
            "modalities": {"input": ["text", "image"], "output": ["text"]},
            "variants": {self._effort: {"reasoningEffort": self._effort}} if self._effort else {},
        }
        options["baseURL"] = self.provider.base_url
        return {vendor: {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {name: model}}}

    def read(self, line: str) -> None:
        match event := self.parse_event(_Event, line):
            case _Event(type="step_start"):
                self.answer, self._used_a_tool = "", False
                self.session_id = event.session_id
                self.heard_model()
            case _Event(type="text", part=part):
                self.answer = part.text
                self.transcript.add("model", part.text)
            case _Event(type="tool_use", part=part):
                self._used_a_tool = True
                self.uses_tool(part.tool, part.state.input)  # it reports a tool only once that has ended
                self.transcript.add(part.tool, part.state.input)
                self.transcript.add("result", part.state.output or part.state.error)
            case _Event(type="step_finish"):
                self.failure = None  # after a full context it reports an error, compacts and goes on
                self.answered(event.part.as_usage())
                if self._used_a_tool:
                    self.tool_ended()
            case _Event(type="error"):
                self.failure = event.error.as_failure()

    def read_stderr(self, line: str) -> None:
        super().read_stderr(line)
        found = _LOGGED.search(line)
        if found and found[1] == "failed":
            self._crash = found[2]
        elif found:  # it exits at once on the errors that it does not retry
            self.retrying = Failure(found[2], detail="connection failed")

    def explain(self, exit_code: int, stderr_tail: str) -> Failure | None:
        if exit_code and self._crash:  # the event says only "Unexpected server error"
            return Failure(self._crash)
        return super().explain(exit_code, stderr_tail)

    def close(self) -> None:
        if self._wrapper:
            self._wrapper.close()
