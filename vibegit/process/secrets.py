"""Finding secrets in text, and taking them out of it."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote

from vibegit.process.vendors import LONGEST, VENDORS

MARK = "[redacted]"

Span = tuple[int, int]

_SECRET_NAME = re.compile(
    r"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|APIKEY|CREDENTIALS?|(?:^|_)(?:KEY|PASS|PAT|AUTH)|_PWD)(?:_|$)"
)
_ABOUT_A_SECRET = re.compile(
    r"^GIT_CONFIG_KEY_|PUBLIC_KEY"
    r"|_(?:FILE|PATH|DIR|SOCK|URL|URI|NAME|ENV|TYPE|MODE|METHOD|PROVIDERS?|HELPER|USER|USERNAME|DOMAIN)$"
)
_URL_USER = re.compile(r"://([^/\s\"']{1,1024})@")
_NUMBER = re.compile(r"[-+.\deE]+")
_OPEN_ESCAPE = re.compile(r"(\\+)(u[0-9a-fA-F]{0,3})?\Z")
_JSON_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"')


def names_a_secret(name: str) -> bool:
    """Whether a variable or setting of this name holds a key, token or password."""
    upper = name.upper().replace("-", "_")
    return bool(_SECRET_NAME.search(upper)) and not _ABOUT_A_SECRET.search(upper)


def without_url_credentials(text: str) -> str:
    """`ssh://git@host` is kept: that is an account's name, where over HTTP it could be a token."""
    return _URL_USER.sub(lambda found: found[0] if found[1] == "git" else "://", text)


class Secrets:
    """The secrets of one environment, and everything that has the shape of a vendor's key."""

    def __init__(
        self, environ: Mapping[str, str], key_names: Iterable[str] = (), allowed: Iterable[str] = ()
    ) -> None:
        self._allowed = frozenset(allowed)
        self.key_names = frozenset(key_names)
        self._known = {
            form: description
            for value, description in _values(environ, self.key_names)
            for form in _forms(value)
        }
        self.longest = max([LONGEST, *map(len, self._known)])

    def find(self, text: str) -> str | None:
        """A description of one secret in `text`. It never holds the secret itself."""
        return next((description for _, description in self._matches(text)), None)

    def redact(self, text: str) -> str:
        """`text` with a mark in place of each secret. JSON stays valid."""
        spans = self.spans(text)
        if any('"' in text[start:end] for start, end in spans) and _is_json(text):
            spans = _inside_strings(text, spans)
        return blank(text, spans)

    def spans(self, text: str) -> list[Span]:
        """Where the secrets are: in order, and without overlaps."""
        merged: list[Span] = []
        for start, end in sorted(
            (_escape_start(text, start), end) for (start, end), _ in self._matches(text)
        ):
            if merged and start < merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            else:
                merged.append((start, end))
        return merged

    def _matches(self, text: str) -> Iterator[tuple[Span, str]]:
        for form, description in self._known.items():
            start = text.find(form)
            while start >= 0:
                yield (start, start + len(form)), description
                start = text.find(form, start + len(form))
        for vendor in VENDORS:
            if vendor.prefix in text:
                yield from ((found.span(), vendor.description) for found in vendor.pattern.finditer(text))


class Redactor:
    """Redacts text that arrives in pieces, holding back whatever may be the start of a secret."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._held = ""

    def feed(self, piece: str) -> str:
        text = self._held + piece
        cut = max(_settled(text), len(text) - self._secrets.longest)
        spans = self._secrets.spans(text) if cut else []
        cut = next((start for start, end in spans if start < cut < end), cut)
        self._held = text[cut:]
        return blank(text[:cut], [span for span in spans if span[1] <= cut])

    def finish(self) -> str:
        text, self._held = self._held, ""
        return self._secrets.redact(text)


def blank(text: str, spans: Iterable[Span]) -> str:
    kept, position = [], 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
    return MARK.join([*kept, text[position:]])


def _settled(text: str) -> int:
    """How much of `text` no later text can turn into a secret: whole lines, outside an open PEM block."""
    lines = text.rfind("\n") + 1
    block = text.rfind("-----BEGIN ", 0, lines)
    return block if block >= 0 and text.find("-----END ", block, lines) < 0 else lines


def _values(environ: Mapping[str, str], key_names: frozenset[str]) -> Iterator[tuple[str, str]]:
    for name, value in environ.items():
        if name in key_names or names_a_secret(name):
            # Each line counts by itself, since logs indent and prefix the lines of a long value.
            lines = [line for line in value.splitlines() if len(line) >= 32 and "-----" not in line]
            yield from ((part, f"the value of {name}") for part in (value, *lines))
        for user in _URL_USER.findall(value):
            if ":" in user:
                yield user.partition(":")[2], f"the password in {name}"


def _forms(value: str) -> set[str]:
    """The ways in which a value gets written, or none if it is too plain to tell from other text."""
    value = value.strip().strip("\"'\\")
    if _is_plain(value) or (value.startswith(("/", "~/", "./")) and _is_path(value)):
        return set()
    escaped = {json.dumps(value, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)}
    return {value, *escaped, quote(value, safe="", errors="surrogateescape")}


def _is_plain(value: str) -> bool:
    if len(value) < 8 or _NUMBER.fullmatch(value):
        return True
    return len(value) < 12 and bool(re.fullmatch(r"[A-Za-z][a-z_-]+|[A-Z_-]+", value))


def _is_path(value: str) -> bool:
    """A base64 key can start with a slash too."""
    return not value.startswith("/") or "." in value or os.path.lexists(value)


def _escape_start(text: str, start: int) -> int:
    """Moves a position out of the middle of a backslash escape, which a cut there would break."""
    found = _OPEN_ESCAPE.search(text, max(start - 64, 0), start)
    return found.end(1) - 1 if found and len(found[1]) % 2 else start


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _inside_strings(text: str, spans: list[Span]) -> list[Span]:
    """For spans that may cross JSON's own quotes: their parts that lie within its strings."""
    inside, first = [], 0
    for string in _JSON_STRING.finditer(text):
        low, high = string.span(1)
        while first < len(spans) and spans[first][1] <= low:
            first += 1
        index = first
        while index < len(spans) and spans[index][0] < high:
            inside.append((max(spans[index][0], low), min(spans[index][1], high)))
            index += 1
    return inside
