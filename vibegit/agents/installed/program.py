"""What vibe needs of an installed program: a command line, and a reader of what it prints."""

import mimetypes
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import ClassVar

from vibegit.agents.call import Call, Image, Model, Tool
from vibegit.agents.declined import declined
from vibegit.agents.failures import Cause, Failure
from vibegit.agents.installed.documents import Document, numbered, only, secrets_in
from vibegit.agents.installed.installation import files_of
from vibegit.agents.installed.json_lines import Record, Tail, parse
from vibegit.agents.installed.login_copy import LoginCopy
from vibegit.agents.installed.logins import Login
from vibegit.agents.installed.registry import login_path
from vibegit.agents.installed.session import Session
from vibegit.agents.transcript import Transcript
from vibegit.errors import AgentError, Paused, ProviderRefused
from vibegit.process.child import Feed, Finished, Sink
from vibegit.text import count, one_line
from vibegit.usage import Usage

_DELAY = re.compile(r"(?:retry|try again|reset) (?:in|after) ((?:\d{1,9}(?:\.\d+)?(?:ms|[hms]))+)")
_UNIT_SECS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_SUBJECTS = ("command", "pattern", "file_path", "filePath", "dir_path", "path")
_ACTIVITY_CHARS = 60
_STORING_SECS = 2
_USUAL_PAUSE_SECS = 5 * 60
_SHORTEST_PAUSE_SECS = 30
_LONGEST_PAUSE_SECS = 32 * 86_400


@dataclass(frozen=True)
class Invocation:
    arguments: Sequence[str]
    stdin: str | Feed
    variables: Mapping[str, str]
    cwd: Path | None = None
    """Where it starts, if not in the worktree. In the sandbox, that is the folder that it may write."""
    launcher: Sequence[str] = ()
    """A command that starts the program, whose command line it is given."""
    read_only: bool = False
    """Whether the sandbox keeps it from writing the folder where it starts."""


