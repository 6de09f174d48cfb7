"""The login that a program has stored for the user, in a file or in the macOS keychain."""

import errno
import json
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from vibegit.agents.installed.documents import Document, from_json, only, read_json, table
from vibegit.agents.installed.registry import login_path
from vibegit.config import ProviderKind

_RENEWED_EARLY_SECS = 5 * 60
_KEYCHAIN_TIMEOUT_SECS = 60  # it may be asking the person to unlock it
_LONGEST_KEYCHAIN_LINE = 4000  # `security -i` would cut a longer one, and store the first part


@dataclass(frozen=True)
class LoginFile:
    path: Path
    poll_secs: ClassVar[float] = 0

    def read(self) -> Document:
        return read_json(self.path)

    def write(self, document: Document) -> None:
        path, text = self.path.resolve(), json.dumps(document, indent=2)
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        try:
            with os.fdopen(descriptor, "w") as file:
                file.write(text)
                file.flush()
                os.fsync(descriptor)
            Path(draft).replace(path)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            path.write_text(text)  # it is mounted into a container, and so cannot be replaced
        finally:
            Path(draft).unlink(missing_ok=True)


@dataclass(frozen=True)
class KeychainItem:
    service: str
    account: str
    poll_secs: ClassVar[float] = 5

    def read(self) -> Document:
        try:
            return from_json(_security("find-generic-password", "-a", self.account, "-s", self.service, "-w"))
        except OSError:
            return {}

    def write(self, document: Document) -> None:
        data = json.dumps(document, separators=(",", ":")).encode().hex()
        words = ["add-generic-password", "-U", "-a", self.account, "-s", self.service, "-X", data]
        line = shlex.join(words)
        if len(line) < _LONGEST_KEYCHAIN_LINE:
            _security("-i", stdin=f"{line}\n")  # keeps the tokens out of the list of processes
        else:
            _security(*words)


def _entry_expiries(login: Document) -> Iterator[float]:
    """Gemini CLI's `expiry_date` is left out, since Google lets a refresh token be used again."""
    for entry in map(table, login.values()):
        milliseconds = entry.get("expiresAt") or entry.get("expires")
        if milliseconds and isinstance(milliseconds, int | float):
            yield milliseconds / 1000


@dataclass(frozen=True)
class Login:
    kind: ProviderKind
    renewed: tuple[str, ...]
    """The fields that change when the program renews it. No other change leaves the sandbox."""
    parts: tuple[str, ...] | None = None
    """The entries that the program is given, if not all."""
    expiries: Callable[[Document], Iterable[float]] = _entry_expiries
    """Finds the times at which the program renews it."""
    keychain: KeychainItem | None = None

    @property
    def store(self) -> LoginFile | KeychainItem:
        return self.keychain or LoginFile(login_path(self.kind))

    def read(self) -> Document:
        """The part that the program is given."""
        stored = self.store.read()
        return stored if self.parts is None else only(stored, self.parts)

    def is_due(self, stored: Document) -> bool:
        """Whether the program will use up its refresh token as soon as it starts."""
        return any(moment < time.time() + _RENEWED_EARLY_SECS for moment in self.expiries(stored))


def _security(*arguments: str, stdin: str = "") -> bytes:
    try:
        done = subprocess.run(
            ["security", *arguments],
            input=stdin.encode(),
            capture_output=True,
            timeout=_KEYCHAIN_TIMEOUT_SECS,
        )
    except subprocess.TimeoutExpired:
        raise OSError("the keychain did not answer") from None
    if done.returncode:
        raise OSError(f"the keychain refused, with exit code {done.returncode}")
    return done.stdout
