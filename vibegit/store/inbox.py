"""The notes that have reached a task in this clone, until a checkpoint holds them. No sandbox shows them."""

import hashlib
import os
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from vibegit.flow.state import Note
from vibegit.git.repository import Repository


class Inbox:
    """Each note is a file that appears whole, so any process or thread may add and read with no lock."""

    def __init__(self, repo: Repository, task_id: str) -> None:
        self._folder = repo.common_dir / "vibe" / "locks" / f"{task_id}.notes"

    def add(self, note: Note) -> None:
        if any(file.stem.endswith(_digest(note.key)) for file in self._files()):
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = self._folder / f"{time.time_ns():020}-{os.getpid()}-{_digest(note.key)}.draft"
        with draft.open("w", encoding="utf-8") as file:
            file.write(note.model_dump_json())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(draft.with_suffix(".json"))

    def read(self) -> list[Note]:
        """Oldest first."""
        notes: dict[str, Note] = {}
        for file in self._files():
            if (note := Note.if_readable(file)) and note.key:
                notes.setdefault(note.key, note)
        return list(notes.values())

    def remove(self, keys: Collection[str]) -> None:
        endings = tuple(map(_digest, keys))
        for file in self._files():
            if file.stem.endswith(endings):
                with suppress(OSError):  # its key keeps it from counting again
                    file.unlink()

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("*.json"))


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:32]
