"""The session that a program keeps in a call's folder, and which parts of the prompt it has had.

The program can write only its own subfolder, so it cannot change vibe's record of it.
"""

import hashlib
import os
import re
import stat
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import dropwhile
from pathlib import Path
from typing import Self

from pydantic import Field

from vibegit.agents.call import Call
from vibegit.errors import ProviderRefused
from vibegit.models import Frozen
from vibegit.process.child import run_if_killed
from vibegit.process.sandbox import folders

_RECORD = "session.json"
_READ_SIZE = 4 * 1024 * 1024
_MOST_BYTES = 200_000_000
"""Each is read for secrets, and a command can make a sparse file of any size at once."""
_REPLY = re.compile(
    r"<your_earlier_reply>\n(?:(?!<your_earlier_reply>).)*?\n</your_earlier_reply>", re.DOTALL
)
_PART = re.compile(rf"({_REPLY.pattern}|.+?)(?:\n\n+|\Z)", re.DOTALL)
_GO_ON = "You were interrupted. Go on with the job. If you had finished it, give your final answer again."
_MOVED = "The working directory is now {new}, and your edits are there. Do not use {old} any more."


class _Record(Frozen):
    folder: str = Field(pattern=r"^[0-9a-f]+$")
    id: str = Field(pattern=r"^\w[\w-]*$")
    model: str
    worktree: str
    parts: tuple[str, ...]
    """A digest of each paragraph and earlier reply in the prompt that the model last answered."""


class Session(ExitStack):
    """For one run of the program. Leaving it deletes whatever cannot or must not be resumed."""

    def __init__(self, call: Call, root: Path, prompt: str, earlier: _Record | None = None) -> None:
        super().__init__()
        self._call = call
        self._root = root
        self._parts = [found[1] for found in _PART.finditer(prompt)]
        self._is_saved = False
        self._secret: str | None = None
        self.resumed_id = earlier.id if earlier else None
        self.folder = root / (earlier.folder if earlier else uuid.uuid4().hex)
        self.message = self._unsent(earlier) if earlier else prompt

    @classmethod
    def find(cls, call: Call, root: Path, prompt: str) -> "Session | None":
        """The session that an earlier run left, if this prompt and this model can go on with it."""
        record = _Record.if_readable(root / _RECORD)
        if record is None:
            return None
        session = cls(call, root, prompt, record)
        if record.model != _model_of(call):
            reason = "another model began it"
        elif record.parts[:1] != tuple(map(_digest, session._parts[:1])):
            reason = "it began with another prompt"
        elif session.folder.is_symlink() or not session.folder.is_dir():  # a link would widen the sandbox
            reason = "its folder is gone"
        else:
            return session
        session.give_up(reason)
        return None

    def __enter__(self) -> Self:
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            cause = f"The program's session cannot be kept: {error}."
            raise ProviderRefused(
                cause, f"Check that you can write {self._root}, and that its disk has room."
            ) from error
        self.callback(self._tidy)
        return self

    def give_up(self, reason: str) -> None:
        """The session stays until a new one has had an answer, since the fault may be a login's."""
        self._log(f"Starting afresh with the whole prompt. The session cannot be resumed: {reason}")

    def save(self, session_id: str) -> None:
        """Call it once the model answers. A message may be sent twice after a kill, but is never lost."""
        if self._is_saved or not re.fullmatch(r"\w[\w-]*", session_id):
            return
        self._is_saved = True
        record = _Record(
            folder=self.folder.name,
            id=session_id,
            model=_model_of(self._call),
            worktree=ascii(str(self._call.worktree)),
            parts=tuple(map(_digest, self._parts)),
        )
        draft = self._root / f"{_RECORD}.new"
        try:
            draft.write_text(record.model_dump_json(), encoding="utf-8")
            draft.replace(self._root / _RECORD)
        except OSError as error:
            self._log(f"The session cannot be saved: {error}")

    def holds(self, text: str) -> bool:
        with suppress(OSError, RecursionError):
            return any(text in piece for piece in _texts(self.folder, overlap=len(text)))
        return False

    def watch(self, output: str) -> None:
        """What the program prints is in its session too, so a secret there must not outlast a kill."""
        if not self._secret and (secret := self._secret_in(output)):
            self._secret = secret
            self.enter_context(run_if_killed('sleep 1; rm -rf "$0"', self.folder))

    def _unsent(self, earlier: _Record) -> str:
        """All from the first part that the session lacks. It may have had more, such as a correction."""
        had = iter(earlier.parts)
        rest = dropwhile(lambda part: _digest(part) in had, self._parts)
        new = [part for part in rest if not _REPLY.fullmatch(part)] or [_GO_ON]
        if earlier.worktree != (worktree := ascii(str(self._call.worktree))):
            new.insert(0, _MOVED.format(new=worktree, old=earlier.worktree))
        return "\n\n".join(new)

    def _tidy(self) -> None:
        record = _Record.if_readable(self._root / _RECORD)
        kept = {_RECORD, record.folder} if record else set()
        if self.folder.name in kept and (reason := self._why_unsafe()):
            self._log(f"The session is not kept: {reason}")
            kept = set()
        with suppress(OSError):
            for path in list(self._root.iterdir()):
                if path.name not in kept:
                    with suppress(OSError, RecursionError):
                        folders.delete(path)

    def _why_unsafe(self) -> str | None:
        try:
            texts = _texts(self.folder, overlap=self._call.shell.secrets.longest)
            secret = self._secret or next(filter(None, map(self._secret_in, texts)), None)
        except (OSError, RecursionError) as error:
            return f"it cannot be checked for secrets: {error}"
        return secret and f"it holds {secret}"

    def _secret_in(self, text: str) -> str | None:
        """Only the user's own count. What merely looks like a key may well be in the repository's tests."""
        secrets = self._call.shell.secrets.scan(text)
        return next((found.description for found in secrets if found.from_environment), None)

    def _log(self, text: str) -> None:
        self._call.shell.log(self._call.log, f"[session] {text.rstrip('.')}.\n")


def _model_of(call: Call) -> str:
    return f"{call.model.provider.kind} {call.model}"


def _digest(part: str) -> str:
    return hashlib.sha256(part.strip().encode(errors="replace")).hexdigest()[:16]


def _texts(folder: Path, overlap: int) -> Iterator[str]:
    """The files below `folder`, in pieces. It follows no link and opens no pipe."""
    files = dict(_sizes(folder))
    if sum(files.values()) > _MOST_BYTES:
        raise OSError(f"it has over {_MOST_BYTES:,} bytes")
    for path in files:
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            before = b""
            while data := file.read(_READ_SIZE):
                yield (before + data).decode(errors="replace")
                before = data[-overlap:]


def _sizes(path: Path) -> Iterator[tuple[Path, int]]:
    status = path.lstat()
    if stat.S_ISDIR(status.st_mode):
        for entry in path.iterdir():
            yield from _sizes(entry)
    elif stat.S_ISREG(status.st_mode):
        yield path, status.st_size
