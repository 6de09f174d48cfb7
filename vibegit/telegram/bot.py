"""One bot in one chat: sending messages and polling for updates."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from vibegit.forges.errors import Invalid
from vibegit.forges.http import T
from vibegit.models import Frozen
from vibegit.telegram.api import BotApi, Gone, Upload
from vibegit.telegram.records import Batch, Binding, Destination, Text
from vibegit.telegram.updates import Audience, Message, Party, Update

_TEXT_LIMIT = 4_096
_CAPTION_LIMIT = 1_024
_LONGEST_POLL_SECS = 50
# A preview would fetch, with no click, whatever address a model wrote.
_NO_PREVIEW = {"link_preview_options": {"is_disabled": True}}


class _Topic(Frozen):
    message_thread_id: int


class Bot:
    """Any method may raise a `ForgeError`, and any thread may call it. Only `users` may give commands."""

    def __init__(self, environ: Mapping[str, str], chat: int, users: Collection[int]) -> None:
        self.chat = chat
        self._api = BotApi(environ)
        self._users = frozenset(users)

    def has_topics(self) -> bool:
        return self._in_chat(Party, "getChat", {}).is_forum

    def open_topic(self, title: str) -> int | None:
        """None if the bot lacks the right."""
        with _ignoring("not enough rights"):
            return self._in_chat(_Topic, "createForumTopic", {"name": _cut(title, 128)}).message_thread_id
        return None

    def send(self, text: Text, place: Destination, buttons: Sequence[Binding] = (), *, file: str = "") -> int:
        """Returns the message's id. Text that is too long goes whole as `file` if that is given, or is cut."""
        keys = [{"text": button.verb.capitalize(), "callback_data": button.data} for button in buttons]
        body: dict[str, Any] = {"message_thread_id": place.topic} if place.topic else {}
        if place.under:
            body["reply_parameters"] = {"message_id": place.under, "allow_sending_without_reply": True}
        if keys:
            body["reply_markup"] = {"inline_keyboard": [keys]}
        if not file or _units(str(text)) <= _TEXT_LIMIT:
            return self._in_chat(Message, "sendMessage", body | _content(text)).message_id
        caption, entities = _with_entities(text, _CAPTION_LIMIT)
        body |= {"caption": caption, "caption_entities": entities}
        return self._in_chat(Message, "sendDocument", body, (file, f"{text}\n".encode())).message_id

    def edit(self, message: int, text: Text) -> None:
        """Raises `Gone` if the message was deleted."""
        with _ignoring("message is not modified"):
            self._in_chat(Frozen, "editMessageText", _content(text) | {"message_id": message})

    def remove_buttons(self, message: int) -> None:
        with _ignoring("message is not modified"), suppress(Gone):
            self._in_chat(Frozen, "editMessageReplyMarkup", {"message_id": message})

    def poll(self, wait: int) -> Batch:
        """The unconfirmed updates, waiting up to `wait` seconds for one. Raises `PollConflict`.

        It passes no offset: after a quiet week ids restart, perhaps below any that was kept.
        """
        audience = Audience(self.chat, self._users, self._me)
        updates = self._updates(timeout=min(wait, _LONGEST_POLL_SECS), limit=100)
        events = filter(None, map(audience.parse, updates))
        return Batch(each=tuple(events), offset=updates[-1].update_id + 1 if updates else None)

    def confirm(self, offset: int) -> None:
        """Until this is called, every poll by any process delivers the updates below `offset` again."""
        self._updates(offset=offset, timeout=0, limit=1)

    def answer(self, query: str, text: str = "") -> None:
        """Ends a button's spinner, with a short notice. One that comes too late is dropped."""
        with _ignoring("query is too old"):
            self._api.call(bool, "answerCallbackQuery", {"callback_query_id": query, "text": _cut(text, 200)})

    def close(self) -> None:
        self._api.close()

    @cached_property
    def _me(self) -> Party:
        return self._api.call(Party, "getMe", {})

    def _updates(self, **limits: int) -> list[Update]:
        # The kinds are named each time, since Telegram remembers those that any earlier program asked for.
        body = {"allowed_updates": ["message", "callback_query"], **limits}
        return self._api.call(list[Update], "getUpdates", body)

    def _in_chat(self, shape: type[T], method: str, body: dict[str, Any], file: Upload | None = None) -> T:
        return self._api.call(shape, method, body | {"chat_id": self.chat}, file)


@contextmanager
def _ignoring(words: str) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        if words not in error.cause:
            raise


def _content(text: Text) -> dict[str, Any]:
    shown, entities = _with_entities(text, _TEXT_LIMIT)
    return {"text": shown, "entities": entities, **_NO_PREVIEW}


def _with_entities(text: Text, limit: int) -> tuple[str, list[dict[str, Any]]]:
    """The cut text and its markup. Markup is sent by position, so nothing needs escaping."""
    shown, start = _cut(str(text), limit), _units(text.own) + 2
    length = _units(shown) - start
    return shown, [{"type": "pre", "offset": start, "length": length}] if length > 0 else []


def _units(text: str) -> int:
    return len(text.encode("utf-16-le", errors="replace")) // 2


def _cut(text: str, limit: int) -> str:
    """To `limit` UTF-16 units, and never through the middle of a character."""
    units = text.encode("utf-16-le", errors="replace")
    if len(units) <= 2 * limit:
        return units.decode("utf-16-le")
    return units[: 2 * (limit - 1)].decode("utf-16-le", errors="ignore") + "…"
