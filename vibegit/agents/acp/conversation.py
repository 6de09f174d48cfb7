"""A conversation with an ACP agent, which is one process and one session for the whole call."""

import os
import re
import tempfile
import threading
import uuid
from base64 import b64encode
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from acp import PROTOCOL_VERSION, RequestError, schema

from vibegit.agents.acp import choices, failures, launch
from vibegit.agents.acp.choices import Opened
from vibegit.agents.acp.peer import Peer
from vibegit.agents.acp.servers import servers_for
from vibegit.agents.acp.spending import Spending
from vibegit.agents.call import Call
from vibegit.agents.installed.session import Session
from vibegit.errors import AgentError, ProviderRefused
from vibegit.models import Frozen
from vibegit.text import encodable, names, one_line
from vibegit.usage import Usage

_KEY_METHOD = re.compile(r"api.?key", re.IGNORECASE)
_HELLO = schema.InitializeRequest(
    protocol_version=PROTOCOL_VERSION,
    client_info=schema.Implementation(name="vibegit", version=metadata.version("vibegit-pipeline")),
    client_capabilities=schema.ClientCapabilities(
        session=schema.ClientSessionCapabilities(
            notices=schema.NoticeCapabilities(), token_usage=schema.TokenUsageCapabilities()
        )
    ),
)


class _Saved(Frozen):
    """What vibe needs to resume an agent's session, beside the folder that `Session` keeps."""

    id: str
    worktree: str
    """Where it began, in hexadecimal, since a path may hold any bytes."""
    totals: Usage = Usage()

    @property
    def began_in(self) -> Path:
        return Path(os.fsdecode(bytes.fromhex(self.worktree)))


class AcpConversation:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._opened = ExitStack()
        self._agent: _Agent | None = None

    def ask(self, message: str) -> str:
        self._call.permit()
        if self._agent is None:
            self._agent, message = self._open(f"{self._call.instructions}\n\n{message}")
        return self._agent.ask(message)

    def describe(self) -> str:
        """Opens a session, which costs nothing, and says what the agent offers."""
        return self._start(None, None).describe()

    def close(self) -> None:
        self._opened.close()

    def _open(self, prompt: str) -> tuple["_Agent", str]:
        """The agent, and as much of the prompt as its session has not had."""
        call = self._call
        if call.session_folder is None:
            return self._start(None, None), prompt
        root = call.session_folder.resolve() / "agent"
        if session := Session.find(call, root, prompt):
            try:
                return self._start(session, self._saved(session)), session.message
            except (AgentError, ProviderRefused) as error:
                self._opened.close()
                session.give_up(error.cause)
        return self._start(Session(call, root, prompt), None), prompt

    def _saved(self, session: Session) -> _Saved:
        saved = _Saved.if_readable(_record_of(session))
        if saved is None:
            raise AgentError("its record is gone")
        if saved.began_in != self._call.worktree and not self._call.shell.confines:
            raise AgentError("with no sandbox, it could go on working in the worktree where it began")
        return saved

    def _start(self, session: Session | None, saved: _Saved | None) -> "_Agent":
        agent = _Agent(self._call, self._opened, session, saved)
        agent.open()
        return agent


