"""Reads the report files that a command left. The code under test could have put anything in their place."""

import json
import os
import stat
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

MAX_BYTES = 64 * 1024 * 1024
MAX_FILES = 10_000


def read_reports(folder: Path, pattern: str) -> Iterator[bytes]:
    """The regular files that match the glob, in the order of their paths, up to MAX_BYTES in all."""
    room = MAX_BYTES
    for path in find_reports(folder, pattern):
        if content := read_report(folder, path, room):
            room -= len(content)
            yield content


def find_reports(folder: Path, pattern: str) -> list[Path]:
    try:
        return sorted(islice(folder.glob(pattern), MAX_FILES))
    except (OSError, ValueError, IndexError, NotImplementedError, RecursionError):
        return []


def read_report(folder: Path, path: Path, max_bytes: int = MAX_BYTES) -> bytes:
    """Empty if the file is too large, is no regular file, or is reached through a link."""
    try:
        if Path(os.path.realpath(path)) != folder.parent.resolve() / folder.name / path.relative_to(folder):
            return b""
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except (OSError, RuntimeError):
        return b""
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_size > max_bytes:
            return b""
        with open(descriptor, "rb", closefd=False) as file:
            return file.read(status.st_size)
    finally:
        os.close(descriptor)


def json_lines(content: bytes) -> Iterator[dict[str, Any]]:
    """The lines that are JSON objects. A process that was killed leaves half a line."""
    for line in content.splitlines():
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(record, dict):
            yield record
