"""What the chat holds of each task. Telegram cannot be asked, so it is kept on a ref that is never forced."""

import secrets
from collections.abc import Callable
from datetime import datetime

from pydantic import Field, ValidationError

from vibegit.errors import RemoteError
from vibegit.git.objects import EMPTY_TREE, Oid
from vibegit.git.remote import Remote
from vibegit.git.repository import Repository
from vibegit.models import Frozen, Stored
from vibegit.telegram.records import Destination

REFS = "refs/vibe/chat/"
_TRIES = 5
_MAX_HANDLED = 100
"""As many as one poll delivers."""


class PostedNotice(Frozen):
    """The message that asks a person for something."""

    key: str
    message: int


class Posts(Frozen):
    topic: int | None = None
    status: int | None = None
    stamp: str = ""
    """Of all that was shown."""
    notice: PostedNotice | None = None

    @property
    def place(self) -> Destination:
        return Destination(topic=self.topic) if self.topic else Destination(under=self.status)


class IndexEntry(Stored):
    """The message of the ref's last commit."""

    chat: int
    posts: Posts = Posts()
    posting_until: datetime | None = None
    """A watcher is posting, and the others wait."""
    handled: tuple[str, ...] = Field((), alias="heard")
    nonce: str = ""
    """Without it two rivals could make the very same commit, and both would think that they had won."""


class ChatIndex:
    def __init__(self, repo: Repository, remote: Remote, chat: int) -> None:
        self._repo = repo
        self._remote = remote
        self._chat = chat

    def fetch(self, task_id: str = "") -> None:
        self._remote.fetch(REFS + task_id)

    def read(self, task_id: str) -> IndexEntry:
        """As of the last fetch."""
        return self._entry(self._tip(task_id))

    def entries(self) -> dict[str, IndexEntry]:
        place = self._remote.tracking(REFS)
        refs = self._repo.refs(place)
        return {name.removeprefix(place): self._entry(ref.oid) for name, ref in refs.items()}

    def change(self, task_id: str, edit: Callable[[IndexEntry], IndexEntry | None]) -> bool:
        """`edit` is asked again if a rival came first. False if it declined, by returning None."""
        for _ in range(_TRIES):
            tip = self._tip(task_id)
            if (entry := edit(self._entry(tip))) is None:
                return False
            message = entry.but(nonce=secrets.token_hex(8)).model_dump_json()
            commit = self._repo.commit(EMPTY_TREE, [tip] if tip else [], message)
            if self._remote.push({REFS + task_id: commit}):
                return True
            self.fetch(task_id)
        raise RemoteError(f"{REFS}{task_id} keeps changing on {self._remote.name}.")

    def claim(self, task_id: str, key: str) -> bool:
        """True once for each key, among all watchers."""

        def add(entry: IndexEntry) -> IndexEntry | None:
            return None if key in entry.handled else entry.but(handled=(*entry.handled, key)[-_MAX_HANDLED:])

        return self.change(task_id, add)

    def _tip(self, task_id: str) -> Oid | None:
        return self._repo.ref(self._remote.tracking(REFS + task_id))

    def _entry(self, tip: Oid | None) -> IndexEntry:
        """Message ids mean nothing in another chat, so a change of chat starts afresh."""
        try:
            found = IndexEntry.model_validate_json(self._repo.objects.message(tip)) if tip else None
        except ValidationError:
            found = None
        return found if found and found.chat == self._chat else IndexEntry(chat=self._chat)
