"""Where a program keeps its login: a file, or the macOS keychain."""

import errno
import json
import os
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from vibegit.agents.installed.documents import Document, from_json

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
