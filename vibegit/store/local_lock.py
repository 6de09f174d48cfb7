"""The lock on a task on this machine, with its holder's heartbeat."""

import time
from contextlib import suppress
from typing import BinaryIO

from vibegit import oslock
from vibegit.errors import TaskHeld
from vibegit.git.repository import Repository
from vibegit.models import Frozen
from vibegit.usage import Usage


class Heartbeat(Frozen):
    """What a holder has done since its last checkpoint. It outlives a killed holder, so nothing goes uncounted."""

    holder: str = ""
    run_id: str = ""
    usage: Usage = Usage()
    seconds: float = 0
    running: tuple[int, ...] = ()
    """The indexes of the subtasks under way."""

    def is_ahead_of(self, other: "Heartbeat") -> bool:
        return self.run_id == other.run_id and self.usage.tokens > other.usage.tokens


class LocalLock:
    def __init__(self, repo: Repository, task_id: str) -> None:
        self._repo = repo
        self._id = task_id
        folder = repo.common_dir / "vibe" / "locks"
        self._lock, self._heartbeat, self._cancel, self._holders = (
            folder / f"{task_id}.{end}" for end in ("lock", "json", "cancel", "holders")
        )

    @property
    def is_held(self) -> bool:
        return oslock.is_locked(self._lock)

    def take(self) -> BinaryIO:
        self._repo.local_folder("locks")
        for _ in range(10):  # a reader that is only probing has it for a moment
            if lock := oslock.try_lock(self._lock):
                self._cancel.unlink(missing_ok=True)
                return lock
            time.sleep(0.02)
        raise TaskHeld(
            f"Another process on this machine holds task {self._id}.",
            f"Wait for it, or stop it: vibe cancel {self._id}",
        )

    def heartbeat(self) -> Heartbeat:
        return Heartbeat.if_readable(self._heartbeat) or Heartbeat()

    def write_heartbeat(self, heartbeat: Heartbeat) -> None:
        with suppress(OSError):  # a full disk must not stop the checkpoint that follows
            draft = self._heartbeat.with_suffix(".draft")
            draft.write_text(heartbeat.model_dump_json(), encoding="utf-8")
            draft.replace(self._heartbeat)

    @property
    def holders(self) -> list[str]:
        """This clone's processes that tried to take the lease. Those without the lock are dead."""
        return self._holders.read_text(encoding="utf-8").split() if self._holders.exists() else []

    def add_holder(self, name: str) -> None:
        with self._holders.open("a", encoding="utf-8") as names:
            names.write(f"\n{name}")

    def request_cancel(self, by: str) -> None:
        self._cancel.write_text(by, encoding="utf-8", errors="replace")

    @property
    def cancelled_by(self) -> str:
        """Empty unless a cancel was asked for."""
        return self._cancel.read_text(encoding="utf-8", errors="replace") if self._cancel.exists() else ""