class Program(ABC):
    """One call of one program. Reading its output leaves an `answer` or a `failure`."""

    title: str
    executable: ClassVar[str]
    package: ClassVar[str]
    vendor: ClassVar[str | None] = None
    """Its vendor in the price catalogue. None if its models are named VENDOR/MODEL."""
    reports_cost: ClassVar[bool] = False
    login: ClassVar[str]
    """The command with which a person logs in."""
    keys: ClassVar[tuple[str, ...]]
    settings: ClassVar[tuple[str, ...]] = ()
    """Variables of the user's that it gets, beside its key."""
    hidden_logins: ClassVar[str]
    """The logins that do not work in the sandbox, and what to do about each."""

    def __init__(self, call: Call, scratch: Path, session: Session | None) -> None:
        self.call = call
        self.provider = call.model.provider
        self.key_names = self.keys_for(call.model)
        self.scratch = scratch
        self.session = session
        self.resumed_id = session.resumed_id if session else None
        self.session_id = self.resumed_id or ""
        self.has_heard_model = False
        self.argv = self.provider.command or (self.executable,)
        self.command_timeout_ms = str(round(call.command_timeout_secs * 1000))
        self.counter = UsageCounter(call)
        self.transcript = Transcript(call, self.redact)
        self.readable = files_of(self.argv)
        self._login_copy: LoginCopy | None = None
        self.session_file: Tail | None = None
        """Its session file, for a program that counts tokens only there."""
        self.answer = ""
        self.failure: Failure | None = None
        self.retrying: Failure | None = None

    @property
    def user_home(self) -> Path:
        return login_path(self.provider.kind).parent

    @property
    def is_confined(self) -> bool:
        return self.call.shell.confines

    @property
    def has_private_state(self) -> bool:
        """Whether it keeps its state in the scratch folder. If not, it runs on the user's own folders."""
        return self.is_confined or self.call.shell.unattended

    @property
    def gets_settings(self) -> bool:
        """An unattended task may come from anyone, so it gets the user's settings only if it needs them."""
        has_key = self.provider.api_key_env or any(map(os.environ.get, self.key_names))
        return not (self.call.shell.unattended and (has_key or self.provider.base_url))

    @property
    def gets_login(self) -> bool:
        return self.gets_settings and not self.provider.api_key_env

    @classmethod
    def can_keep_session(cls, call: Call, /) -> bool:
        """On the user's own folders it cannot: the session would lie in their history."""
        return call.shell.confines or call.shell.unattended

    @classmethod
    def keys_for(cls, _model: Model, /) -> tuple[str, ...]:
        """The variables in which it looks for its key, the usual one first."""
        return cls.keys

    @abstractmethod
    def command(self, prompt: str) -> Invocation: ...

    @abstractmethod
    def prepare(self) -> Invocation:
        """Its folders, login and variables, for an ACP agent that is built on this program."""

    @abstractmethod
    def read(self, line: str) -> None:
        """Takes a line of standard output. Raising ends the program."""

    def read_stderr(self, line: str) -> None:
        self.transcript.add("stderr", line)

    def explain(self, exit_code: int, stderr_tail: str) -> Failure | None:
        """Why the program failed, now that it has exited; None if it did not."""
        if self.failure or not exit_code:
            return self.failure
        return Failure(f"exit code {exit_code}. {stderr_tail}")

    def close(self) -> None:
        """Spends what is still unreported, however the call ended."""
        self.catch_up()

    def catch_up(self) -> None:
        if self.session_file:
            self.session_file.catch_up()

    def parse_event(self, shape: type[Record], line: str) -> Record | None:
        if (event := parse(shape, line)) is None:
            self.transcript.add("stdout", line)
        return event

    def model_option(self) -> list[str]:
        return [f"--model={self.call.model.name}"] if self.call.model.name else []

    def start(self, command: Invocation, on_stdout: Sink, on_stderr: Sink) -> Finished:
        keys = (self.provider.api_key_env,) if self.provider.api_key_env else self.key_names
        # The sandbox lets a program read the paths that its variables name.
        readable = numbered("VIBE_READABLE", self.readable)
        return self.call.shell.program(
            [*command.launcher, *self.argv, *command.arguments],
            command.cwd or self.call.worktree,
            stdin=command.stdin,
            timeout=self.provider.timeout_secs,
            on_stdout=on_stdout,
            on_stderr=on_stderr,
            variables={**self.call.variables, **readable, **self._chosen_key(), **command.variables},
            keep_env=(*keys, *self.settings),
            confined=True,
            writable=(self.scratch, self.session.folder) if self.session else (self.scratch,),
            services=self.call.services,
            read_only=command.read_only,
        )

    def keep_sessions(self, place: Path) -> None:
        """Makes `place`, where it writes its sessions, lead to the folder that outlives the call's stops."""
        if self.session:
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(self.session.folder)

    def copy_login(self, login: Login, copy: Path) -> None:
        """Puts the user's login at `copy`, until `close_login`."""
        if not self.gets_login:
            return
        self._login_copy = LoginCopy(login, copy, self.learn_secrets)
        try:
            self._login_copy.start(self.call.shell.cancel_token)
        except OSError as error:
            raise ProviderRefused(
                f"{self.title} cannot be given its login: {error}.",
                "Set XDG_CACHE_HOME and TMPDIR to folders that you can write, on a disk with room.",
            ) from error

    def close_login(self) -> None:
        if not self._login_copy:
            return
        self._login_copy.close()
        if failure := self._login_copy.failure:
            advice = f"You may have to log in again with `{self.login}`."
            self.transcript.add("warning", f"A renewed login was not saved: {failure}. {advice}")

    def learn_secrets(self, document: Document) -> None:
        """Treats the tokens in a login or in settings as secrets from now on."""
        self.call.shell.secrets.learn(numbered("AGENT_LOGIN_TOKEN", secrets_in(document)))

    def redact(self, text: str) -> str:
        if self._login_copy:
            self._login_copy.sync_renewals()
        return self.call.shell.secrets.redact(text)

    def error(self, failure: Failure) -> Exception:
        failure = replace(failure, message=self.redact(failure.message))
        reason = one_line(failure.message, 500).rstrip(".")
        if failure.status and str(failure.status) not in failure.message:
            reason += f" (HTTP {failure.status})"
        match failure.cause:
            case Cause.TEMPORARY:
                until = self.call.clock.now() + pause_for(failure)
                return Paused(f"{self.title} met a rate limit or an outage: {reason}.", until)
            case Cause.NO_CREDIT:
                return Paused(f"The account that {self.title} uses is out of credit: {reason}.")
            case Cause.FILTERED:
                return declined(self.title, f"{reason}.")
            case Cause.SETUP if self._login_copy and self._login_copy.was_overtaken():
                return AgentError(
                    f"{self.title}'s login was renewed elsewhere during the call.", code="login_race"
                )
            case Cause.SETUP:
                return ProviderRefused(f"{self.title} cannot work as it is set up: {reason}.", self.remedy())
        return AgentError(f"{self.title} failed: {reason}.")

    def remedy(self) -> str:
        key = self.provider.api_key_env or next(iter(self.key_names), "the variable that api_key_env names")
        how = f"Set {key} to a valid key"
        if self.gets_login:
            how += f" or log in with `{self.login}`"
        remedy = f"{how}, and check the model's name and that {self.title} is up to date."
        if self.gets_login and self.is_confined:
            remedy += f" {self.hidden_logins}"
        return remedy

    def answered(self, usage: Usage) -> None:
        """Counts one finished model request."""
        self.retrying = None
        self.heard_model()
        if self._login_copy:
            self._login_copy.release_lock()
        self.counter.request(usage)

    def heard_model(self) -> None:
        """The model is answering, so the session holds the message."""
        self.has_heard_model = True
        if self.session:
            self.session.save(self.session_id)

    def uses_tool(self, name: str, arguments: object) -> None:
        """Shows the tool, and what it works on, in live progress."""
        self.heard_model()
        subject = str(next(iter(only(arguments, _SUBJECTS).values()), ""))
        activity = f"{name} {subject.replace(f'{self.call.worktree}/', '')}"
        self.call.doing(one_line(self.redact(activity), _ACTIVITY_CHARS))

    def tool_ended(self, use_id: str = "") -> None:
        """Checks the limits, and keeps the session and the saved files in step."""
        try:
            self.counter.permit_another()
        except Paused:
            # It prints a result just before it stores it. Ending it in between would lose the paid turn.
            deadline = time.monotonic() + _STORING_SECS
            while self.session and not self.has_stored(use_id) and time.monotonic() < deadline:
                time.sleep(0.01)
            raise
        if self.call.journal:
            self.call.journal.save_files()

    def has_stored(self, _use_id: str, /) -> bool:
        """Whether its session holds the result of the tool that has just ended."""
        return True

    def tools(self, names: Mapping[Tool, Sequence[str]]) -> list[str]:
        """Its own names for the call's tools."""
        allowed = self.call.tools - {Tool.FETCH}  # its own web tools would not keep to the allowed hosts
        if self.call.read_only:
            allowed -= {Tool.SHELL}  # a shell can write
        return sorted({name for tool in allowed for name in names[tool]})

    def folder(self, name: str) -> Path:
        (self.scratch / name).mkdir(parents=True, exist_ok=True)
        return self.scratch / name

    def new_images(self) -> Sequence[Image]:
        """A session that is resumed has them already."""
        return () if self.resumed_id else self.call.images

    def image_files(self, images: Sequence[Image]) -> list[str]:
        paths = []
        for number, image in enumerate(images, 1):
            path = self.folder("images") / f"{number}{mimetypes.guess_extension(image.media_type) or ''}"
            path.write_bytes(image.data)
            paths.append(str(path))
        return paths

    def _chosen_key(self) -> dict[str, str]:
        """The key that the config names, under the name that the program reads."""
        name = self.provider.api_key_env
        if name and not os.environ.get(name):
            raise ProviderRefused(f"{self.title} has no key: {name} is not set.", f"Set {name}.")
        return dict.fromkeys(self.key_names[:1], os.environ[name]) if name else {}


