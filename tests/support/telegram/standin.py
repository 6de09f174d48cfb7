"""The chat's state, and what people do in it."""

import itertools
import re
import threading
from dataclasses import dataclass, field

TOKEN = "7000001:stand-in_Token-0f-the-b0t"
BOT = {"id": 7000001, "is_bot": True, "username": "vibe_test_bot"}
CHAT = -1001234
MAINTAINER = 11
STRANGER = 66
DROP = 0
"""In place of a status: the request is carried out, and the connection closes with no answer."""


@dataclass
class Message:
    id: int
    sender: int
    text: str = ""
    topic: int | None = None
    under: int | None = None
    entities: list = field(default_factory=list)
    buttons: dict = field(default_factory=dict)
    file: str | None = None
    opens: str | None = None
    """The name of the topic that this service message opened."""

    @property
    def live(self):
        """What is not set as code: there, clients make links, mentions and commands of what looks like one."""
        units = self.text.encode("utf-16-le")
        for entity in self.entities:
            if entity["type"] == "pre":
                units = units[: 2 * entity["offset"]] + units[2 * (entity["offset"] + entity["length"]) :]
        return units.decode("utf-16-le")


class Telegram:
    def __init__(self):
        self.url = ""
        self.forum = True
        self.may_open_topics = True
        self.blocked = self.webhook = False
        self.moved_to = None
        self.now = 0
        self.messages = {}
        self.pending = []
        """Unconfirmed updates, each with the time at which it is dropped."""
        self.allowed_updates = []
        self.poller = None
        self.presses, self.toasts = {}, {}
        self.calls, self.faults, self.violations = [], [], []
        self.lock = threading.Condition()
        self.update_ids = itertools.count(500)
        self._ids = itertools.count(1)

    @property
    def env(self):
        return {"TELEGRAM_BOT_TOKEN": TOKEN, "TELEGRAM_API_URL": self.url}

    @property
    def topics(self):
        return {message.id: message.opens for message in list(self.messages.values()) if message.opens}

    @property
    def posts(self):
        messages = list(self.messages.values())
        return [message for message in messages if message.sender == BOT["id"] and not message.opens]

    def find(self, words):
        """The bot's newest message that holds them."""
        return next((message for message in reversed(self.posts) if words in message.text), None)

    def fail(self, method, status, *, times=1, **parameters):
        self.faults += [(method, status, parameters)] * times

    def add(self, sender, **fields):
        message = Message(next(self._ids), sender, **fields)
        self.messages[message.id] = message
        return message

    def say(self, text, *, to=None, topic=None, by=MAINTAINER, kind="message", **more):
        """`to` is a message to reply to. `more` are fields of Telegram's own."""
        with self.lock:
            command = re.match(r"/\w+(@\w+)?", text)
            entities = [{"type": "bot_command", "offset": 0, "length": command.end()}] if command else []
            place = {"topic": to.topic, "under": to.id} if to else {"topic": topic}
            message = self.add(by, text=text, entities=entities, **place)
            return self.deliver({kind: self.shape(message) | more})

    def press(self, message, label, *, by=MAINTAINER, data=None):
        with self.lock:
            query = str(9000 + len(self.presses))
            self.presses[query] = self.now
            sent = {"id": query, "from": {"id": by}, "message": self.shape(message)}
            return self.deliver({"callback_query": sent | {"data": data or message.buttons[label]}})

    def deliver(self, content):
        """Given an update that was delivered before, it delivers that again."""
        with self.lock:
            update = {"update_id": next(self.update_ids)} | content
            if not self.allowed_updates or content.keys() & set(self.allowed_updates):
                self.pending.append((self.now + (150 if "callback_query" in content else 86_400), update))
            self.lock.notify_all()
            return update

    def delete(self, message_id):
        """A message, or a topic with all that is in it."""
        with self.lock:
            self.messages = {n: one for n, one in self.messages.items() if message_id not in (n, one.topic)}

    def shape(self, message, *, nested=False):
        shape = {
            "message_id": message.id,
            "date": 1_800_000_000 + self.now,
            "chat": {"id": CHAT, "type": "supergroup"},
            "from": BOT if message.sender == BOT["id"] else {"id": message.sender},
        }
        if message.opens:
            shape["forum_topic_created"] = {"name": message.opens}
        elif message.file is None:
            shape |= {"text": message.text, "entities": message.entities}
        else:
            shape |= {"caption": message.text, "caption_entities": message.entities, "document": {}}
        if message.topic:
            shape |= {"message_thread_id": message.topic, "is_topic_message": True}
        elif message.under:
            shape["message_thread_id"] = message.under
        # In a topic, what replies to nothing is delivered as a reply to the message that opened it.
        if not nested and (parent := self.messages.get(message.under or message.topic)):
            shape["reply_to_message"] = self.shape(parent, nested=True)
        return shape
