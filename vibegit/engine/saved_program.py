"""Keeps the work of a program, whose turns vibe cannot see: its files every few seconds, and its reply."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from vibegit.agents.builtin import nudges
from vibegit.agents.call import Conversation
from vibegit.engine.journal import CallJournal
from vibegit.errors import AgentError, Stop
from vibegit.text import clip

_EVERY_SECS = 2
_REST_FACTOR = 20
"""In a large repository, saving may take a twentieth of the time."""


class SavedProgram:
    def __init__(self, program: Conversation, journal: CallJournal, *, has_session: bool) -> None:
        """With `has_session` the program can resume by itself, if the first message starts as it did before."""
        self._program = program
        self._journal = journal
        self._has_session = has_session
        self._is_first = True
        self._unsent: list[str] = []

    def ask(self, message: str) -> str:
        journal, reply = self._journal, None
        if self._is_first:
            self._is_first, reply = False, journal.reply
            if self._has_session:
                message = journal.prompt = journal.prompt or message
            if reply is not None:
                message += f"\n\n<your_earlier_reply>\n{clip(reply, 20_000, head=0)}\n</your_earlier_reply>"
        self._unsent.append(message)
        while (news := journal.news(has_answered=reply is not None)) or reply is None:
            if news:
                self._unsent.append(f"{news}\n\n{nudges.NEWS}")
                journal.prompt += f"\n\n{news}" if self._has_session else ""
            message, self._unsent = "\n\n".join(self._unsent), []
            with self._saving():
                reply = self._program.ask(message)
            journal.save_reply(reply)
        return reply

    def close(self) -> None:
        self._program.close()

    @contextmanager
    def _saving(self) -> Iterator[None]:
        over = threading.Event()
        thread = threading.Thread(target=self._save_until, args=(over,), daemon=True)
        self._journal.save_start()
        thread.start()
        try:
            yield
        except AgentError:
            raise
        except BaseException:
            with suppress(Stop):
                self._journal.save_files()
            raise
        finally:
            over.set()
            thread.join()

    def _save_until(self, over: threading.Event) -> None:
        took = 0.0
        with suppress(Stop):
            while not over.wait(max(_EVERY_SECS, took * _REST_FACTOR)):
                began = time.monotonic()
                self._journal.save_files()
                took = time.monotonic() - began
