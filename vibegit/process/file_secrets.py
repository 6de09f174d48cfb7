"""Reads the names and values in a settings file, whether it is dotenv, JSON, YAML, TOML, INI, XML or code."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

MAX_BYTES = 1_000_000

_NAME = r"(?<![\w.-])([\w.-]{1,200})"
_QUOTED = re.compile(
    _NAME + r"""["']?[ \t]*(?:=>|[=:])[ \t]*(?:"((?:[^"\\]|\\.){1,20000})"|'([^']{1,20000})')""", re.S
)
# Before the name may come `export`, a list's dash, or the registry that an .npmrc's token is for.
_BARE = re.compile(
    r"""^[ \t]*(?:export[ \t]+|-[ \t]+|//\S+:)?([\w.-]+)[ \t]*[=:][ \t]*([^\s"'].*)$""", re.MULTILINE
)
_YAML_BLOCK = re.compile(r"^([ \t]*)([\w.-]+):[ \t]*[|>][+-]?\n((?:\1[ \t]+.*\n?)+)", re.MULTILINE)
_ELEMENT = re.compile(r"<([\w.-]+)>([^<]+)</")
_NETRC = re.compile(r"\blogin\s+\S+\s+(password)\s+(\S+)")
_COMMENT = re.compile(r"\s#.*")
_REFERENCE = re.compile(r"\$\{?\w+\}?|process\.env\..*|[A-Za-z_.]+[(\[][\"'].*|<%.*")


def settings_in(path: str, data: bytes) -> Iterator[tuple[str, str]]:
    """Names are spelled as variables are. A file of one word, such as `master.key`, is named by its own name."""
    if len(data) > MAX_BYTES:
        return
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace").replace("\r\n", "\n")
    if "\0" in text:
        return
    for name, value in _pairs(PurePosixPath(path).name, text):
        if not _REFERENCE.fullmatch(value):
            yield re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name).upper(), value


def _pairs(file_name: str, text: str) -> Iterator[tuple[str, str]]:
    if len(text.split()) == 1:
        yield file_name, text.strip()
    for name, double, single in _QUOTED.findall(text):
        yield name, double or single
        if "\\" in double:
            with suppress(ValueError):
                yield name, json.loads(f'"{double}"', strict=False)
    for name, value in _BARE.findall(text):
        yield name, _COMMENT.sub("", value).strip()
    for _, name, block in _YAML_BLOCK.findall(text):
        yield name, "\n".join(line.strip() for line in block.splitlines())
    yield from _ELEMENT.findall(text)
    yield from _NETRC.findall(text)
    for address in re.findall(r"://\S+", text):
        yield "URL", address
