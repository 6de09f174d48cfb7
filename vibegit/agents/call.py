"""What passes between the engine and a provider during one agent call."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from vibegit.clock import Clock
from vibegit.config import McpServer, Provider, Service, Thinking
from vibegit.models import CaselessEnum, Frozen
from vibegit.process.shell import Shell
from vibegit.usage import Usage

MAX_ANSWER_BYTES = 4_000_000

_IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


class Tool(CaselessEnum):
    READ = "read"
    SEARCH = "search"
    EDIT = "edit"
    WRITE = "write"
    SHELL = "shell"
    FETCH = "fetch"


class Model(Frozen):
    """`PROVIDER/MODEL`, resolved. An empty `name` leaves the choice to the provider's program."""

    provider_name: str
    provider: Provider
    name: str
    address_variable: str | None = None
    """The variable that the provider's `base_url` came from, if any."""

    def __str__(self) -> str:
        return f"{self.provider_name}/{self.name}" if self.name else self.provider_name


class Image(Frozen):
    media_type: str
    data: bytes

    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{b64encode(self.data).decode()}"

    def anthropic_block(self) -> dict[str, object]:
        source = {"type": "base64", "media_type": self.media_type, "data": b64encode(self.data).decode()}
        return {"type": "image", "source": source}


def as_image(data: bytes) -> Image | None:
    """One of the four formats that every model API takes."""
    for media_type, signature in _IMAGE_SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return Image(media_type=media_type, data=data)
    return None


class Journal(Protocol):
    """Where the built-in agent saves its turns, and hears of what has happened outside."""

    earlier: Sequence[Any]
    """The turns of the conversation to go on with, if there is one."""
    is_own: bool
    """False if they are those of another role, which has finished."""

    def start_afresh(self) -> None:
        """Says that `earlier` cannot be used."""

    def news(self, *, has_answered: bool = False) -> str: ...

    def save(self, turn: Any, ran: Iterable[tuple[str, str]] = ()) -> None: ...

    def save_files(self) -> None:
        """For a program, whose turns are in a session of its own."""


@dataclass(frozen=True)
class Call:
    """One role doing one job."""

    role: str
    model: Model
    instructions: str
    """The system prompt. It is the same for every role, so that they share it in the prompt cache."""
    worktree: Path
    tools: frozenset[Tool]
    shell: Shell
    """Runs commands. `shell.cancel_token` is set when the call must end at once."""
    log: Path
    """The transcript, which stays off the branch. Append to it with `shell.log`."""
    variables: Mapping[str, str]
    """VIBE_TASK, VIBE_PHASE, VIBE_ROLE and the like."""
    permit: Callable[[], None]
    """Called before each model request, and raises `Stop` when none may start."""
    spend: Callable[[Usage], None]
    """Called after each model request, failed ones too. Leave `cost_usd` None for the engine to price."""
    thinking: Thinking | None = None
    max_steps: int = 100
    command_timeout_secs: float = 600
    services: tuple[Service, ...] = ()
    priced: bool = False
    """Whether the engine knows what the model's tokens cost."""
    lists_all_tools: bool = False
    """Whether the model is also shown the tools that the role lacks, so that all roles share a cached prefix."""
    images: tuple[Image, ...] = field(default=(), repr=False)
    clock: Clock = field(default_factory=Clock)
    """Used to wait in an outage, and for the time to resume after one."""
    mcp_servers: Mapping[str, McpServer] = field(default_factory=dict)
    """Those that the role names."""
    doing: Callable[[str], None] = lambda _: None
    """Says in a few words what the agent is doing now, for live progress."""
    journal: Journal | None = None
    session_folder: Path | None = None
    """Where a program may keep its own conversation. It outlives a stop or a kill, until the call has ended."""
    fallback: "Call | None" = None
    """The same call with the model that takes over in an outage, metered at that model's prices."""

    @property
    def read_only(self) -> bool:
        return not self.tools & {Tool.EDIT, Tool.WRITE}


class Conversation(Protocol):
    def ask(self, message: str) -> str:
        """Works on `message` and returns the final text. A later message asks to correct the answer.

        Raises `AgentError`, `ProviderRefused`, `Paused` or `Cancelled`.
        """

    def close(self) -> None:
        """Ends the processes and connections that the conversation holds."""


Agent = Callable[[Call, str], str]
"""An agent with no memory: it gets the whole prompt and returns its final text."""


class Replay:
    """A conversation with an agent that has no memory: each prompt repeats all that came before."""

    def __init__(self, agent: Agent, call: Call) -> None:
        self._agent = agent
        self._call = call
        self._so_far = f"{call.instructions}\n\n"

    def ask(self, message: str) -> str:
        self._call.permit()
        reply = self._agent(self._call, self._so_far + message)
        self._so_far += f"{message}\n\n<your_earlier_reply>\n{reply[-20_000:]}\n</your_earlier_reply>\n\n"
        return reply

    def close(self) -> None:
        return
