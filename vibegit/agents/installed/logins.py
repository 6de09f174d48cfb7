"""The login that a program has stored for the user, in a file or in the macOS keychain."""

import base64
import errno
import getpass
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import ClassVar

from vibegit.agents.installed.documents import Document, from_json, only, secrets_in, table, user_folder

_RENEWED_EARLY_SECS = 5 * 60
_CODEX_RENEWS_AFTER_SECS = 8 * 24 * 3600
_KEYCHAIN_TIMEOUT_SECS = 60  # it may be asking the person to unlock it
_LONGEST_KEYCHAIN_LINE = 4000  # `security -i` would cut a longer one, and store the first part


@dataclass(frozen=True)
class LoginFile:
    path: Path
    poll_secs: ClassVar[float] = 0

    def read(self) -> Document:
        try:
            return from_json(self.path.read_bytes())
        except OSError:
            return {}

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


Store = LoginFile | KeychainItem


@dataclass(frozen=True)
class Login:
    name: str
    """What messages call its secrets, in the form of a variable's name."""
    store: Store
    renewed: tuple[str, ...]
    """The fields that change when the program renews it. No other change leaves the sandbox."""
    parts: tuple[str, ...] | None = None
    """The entries that the program is given, if not all."""

    def shared_part(self, stored: Document) -> Document:
        return stored if self.parts is None else only(stored, self.parts)


def claude_folder() -> Path:
    return user_folder("CLAUDE_CONFIG_DIR", ".claude")


def codex_folder() -> Path:
    return user_folder("CODEX_HOME", ".codex")


def gemini_folder() -> Path:
    return user_folder("GEMINI_CLI_HOME", "") / ".gemini"


def claude_login(*, keychain: bool = sys.platform == "darwin") -> Login:
    store: Store = LoginFile(claude_folder() / ".credentials.json")
    if keychain and (item := _claude_keychain_item()).read():
        store = item
    # The same store holds the user's logins to MCP servers.
    return Login(
        "CLAUDE_CODE_LOGIN_TOKEN", store, ("accessToken", "refreshToken", "expiresAt"), ("claudeAiOauth",)
    )


def codex_login() -> Login:
    renewed = ("id_token", "access_token", "refresh_token", "last_refresh")
    return Login("CODEX_LOGIN_TOKEN", LoginFile(codex_folder() / "auth.json"), renewed)


def gemini_login() -> Login:
    renewed = ("id_token", "access_token", "refresh_token", "expiry_date")
    return Login("GEMINI_CLI_LOGIN_TOKEN", LoginFile(gemini_folder() / "oauth_creds.json"), renewed)


def opencode_login(vendor: str = "") -> Login:
    store = LoginFile(user_folder("XDG_DATA_HOME", ".local/share") / "opencode/auth.json")
    parts = None
    if vendor:  # an organisation's login is kept under its URL, and can serve any vendor
        parts = (vendor, *(name for name in store.read() if "://" in name))
    return Login("OPENCODE_LOGIN_TOKEN", store, ("access", "refresh", "expires"), parts)


def login_secrets() -> dict[str, str]:
    """The tokens in the programs' login files, named as secret variables are. It opens no keychain."""
    found: dict[str, str] = {}
    for login in (claude_login(keychain=False), codex_login(), gemini_login(), opencode_login()):
        found |= named(login.name, secrets_in(login.store.read()))
    return found


def named(name: str, values: Iterable[str]) -> dict[str, str]:
    return {f"{name}_{number}": value for number, value in enumerate(values, 1)}


def is_due(login: Document) -> bool:
    """Whether the program will use up its refresh token as soon as it starts."""
    return any(moment < time.time() + _RENEWED_EARLY_SECS for moment in _expiries(login))


def _expiries(login: Document) -> Iterator[float]:
    """Gemini CLI's is left out, since Google lets a refresh token be used again."""
    for entry in map(table, login.values()):
        milliseconds = entry.get("expiresAt") or entry.get("expires")
        if milliseconds and isinstance(milliseconds, int | float):
            yield milliseconds / 1000
    with suppress(KeyError, IndexError, TypeError, ValueError):
        claims = str(login["tokens"]["access_token"]).split(".")[1]
        yield float(from_json(base64.urlsafe_b64decode(claims + "=="))["exp"])
    with suppress(KeyError, TypeError, ValueError):
        yield datetime.fromisoformat(login["last_refresh"]).timestamp() + _CODEX_RENEWS_AFTER_SECS


def _claude_keychain_item() -> KeychainItem:
    service = "Claude Code-credentials"
    if folder := os.environ.get("CLAUDE_CONFIG_DIR"):
        digest = hashlib.sha256(os.fsencode(unicodedata.normalize("NFC", folder))).hexdigest()
        service += f"-{digest[:8]}"
    return KeychainItem(service, os.environ.get("USER") or getpass.getuser())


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
