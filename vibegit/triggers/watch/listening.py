"""Keeps an ear on the chat while the watcher polls."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from vibegit.project.project import Project
from vibegit.triggers.telegram.chat import Chat, open_chat

_LONG_POLL_SECS = 25


@contextmanager
def listening(project: Project, stirred: threading.Event, *, once: bool) -> Iterator[Chat | None]:
    """Sets `stirred` when an order has changed a task. A single pass hears only what is there already."""
    over = threading.Event()

    def listen(chat: Chat) -> None:
        while not over.is_set():
            if chat.hear(_LONG_POLL_SECS):
                stirred.set()

    with open_chat(project) as chat:
        if chat and once:
            chat.hear(0)
        elif chat:
            threading.Thread(target=listen, args=(chat,), daemon=True).start()
        try:
            yield chat
        finally:
            over.set()