class _Agent:
    def __init__(self, call: Call, cleanup: ExitStack, session: Session | None, saved: _Saved | None) -> None:
        """Starts the process. `cleanup` ends it, and then deletes its files."""
        self._call = call
        self._session = session
        self._saved = saved
        self._images = () if saved else call.images
        if session:
            cleanup.enter_context(launch.no_secret_outlives_a_kill(call, session))
            cleanup.enter_context(session)
        scratch = tempfile.TemporaryDirectory(prefix="vibe-agent-", ignore_cleanup_errors=True)
        own = replace(call, shell=call.shell.cancelled_by(threading.Event()))
        self._program = launch.program_for(own, Path(cleanup.enter_context(scratch)).resolve(), session)
        cleanup.callback(self._program.close_login)
        spending = Spending(call, saved.totals if saved else Usage(), self._save_totals)
        call.doing("starting")
        invocation = launch.invocation(self._program, saved.began_in if saved else call.worktree)
        self._peer = Peer(self._program, invocation, spending, call.shell.cancel_token)
        cleanup.callback(self._peer.close)

    def open(self) -> None:
        with self._translated():
            self._hello = self._peer.request("initialize", _HELLO, schema.InitializeResponse)
            if (version := self._hello.protocol_version) != PROTOCOL_VERSION:
                raise ProviderRefused(
                    f"{self._call.model} speaks version {version} of ACP, and vibe speaks {PROTOCOL_VERSION}.",
                    "Use another version of the agent.",
                )
            self._capabilities = self._hello.agent_capabilities or schema.AgentCapabilities()
            self._offer = self._open_logged_in()
            self._peer.session_id = self._saved.id if self._saved else self._offer.session_id
            choices.choose(self._peer, self._call, self._offer)
        if self._session and self._resume_method and not self._saved:
            self._save(_Saved(id=self._peer.session_id, worktree=os.fsencode(self._call.worktree).hex()))
            self._program.session_id = uuid.uuid4().hex  # an agent's own may be any text

    def ask(self, message: str) -> str:
        program = self._program
        program.transcript.add("prompt", message)
        self._call.doing("thinking")
        request = schema.PromptRequest(session_id=self._peer.session_id, prompt=[*self._blocks(message)])
        with self._translated():
            reason, answer = self._peer.prompt(request)
        answer = program.redact(answer)
        failures.check_stop(program.title, reason, one_line(answer, 500))
        if not answer:
            raise AgentError(f"{program.title} ended without an answer.", code="no_answer")
        return answer

    def describe(self) -> str:
        info, offered = self._hello.agent_info, choices.offered(self._offer)
        parts = [f"It is {info.name} {info.version}."] if info else []
        for category in ("model", "mode"):
            if category in offered:
                parts.append(f"Its {category}s: {names(offered[category].titles, 10)}.")
        parts.append(f"It {'can' if self._resume_method else 'cannot'} resume a session.")
        return one_line(self._program.redact(" ".join(parts)), 1000)

    @property
    def _resume_method(self) -> str | None:
        """Of the two, `session/resume` does not send the whole history back."""
        sessions = self._capabilities.session_capabilities
        if sessions and sessions.resume is not None:
            return "session/resume"
        return "session/load" if self._capabilities.load_session else None

    def _open_logged_in(self) -> Opened:
        """Some agents use a key only when told to. In the user's own home, that could replace a login."""
        try:
            return self._open_session()
        except RequestError as error:
            methods = [one.id for one in self._hello.auth_methods or () if _takes_a_key(one)]
            may_try = self._call.model.provider.api_key_env and self._program.is_confined
            if error.code != failures.AUTH_REQUIRED or not methods or not may_try:
                raise
        self._peer.request("authenticate", {"methodId": methods[0]}, schema.AuthenticateResponse)
        return self._open_session()

    def _open_session(self) -> Opened:
        cwd = str(self._call.worktree.absolute())
        servers = servers_for(self._call, self._capabilities, self._program.folder("servers"))
        if self._saved is None:
            new = schema.NewSessionRequest(cwd=cwd, mcp_servers=servers)
            opened = self._peer.request("session/new", new, Opened)
            if not opened.session_id:
                raise AgentError(f"{self._program.title}'s answer to session/new names no session.")
            return opened
        if self._resume_method is None:
            raise AgentError("the agent can no longer resume one")
        again = schema.LoadSessionRequest(cwd=cwd, mcp_servers=servers, session_id=self._saved.id)
        return self._peer.request(self._resume_method, again, Opened)

    def _blocks(self, message: str) -> Iterator[schema.TextContentBlock | schema.ImageContentBlock]:
        images, self._images = self._images, ()
        accepts = self._capabilities.prompt_capabilities
        if images and not (accepts and accepts.image):
            message += (
                f"\n\nThe attached images are these files: {', '.join(self._program.image_files(images))}"
            )
            images = ()
        yield schema.TextContentBlock(type="text", text=encodable(message))
        for image in images:
            data = b64encode(image.data).decode()
            yield schema.ImageContentBlock(type="image", data=data, mime_type=image.media_type)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except RequestError as error:
            self._program.transcript.add("error", error.to_error_obj())
            raise self._program.error(failures.failure_of(error)) from None

    def _save_totals(self, totals: Usage) -> None:
        if self._saved:
            self._save(self._saved.but(totals=totals))

    def _save(self, saved: _Saved) -> None:
        self._saved = saved
        if self._session:
            with suppress(OSError):  # without it, the next run starts afresh
                record = _record_of(self._session)
                record.with_suffix(".new").write_text(saved.model_dump_json(), encoding="utf-8")
                record.with_suffix(".new").replace(record)


def _record_of(session: Session) -> Path:
    """Outside all that the agent can write, and all that `Session` tidies."""
    return session.folder.parent.parent / f"{session.folder.name}.json"


def _takes_a_key(method: schema.AuthMethodAgent | schema.TerminalAuthMethod) -> bool:
    """One with a type needs a person at a terminal."""
    return "type" not in method.model_fields_set and bool(_KEY_METHOD.search(method.id))
