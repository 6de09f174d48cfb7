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
    """vibe's own few words. They come first."""
    foreign: str = ""
    """Whatever a model or a person wrote. It is set as code, in which no link, mention or command is live."""

    def __str__(self) -> str:
        return f"{self.own}\n\n{self.foreign}".strip()


class Destination(Frozen):
    topic: int | None = None
    under: int | None = None
    """The message to reply to."""


class Binding(Frozen):
    """What a button stands for. It has 64 bytes, so it holds digests: match it against what is current."""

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
        verb = SlashCommand(word=found[1]).verb if found else None
        return cls(verb=verb, task_key=found[2], content_key=found[3]) if found and verb else None

    @property
    def data(self) -> str:
        return f"{self.verb}:{self.task_key}:{self.content_key}"

    def is_for(self, task: str) -> bool:
        return self.task_key == digest(task)

    def shows(self, content: str) -> bool:
        return self.content_key == digest(content)


class Incoming(Frozen):
    """Something that an allowed person did in the chat."""

    update: int
    user: int
    message: int
    """What they wrote, or what the button is under."""
    topic: int | None


class Press(Incoming):
    query: str
    binding: Binding


class UserMessage(Incoming):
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
    each: tuple[Press | UserMessage | IgnoredUpdate, ...]
    offset: int | None
    """What confirms these updates, and those that were dropped. None if there were none."""


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]
