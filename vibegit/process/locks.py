"""Waits for a file lock in a way that a cancel can end."""

import threading
from pathlib import Path
from typing import BinaryIO

from vibegit import oslock
from vibegit.errors import Cancelled

_POLL_SECS = 0.05


def wait_for_lock(path: Path, cancel_token: threading.Event) -> BinaryIO:
    while not (lock := oslock.try_lock(path)):
        if cancel_token.wait(_POLL_SECS):
            raise Cancelled("The run was cancelled.")
    return lock
