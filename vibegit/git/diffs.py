"""Differences as text, which no attribute and no personal diff setting can change."""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from vibegit.git.objects import Oid, translated
from vibegit.git.repository import Repository

_DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--no-color")
_SNIFFED_BY_GIT = 8_000
_SNIFFED = 64_000
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f\ufffd]")


def patch(repo: Repository, old: Oid, new: Oid, *, binary: bool = False, plain_names: bool = False) -> str:
    """A patch to read or, with `binary`, one that `git apply` turns back into the very same bytes.

    With `plain_names`, a patch to read has letters outside ASCII as they are, whatever `core.quotePath` says.
    """
    if binary:
        return _diff(repo, old, new, _fits_a_text_patch, "--patch", "--binary")
    return _diff(repo, old, new, _reads_as_text, "--patch", "--find-renames", plain_names=plain_names)


def stat(repo: Repository, old: Oid, new: Oid) -> str:
    return _diff(repo, old, new, _reads_as_text, "--stat=120", "--find-renames")


def patch_id(repo: Repository, old: Oid, new: Oid) -> str:
    """An id for a change that does not depend on its line numbers.

    Unlike `git patch-id` it counts white space, which is meaning in many languages. One line of context
    pins each hunk down, and a merge that changed that line would be a conflict. Attributes hide nothing
    from it, since `--binary` spells out whatever they call binary.
    """
    text = repo.git(*_DIFF, "--patch", "--binary", "--unified=1", old, new)
    return hashlib.sha1(os.fsencode(re.sub(r"(?m)^(index |@@ ).*$", r"\1", text))).hexdigest()


def _diff(
    repo: Repository,
    old: Oid,
    new: Oid,
    is_text: Callable[[bytes, bytes], bool],
    *options: str,
    plain_names: bool = False,
) -> str:
    """Runs in an empty repository that borrows the objects: no option turns off `info/attributes`."""
    if repo.is_partial:
        repo.git(*_DIFF, "--shortstat", old, new)  # fetches the blobs in one go
    attributes = _attributes(repo, old, new, is_text)
    with translated("Making a diff"), TemporaryDirectory(prefix="vibe-diff-") as name:
        folder = Path(name)
        (folder / "refs").mkdir()
        (folder / "info").mkdir()
        (folder / "HEAD").write_text("ref: refs/heads/none\n")
        (folder / "config").write_text("[core]\nbare = true\n")
        (folder / "info/attributes").write_text(attributes)
        variables = {
            "GIT_DIR": name,
            "GIT_OBJECT_DIRECTORY": str(repo.common_dir / "objects"),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        git = replace(repo.git, cwd=folder, variables=variables)
        quote = "false" if plain_names else repo.config.get("core.quotepath", "true")
        git = git.with_settings(f"core.quotePath={quote}")
        text = git(*_DIFF, *options, old, new)
    return os.fsencode(f"{text}\n").decode(errors="replace") if text else ""


def _attributes(repo: Repository, old: Oid, new: Oid, is_text: Callable[[bytes, bytes], bool]) -> str:
    """Leaves it to the content what is binary, and names only the files that git would misjudge."""
    lines = ["* !diff"]
    for path, change in repo.objects.compare(old, new).items():
        before, after = map(repo.objects.content, change)
        text_to_git = b"\0" not in before[:_SNIFFED_BY_GIT] + after[:_SNIFFED_BY_GIT]
        if is_text(before, after) != text_to_git:
            lines.append(f"{_pattern(path)} {'-diff' if text_to_git else 'diff'}")
    return "\n".join(lines) + "\n"


def _pattern(path: str) -> str:
    """A quoted pattern that matches this one path."""
    literal = re.sub(rb"([\\*?\[])", rb"\\\1", os.fsencode(path))
    escaped = re.sub(rb"[^\w./-]", lambda found: b"\\%03o" % found[0][0], literal)
    return f'"/{escaped.decode()}"'


def _reads_as_text(before: bytes, after: bytes) -> bool:
    """For git, one NUL makes a file binary. Compilers and shells run such a file all the same."""
    content = after or before
    if b"\0" not in content[:_SNIFFED_BY_GIT]:
        return True
    sample = re.sub(rb"\0+", b"\0", content[:_SNIFFED]).decode(errors="replace")
    odd = len(_NOT_TEXT.findall(sample))
    return odd <= len(sample) // 20 or (odd == 1 and len(sample) > 1)


def _fits_a_text_patch(before: bytes, after: bytes) -> bool:
    return is_utf8_text(before) and is_utf8_text(after)


def is_utf8_text(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False
