"""Counts what a run spends, across invocations, and says when it may spend no more."""

import threading

from vibegit.clock import Clock
from vibegit.flow.budget import Budget, first_exceeded
from vibegit.flow.state import RunState
from vibegit.store.task_lock import TaskLock
from vibegit.usage import Usage


class Meter:
    def __init__(self, state: RunState, hold: TaskLock, clock: Clock) -> None:
        # A holder that was killed spent more than its last checkpoint says.
        heartbeats = [heartbeat for heartbeat in hold.inherited if heartbeat.run_id == state.run_id]
        self.usage = max(
            (state.usage, *(heartbeat.usage for heartbeat in heartbeats)), key=lambda usage: usage.tokens
        )
        self._seconds = max((state.seconds, *(heartbeat.seconds for heartbeat in heartbeats)))
        self._lap = Usage()
        self._hold = hold
        self._clock = clock
        self._since = clock.monotonic()
        self._mutex = threading.Lock()
        hold.beat(run_id=state.run_id, usage=self.usage, seconds=self._seconds)

    @property
    def seconds(self) -> float:
        return round(self._seconds + self._clock.monotonic() - self._since, 3)

    def spend(self, usage: Usage) -> None:
        with self._mutex:
            self.usage += usage
            self._lap += usage
            self._hold.beat(usage=self.usage, seconds=self.seconds)

    def lap(self) -> Usage:
        """What was spent since the last lap."""
        with self._mutex:
            spent, self._lap = self._lap, Usage()
        return spent

    def check(self, limits: Budget) -> None:
        if over := first_exceeded(limits, self.usage, self.seconds):
            raise over
