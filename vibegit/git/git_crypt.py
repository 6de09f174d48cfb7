"""git-crypt: finding its key, standing in for it where there is no key, and keeping plain text out of commits."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from vibegit.errors import AgentError
from vibegit.git.objects import Difference, Objects, Oid, blob_id

_HEADER = b"\0GITCRYPT\0"
_FILTER_KEY = re.compile(r"filter\.(git-crypt(?:-.+)?)\.clean")  # a named key has a filter of its own
_SHORTEST_COPY = 8  # a shorter content could be in another file by chance
_LOOK_UP = """input=$(mktemp) && cat > "$input" || exit
known=$1/$(git hash-object --no-filters "$input")
if [ -f "$known" ]; then cat "$known"; else cat "$input"; fi
rm -f "$input"
"""


def is_encrypted(data: bytes) -> bool:
    return data.startswith(_HEADER)


def filter_names(config: Iterable[tuple[str, str]]) -> list[str]:
    """Empty unless the repository is unlocked."""
    return sorted({found[1] for key, _ in config if (found := _FILTER_KEY.fullmatch(key))})


def key_holder(git_dir: Path, name: str) -> Path:
    """The git folder with that filter's key. git-crypt keeps it with the working tree that was unlocked."""
    key = name.removeprefix("git-crypt").removeprefix("-") or "default"
    folders = (git_dir, *sorted(git_dir.glob("worktrees/*")))
    return next((folder for folder in folders if (folder / "git-crypt/keys" / key).is_file()), git_dir)


def stand_in_settings(names: Iterable[str], folder: Path) -> Iterator[tuple[str, str]]:
    """Git settings with which a repository that has no key can still diff, stash and restore decrypted files."""
    for name in names:
        for direction in ("clean", "smudge"):
            command = shlex.join(["sh", str(folder / "look-up"), str(folder / direction)])
            yield f"filter.{name}.{direction}", command.replace("%", "%%")
        yield f"diff.{name}.textconv", "cat"


def write_stand_in(folder: Path, contents: Iterable[tuple[bytes, bytes]]) -> None:
    """`contents` has each file encrypted and plain. The stand-in maps one to the other, and passes all else on."""
    for direction in ("clean", "smudge"):
        (folder / direction).mkdir(parents=True)
    (folder / "look-up").write_text(_LOOK_UP, encoding="utf-8")
    for encrypted, plain in contents:
        (folder / "clean" / blob_id(plain)).write_bytes(encrypted)
        (folder / "smudge" / blob_id(encrypted)).write_bytes(plain)


def refuse_plain_text(
    objects: Objects, start: Oid, changes: Mapping[str, Difference], decrypted: Mapping[str, bytes]
) -> None:
    """Raises AgentError if the change stores an encrypted file in the clear, under its own name or another."""
    for path, change in changes.items():
        if change.new is None or not change.new.is_file:
            continue
        old, new = objects.content(change.old), objects.content(change.new)
        if is_encrypted(new):
            continue
        if is_encrypted(old):
            raise AgentError(
                f"git-crypt encrypts {path}, and the change would store it as plain text, so none of it was "
                "committed.",
                "Keep its rule in .gitattributes. A locked checkout needs `git-crypt unlock` to change it.",
            )
        for source, plain in decrypted.items():
            text = plain.strip()
            if len(text) >= _SHORTEST_COPY and text in new and not _holds(objects, start, text):
                raise AgentError(
                    f"{path} has the contents of {source}, which git-crypt encrypts, so none of the change was "
                    "committed.",
                    f"Read them from {source}, or give {path} the same rule in .gitattributes.",
                )


def _holds(objects: Objects, tree: Oid, text: bytes) -> bool:
    return any(text in objects.content(entry) for _, entry in objects.walk(tree))