class UsageCounter:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._spent = Usage()
        self._requests = 0

    def request(self, usage: Usage) -> None:
        self._requests += 1
        self._spend(usage)

    def settle(self, total: Usage) -> None:
        """Spends what the program's closing total holds beyond the requests that were seen."""
        kinds = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
        unseen = {kind: max(getattr(total, kind) - getattr(self._spent, kind), 0) for kind in kinds}
        rest = Usage(**unseen, cost_usd=total.cost_usd)
        if rest.tokens or rest.cost_usd:
            self._spend(rest)

    def permit_another(self) -> None:
        """Checks the budget and the step cap. Call it after a tool use, never after the paid-for answer."""
        self._call.permit()
        if self._requests >= self._call.max_steps:
            raise AgentError(
                f"The {self._call.role} gave no answer in {count(self._call.max_steps, 'step')}.",
                "Split the task, or raise the role's max_steps.",
            )

    def _spend(self, usage: Usage) -> None:
        self._spent += usage
        self._call.spend(usage)


def pause_for(failure: Failure) -> timedelta:
    """As long as the program or its message asks, within limits."""
    found = _DELAY.search(failure.message.lower())
    parts = re.findall(r"([\d.]+)(ms|[hms])", found[1]) if found else []
    in_message = sum(float(number) * _UNIT_SECS[unit] for number, unit in parts)
    asked = failure.wait_secs or in_message or _USUAL_PAUSE_SECS
    return timedelta(seconds=min(max(asked, _SHORTEST_PAUSE_SECS), _LONGEST_PAUSE_SECS))
