"""Gives one call a copy of the user's login, and keeps the two in step while it runs.

A refresh token works only once. So tokens that the program renews go back to the user's store at once, and
tokens that anything else renews come into the copy. The agent can write the copy, and so nothing is taken
from it but new values for the token fields that it was given.
"""

import json
import os
import re
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_cache_path

from vibegit import oslock
from vibegit.agents.installed.documents import Document, from_json, only, table
from vibegit.agents.installed.logins import Login
from vibegit.clock import awake_seconds

_POLL_SECS = 0.1
_LONGEST_WAIT_SECS = 90
_MAX_BYTES = 1024 * 1024
_TOKEN = re.compile(r"[\w.~+/=:;,|-]{1,16384}", re.ASCII)
_LATEST_EXPIRY = 2**53


class LoginCopy:
    def __init__(self, login: Login, copy: Path, on_tokens: Callable[[Document], None]) -> None:
        """`on_tokens` is called with each version of the login, whose tokens are secrets from then on."""
        self._login = login
        self._on_tokens = on_tokens
        self._name = copy.name
        # Opened now, since the agent could put a link in the place of a folder on the way.
        self._folder = os.open(copy.parent, os.O_DIRECTORY)
        self._agreed: Document = {}
        """What the store and the copy held when they last agreed."""
        self._renewal_lock: BinaryIO | None = None
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._poll, name="login", daemon=True)
        self._syncing = threading.Lock()
        self._overtaken = False
        self._closed = False
        self.failure: OSError | None = None
        """Why renewed tokens are not in the user's store yet."""

    def start(self, cancel_token: threading.Event) -> None:
        if self._login.is_due(self._login.read()):
            self._wait_for_lock(cancel_token)
        if stored := self._login.read():
            self._write_copy(stored)
            self._thread.start()
        if not self._login.is_due(stored):
            self.release_lock()

    def release_lock(self) -> None:
        """Lets the next call start, now that the login is renewed or has been seen to work."""
        if self._renewal_lock:
            self._renewal_lock.close()

    def close(self) -> None:
        self._ended.set()
        if self._thread.ident:
            self._thread.join()
            self._sync()
        self.release_lock()
        self._closed = True
        os.close(self._folder)

    def sync_renewals(self) -> None:
        """Saves a renewal without waiting for the next poll, as the program may print its new tokens."""
        if not self._closed and self._renewals():
            self._sync()

    def was_overtaken(self) -> bool:
        """Whether something else has renewed the login, so that the program may have used a spent token."""
        if self._agreed:
            self._sync()
        return self._overtaken

    def _sync(self) -> None:
        with self._syncing:
            try:
                self._save_renewals()
                stored = self._login.read()
                if stored and stored != self._agreed:
                    self._overtaken = True
                    self._write_copy(stored)
                self.failure = None
            except OSError as error:
                self.failure = error

    def _wait_for_lock(self, cancel_token: threading.Event) -> None:
        """Lets only one call renew an expired login. The others wait, and get the result."""
        deadline = awake_seconds() + _LONGEST_WAIT_SECS
        while True:
            self._renewal_lock = oslock.try_lock(self._lock("turn"))
            if self._renewal_lock or awake_seconds() > deadline or cancel_token.wait(_POLL_SECS):
                return

    def _poll(self) -> None:
        last = awake_seconds()
        while not self._ended.wait(_POLL_SECS):
            if awake_seconds() - last >= self._login.store.poll_secs or self._renewals():
                self._sync()
                last = awake_seconds()

    def _save_renewals(self) -> None:
        renewals = self._renewals()
        if not renewals:
            return
        with oslock.wait_for(self._lock("write")):
            stored, taken = self._login.store.read(), {}
            for name, tokens in renewals.items():
                self._on_tokens(tokens)
                # A logout, a new login or another renewal has come first if the store's tokens differ.
                if only(_entry(stored, name), tokens) == only(_entry(self._agreed, name), tokens):
                    _entry(stored, name).update(tokens)
                    taken[name] = tokens
            if taken:
                self._login.store.write(stored)
        for name, tokens in taken.items():
            _entry(self._agreed, name).update(tokens)
        self.release_lock()

    def _renewals(self) -> dict[str, Document]:
        """The token fields of each entry in which the copy has new ones."""
        copy, found = self._read_copy(), {}
        for name in ("", *self._agreed):
            old = only(_entry(self._agreed, name), self._login.renewed)
            new = only(_entry(copy, name), old)
            if new != old and all(_is_valid_renewal(new.get(field), value) for field, value in old.items()):
                found[name] = new
        return found

    def _write_copy(self, login: Document) -> None:
        self._on_tokens(login)
        draft = f".{uuid.uuid4().hex}"
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=self._folder)
        with os.fdopen(descriptor, "w") as file:
            json.dump(login, file)
        os.replace(draft, self._name, src_dir_fd=self._folder, dst_dir_fd=self._folder)
        self._agreed = login

    def _read_copy(self) -> Document:
        with suppress(OSError):
            descriptor = os.open(self._name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self._folder)
            try:
                return from_json(os.pread(descriptor, _MAX_BYTES, 0))
            finally:
                os.close(descriptor)
        return {}

    def _lock(self, purpose: str) -> Path:
        folder = user_cache_path("vibegit") / "logins"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{self._login.kind.name.lower()}_login_token.{purpose}"


def _entry(login: Document, name: str) -> Document:
    """The top level has the empty name."""
    return table(login.get(name)) if name else login


def _is_valid_renewal(new: object, old: object) -> bool:
    """A program that fails to renew a login may blank it, which must not reach the user's store."""
    if new == old:
        return True
    if isinstance(old, str):
        return isinstance(new, str) and bool(_TOKEN.fullmatch(new))
    return isinstance(old, int | float) and isinstance(new, int | float) and 0 < new < _LATEST_EXPIRY
