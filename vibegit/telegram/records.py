"""What is sent to a Telegram chat, and what people do there."""

import hashlib
import re
from typing import Self

from vibegit.flow.commands import Verb
from vibegit.forges.commands import SlashCommand
from vibegit.models import Frozen

_DATA = re.compile(r"([a-z]+):([0-9a-f]{20}):([0-9a-f]{20})")


class Text(Frozen):
    own: str
    """vibe's own text, which comes first."""
    foreign: str = ""
    """Untrusted text. It is formatted as code, so that no link, mention or command in it works."""

    def __str__(self) -> str:
        return f"{self.own}\n\n{self.foreign}".strip()


class Destination(Frozen):
    topic: int | None = None
    under: int | None = None
    """The message to reply to."""


class Binding(Frozen):
    """A button's verb, task and content. Telegram allows 64 bytes, so the last two are digests."""

    verb: Verb
    task_key: str
    content_key: str

    @classmethod
    def of(cls, verb: Verb, task: str, content: str) -> Self:
        return cls(verb=verb, task_key=digest(task), content_key=digest(content))

    @classmethod
    def parse(cls, data: str) -> Self | None:
        """A client can send any data, whether or not a button holds it."""
        found = _DATA.fullmatch(data)
        if found and (verb := SlashCommand(word=found[1]).verb):
            return cls(verb=verb, task_key=found[2], content_key=found[3])
        return None

    @property
    def data(self) -> str:
        return f"{self.verb}:{self.task_key}:{self.content_key}"

    def is_for(self, task: str) -> bool:
        return self.task_key == digest(task)


class Incoming(Frozen):
    """Something that an allowed person did in the chat."""

    update: int
    user: int
    message: int
    """The id of their message, or of the one that has the button."""
    topic: int | None


class Press(Incoming):
    query: str
    binding: Binding


class TextMessage(Incoming):
    """A command such as `/restart plan`, or plain words in reply to the bot."""

    command: SlashCommand | None
    text: str
    to: int | None
    """The bot's message that it replies to."""
    quoted: str
    """The text of that message."""


class IgnoredUpdate(Frozen):
    """A command or a press that does not count: a stranger's, in another chat, or with made-up data."""

    update: int
    user: int
    chat: int | None
    query: str | None = None


class Batch(Frozen):
    each: tuple[Press | TextMessage | IgnoredUpdate, ...]
    offset: int | None
    """For `Bot.confirm`. It covers dropped updates too. None if there were no updates."""


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]
