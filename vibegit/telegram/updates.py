"""Turning Telegram's updates into records, for allowed people in the one chat."""

import re
from collections.abc import Collection
from typing import NamedTuple

from pydantic import Field, ValidationError

from vibegit.forges.commands import SlashCommand
from vibegit.models import Frozen
from vibegit.telegram.records import Binding, IgnoredUpdate, Press, TextMessage

_COMMAND = re.compile(r"/(?P<word>\w{1,32})(?:@(?P<bot>\w+))?(?:[.,:!]?(?:\s+(?P<rest>.*))?)", re.S | re.A)


class Party(Frozen):
    """A user or a chat."""

    id: int
    username: str = ""
    is_forum: bool = False


class _Entity(Frozen):
    type: str
    offset: int


class Message(Frozen):
    message_id: int
    chat: Party
    sender: Party | None = Field(default=None, alias="from")
    sender_chat: Party | None = None
    forward_origin: Frozen | None = None
    text: str = ""
    caption: str = ""
    entities: tuple[_Entity, ...] = ()
    message_thread_id: int | None = None
    is_topic_message: bool = False
    reply_to_message: "Message | None" = None
    forum_topic_created: Frozen | None = None

    @property
    def topic(self) -> int | None:
        """Outside topics, a chain of replies has a thread id too."""
        return self.message_thread_id if self.is_topic_message else None


class _Query(Frozen):
    id: str
    sender: Party = Field(alias="from")
    message: Message | None = None
    data: str = ""


class _Content(Frozen):
    message: Message | None = None
    callback_query: _Query | None = None


class Update(Frozen, extra="allow"):
    """Its content is read later, so that one of an unknown shape cannot block later ones."""

    update_id: int


class Audience(NamedTuple):
    chat: int
    users: Collection[int]
    bot: Party

    def parse(self, update: Update) -> Press | TextMessage | IgnoredUpdate | None:
        try:
            content = _Content.model_validate(update.model_extra)
        except ValidationError:
            return None
        if content.callback_query:
            return self._pressed(update.update_id, content.callback_query)
        return self._written(update.update_id, content.message) if content.message else None

    def _pressed(self, update: int, query: _Query) -> Press | IgnoredUpdate:
        under, user, binding = query.message, query.sender.id, Binding.parse(query.data)
        if not under or not binding or under.chat.id != self.chat or user not in self.users:
            chat = under.chat.id if under else None
            return IgnoredUpdate(update=update, user=user, chat=chat, query=query.id)
        return Press(
            update=update,
            user=user,
            message=under.message_id,
            topic=under.topic,
            query=query.id,
            binding=binding,
        )

    def _written(self, update: int, message: Message) -> TextMessage | IgnoredUpdate | None:
        # With `sender_chat` the sender is a placeholder, and a forwarded message is somebody else's words.
        if message.sender_chat or message.forward_origin or not message.sender or not message.text:
            return None
        user = message.sender.id
        found, answered = _command(message), self._answered(message)
        if found and (found["bot"] or self.bot.username).casefold() != self.bot.username.casefold():
            return None
        if message.chat.id != self.chat or user not in self.users:
            return IgnoredUpdate(update=update, user=user, chat=message.chat.id) if found else None
        if not found and not answered:
            return None
        command = None
        if found:
            command = SlashCommand(word=found["word"].lower(), argument=(found["rest"] or "").strip())
        return TextMessage(
            update=update,
            user=user,
            message=message.message_id,
            topic=message.topic,
            command=command,
            text=message.text,
            to=answered.message_id if answered else None,
            quoted=(answered.text or answered.caption) if answered else "",
        )

    def _answered(self, message: Message) -> Message | None:
        """The bot's message that it replies to. Telegram treats a topic's opening notice as one too."""
        parent = message.reply_to_message
        ours = parent and parent.sender and parent.sender.id == self.bot.id and not parent.forum_topic_created
        return parent if ours else None


def _command(message: Message) -> re.Match[str] | None:
    """Checks the entities too, since the text does not show whether it is code or a quote."""
    leading = {entity.type for entity in message.entities if entity.offset == 0}
    quoted = leading & {"blockquote", "expandable_blockquote", "code", "pre"}
    return _COMMAND.fullmatch(message.text) if "bot_command" in leading and not quoted else None
