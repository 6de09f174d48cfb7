"""The chat, as a watcher uses it. A failure is reported and retried later, and never stops work."""

import os
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta

from vibegit.errors import ConfigError, RemoteError, VibeError
from vibegit.flow.commands import Verb
from vibegit.forges.errors import ForgeError, Unavailable
from vibegit.project.project import Project
from vibegit.telegram.api import TOKEN_VARIABLE, PollConflict
from vibegit.telegram.bot import Bot
from vibegit.telegram.records import Destination, IgnoredUpdate, Press, TextMessage
from vibegit.triggers.telegram import messages
from vibegit.triggers.telegram.commands import ChatReply, ChatRequest, carry_out, request_in
from vibegit.triggers.telegram.index import ChatIndex
from vibegit.triggers.telegram.posts import Display

_AFTER_OUTAGE = timedelta(seconds=30)
_AFTER_REFUSAL = timedelta(minutes=5)
_REMINDER = timedelta(hours=1)
_ALL = ""
_LONG_POLL_SECS = 25


@contextmanager
def open_chat(project: Project) -> Iterator["Chat | None"]:
    """None without a `[telegram]` table. It sends nothing yet, so it opens during an outage too."""
    if (settings := project.config.telegram) is None:
        yield None
        return
    if TOKEN_VARIABLE in project.config.security.pass_env:
        raise ConfigError(
            f"security.pass_env would hand {TOKEN_VARIABLE} to code that agents wrote.", "Take it out there."
        )
    index = ChatIndex(project.repo, project.needed_remote(), settings.chat)
    with closing(Chat(project, Bot(os.environ, settings.chat, settings.users), index)) as chat:
        yield chat


class Chat:
    """One thread calls `poll`, and any may call `show`. They can share the project. Neither raises."""

    def __init__(self, project: Project, bot: Bot, index: ChatIndex) -> None:
        self._project = project
        self._bot = bot
        self._index = index
        self._displays: dict[str, tuple[threading.Lock, Display]] = {}
        self._not_before: dict[str, datetime] = {}
        self._told: dict[str, tuple[str, datetime]] = {}
        self._fetched = False
        self._closed = threading.Event()
        self._handling = threading.Lock()

    def poll(self, wait: int) -> list[str]:
        """One long poll: records the commands, and returns the ids of the tasks that changed.

        After a failure it sleeps for `wait`, so that it can be called in a loop, and rivals poll in turns.
        """
        changed: list[str] = []
        try:
            if not self._closed.is_set():
                self._poll(wait, changed)
        except (VibeError, OSError) as error:
            self._tell("rival" if isinstance(error, PollConflict) else "poll", str(error))
            self._closed.wait(wait)
        return list(dict.fromkeys(changed))

    def show(self, task_id: str) -> None:
        """Call it for every task at every poll: what could not be shown is left for a later call."""
        fresh = threading.Lock(), Display(self._project, self._bot, self._index, task_id)
        lock, display = self._displays.setdefault(task_id, fresh)
        with lock:
            now = self._project.clock.now()
            if self._closed.is_set() or any(now < self._not_before.get(key, now) for key in (_ALL, task_id)):
                return
            try:
                if not self._fetched:
                    self._index.fetch()
                    self._fetched = True
                display.show()
            except (Unavailable, RemoteError) as error:
                until = error.until if isinstance(error, Unavailable) else None
                self._not_before[_ALL] = until or self._project.clock.now() + _AFTER_OUTAGE
                self._tell("show", f"The chat is not up to date. {error.cause}")
            except (VibeError, OSError) as error:
                self._not_before[task_id] = now + _AFTER_REFUSAL
                self._tell(f"show {task_id}", f"The chat does not show task {task_id} as it is now. {error}")

    def close(self) -> None:
        """Waits for a command that is being recorded, and not for a poll: what that brings stays unconfirmed."""
        self._closed.set()
        with self._handling:
            self._bot.close()

    def _poll(self, wait: int, changed: list[str]) -> None:
        batch = self._bot.poll(wait)
        for position, said in enumerate(batch.each):
            try:
                with self._handling:
                    if self._closed.is_set():
                        return
                    self._handle(said, changed)
            except ForgeError as error:
                self._tell("reply", f"A reply in the chat was lost. {error}")
            except VibeError:
                if position:
                    self._bot.confirm(said.update)  # this one and the rest come again
                raise
        if batch.offset is not None:
            self._bot.confirm(batch.offset)

    def _handle(self, said: Press | TextMessage | IgnoredUpdate, changed: list[str]) -> None:
        if isinstance(said, IgnoredUpdate):
            self._tell("stray", f"Ignored a command from Telegram user {said.user} in chat {said.chat}.")
            if said.query:
                self._bot.answer(said.query, "That does not count here.")
            return
        self._index.fetch()
        self._project.catalog.fetch()
        request = request_in(said, self._index.entries(), self._project.catalog.tips())
        place = Destination(topic=said.topic, under=said.message)
        if request is None or request.command.word in ("help", "start"):
            self._end_press(said)
            self._bot.send(messages.HELP, place)
        elif outcome := self._carry_out_once(request):
            if outcome.changed:
                changed.append(request.task_id)
            self._end_press(said)
            self._bot.send(outcome.reply, place)
            self.show(request.task_id)

    def _carry_out_once(self, request: ChatRequest) -> ChatReply | None:
        """None if it has been answered before."""
        if request.command.verb is Verb.TELL:
            # Claimed last, so that no crash loses it. Its key makes a second delivery harmless.
            outcome = carry_out(self._project, request)
            return outcome if self._index.claim(request.task_id, request.key) else None
        # Claimed first: a command that a crash loses can be sent again, but a restart cannot be undone.
        return carry_out(self._project, request) if self._index.claim(request.task_id, request.key) else None

    def _end_press(self, said: Press | TextMessage) -> None:
        if isinstance(said, Press):
            self._bot.answer(said.query)

    def _tell(self, subject: str, text: str) -> None:
        """What goes wrong at every poll is reported once an hour."""
        now = self._project.clock.now()
        last, at = self._told.get(subject, ("", now))
        if (last != text or now - at > _REMINDER) and not self._closed.is_set():
            self._told[subject] = text, now
            self._project.tell(text)


@contextmanager
def listening(project: Project, wake_up: threading.Event, *, once: bool) -> Iterator[Chat | None]:
    """Polls the chat in a thread, and sets `wake_up` when a task changes. With `once`, it reads only what waits."""
    over = threading.Event()

    def listen(chat: Chat) -> None:
        while not over.is_set():
            if chat.poll(_LONG_POLL_SECS):
                wake_up.set()

    with open_chat(project) as chat:
        if chat and once:
            chat.poll(0)
        elif chat:
            threading.Thread(target=listen, args=(chat,), daemon=True).start()
        try:
            yield chat
        finally:
            over.set()
