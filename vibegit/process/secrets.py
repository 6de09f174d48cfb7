"""Finding secrets in text, and taking them out of it."""

import hashlib
import json
import os
import re
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import quote

from vibegit.process.encoded import Base64Runs, wrapped_from
from vibegit.process.file_secrets import settings_in
from vibegit.process.vendors import LONGEST, VENDORS, is_placeholder

MARK = "[redacted]"

Span = tuple[int, int]

_DECODINGS = 2
"""A Kubernetes pull secret holds, in base64, a Docker config that holds a key in base64."""
_CONTEXT = 200

_SECRET_NAME = re.compile(
    r"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|APIKEY|CREDENTIALS?|(?:^|_)(?:KEY|PASS|PAT|AUTH)|_PWD)(?:_|$)"
)
_ABOUT_A_SECRET = re.compile(
    r"^GIT_CONFIG_KEY_|PUBLIC_KEY"
    r"|_(?:FILE|PATH|DIR|SOCK|URL|URI|NAME|ENV|TYPE|MODE|METHOD|PROVIDERS?|HELPER|USER|USERNAME|DOMAIN)$"
)
_URL_USER = re.compile(r"://([^/\s\"']{1,1024})@")
_CREDENTIALS_FILE = re.compile(
    r"[\w./ @-]+\.(json|ya?ml|toml|ini|cfg|conf|properties|xml|txt|env|pem|key|crt|p8|p12|pfx|jks|keystore|gpg|asc)"
    r"|([\w.-]+/)*(id_(rsa|ecdsa|ed25519)|\.env[\w.]*)|\.?(secrets?|keys|certs|config|credentials|ssh)/[\w./-]+"
)
_NUMBER = re.compile(r"[-+.\deE]+")
_OPEN_ESCAPE = re.compile(r"(\\+)(u[0-9a-fA-F]{0,3})?\Z")
_JSON_STRING = re.compile(r'"((?>(?:[^"\\]|\\.)*))"')


class Found(NamedTuple):
    start: int
    end: int
    value: str
    """The secret itself, however it is written there."""
    description: str
    from_environment: bool


def digest(value: str) -> str:
    """Names a value in `security.allow_secrets`. White space is left out, so that a long one may be indented."""
    data = "".join(value.split()).encode(errors="backslashreplace")
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def names_a_secret(name: str) -> bool:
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
        self._allowed = frozenset(
            entry.lower() if entry.startswith("sha256:") else digest(entry) for entry in allowed
        )
        self.key_names = frozenset(key_names)
        self._known: dict[str, tuple[str, str]] = {}
        self._learning = threading.Lock()
        self.learn(environ)

    def learn(self, environ: Mapping[str, str]) -> None:
        """Adds the secrets of more variables."""
        self._add(_values(environ.items(), self.key_names))

    def learn_values(self, values: Iterable[str], description: str) -> None:
        self._add((value, description) for value in values)

    def learn_file(self, path: str, data: bytes) -> None:
        """Adds the secrets of a settings file, by the rules for variables."""
        if values := list(_values(settings_in(path, data), self.key_names)):
            self._add((value, f"{description} in {path}") for value, description in values)

    def _add(self, values: Iterable[tuple[str, str]]) -> None:
        """The tables are replaced, as other threads may be reading them."""
        with self._learning:
            self._known = self._known | {
                form: (part, description)
                for value, description in values
                if digest(value) not in self._allowed
                for part in _parts(value)
                for form in _forms(part)
            }
            self._known_bytes = {
                form.encode(errors="surrogateescape").decode("latin-1"): known
                for form, known in self._known.items()
            }
            self.longest = 2 * max([LONGEST, *map(len, self._known)])
            """No secret is longer, even in base64."""

    def find(self, text: str) -> str | None:
        """A description of one secret in `text`. It never holds the secret itself."""
        return next((found.description for found in self.scan(text)), None)

    def redact(self, text: str) -> str:
        """`text` with a mark in place of each secret. JSON stays valid."""
        spans = self.spans(text)
        if any('"' in text[start:end] for start, end in spans) and _is_json(text):
            spans = _inside_strings(text, spans)
        return blank(text, spans)

    def spans(self, text: str, only: Collection[str] | None = None) -> list[Span]:
        """Where the secrets are, or `only` those values: in order, and without overlaps."""
        wanted = (found for found in self.scan(text) if only is None or found.value in only)
        merged: list[Span] = []
        for start, end in sorted((_escape_start(text, found.start), found.end) for found in wanted):
            if merged and start < merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            else:
                merged.append((start, end))
        return merged

    def scan(self, text: str) -> Iterator[Found]:
        """Every secret, in no order. They may overlap."""
        yield from self._plain(text, decoded=False)
        for found in self._encoded(text, _DECODINGS):
            yield found._replace(description=f"{found.description}, in base64")

    def _encoded(self, text: str, depth: int) -> Iterator[Found]:
        runs = Base64Runs(text)
        for shift, decoded in runs.decodings():
            deeper = self._encoded(decoded, depth - 1) if depth > 1 else ()
            for found in (*self._plain(decoded, decoded=True), *deeper):
                start, end = runs.span(shift, found.start, found.end)
                yield found._replace(start=start, end=end)

    def _plain(self, text: str, *, decoded: bool) -> Iterator[Found]:
        for form, (value, description) in (self._known_bytes if decoded else self._known).items():
            start = text.find(form)
            while start >= 0:
                yield Found(start, start + len(form), value, description, from_environment=True)
                start = text.find(form, start + len(form))
        for vendor in VENDORS:
            if vendor.prefix not in text:
                continue
            for key in (vendor.decoded_pattern if decoded else vendor.pattern).finditer(text):
                if not self._is_harmless(key[0], vendor.prefix):
                    yield Found(*key.span(), key[0], vendor.description, from_environment=False)

    def _is_harmless(self, key: str, prefix: str) -> bool:
        body = key.removeprefix(prefix)
        # A person would list a webhook with its scheme, and an Azure key without the name before it.
        return is_placeholder(body) or any(
            digest(form) in self._allowed for form in (key, body, f"https://{key}")
        )


class Redactor:
    """Redacts text that arrives in pieces, holding back whatever may be the start of a secret."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._passed = self._held = ""

    def feed(self, piece: str) -> str:
        text = self._held + piece
        floor = max(len(text) - self._secrets.longest, 0)
        cut = max(wrapped_from(text, _settled(text), floor), floor)
        spans = self._spans(text) if cut else []
        cut = next((start for start, end in spans if start < cut < end), cut)
        self._passed, self._held = (self._passed + text[:cut])[-_CONTEXT:], text[cut:]
        return blank(text[:cut], [span for span in spans if span[1] <= cut])

    def finish(self) -> str:
        text, self._held = self._held, ""
        return blank(text, self._spans(text))

    def _spans(self, text: str) -> list[Span]:
        """What came just before shows whether `text` starts inside a line of base64."""
        lead = len(self._passed)
        spans = self._secrets.spans(self._passed + text)
        return [(max(start - lead, 0), end - lead) for start, end in spans if end > lead]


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


def _values(settings: Iterable[tuple[str, str]], key_names: frozenset[str]) -> Iterator[tuple[str, str]]:
    for name, value in settings:
        if name in key_names or names_a_secret(name):
            yield value, f"the value of {name}"
        for user in _URL_USER.findall(value):
            if ":" in user:
                yield user.partition(":")[2], f"the password in {name}"


def _parts(value: str) -> list[str]:
    """Each line counts by itself too, since logs indent and prefix the lines of a long value."""
    return [value, *(line for line in value.splitlines() if len(line) >= 32 and "-----" not in line)]


def _forms(value: str) -> set[str]:
    """The ways in which a value gets written, or none if it is too plain to tell from other text."""
    value = value.strip().strip("\"'\\")
    if _is_plain(value) or _is_path(value):
        return set()
    escaped = {json.dumps(value, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)}
    return {value, *escaped, quote(value, safe="", errors="surrogateescape")}


def _is_plain(value: str) -> bool:
    if len(value) < 8 or _NUMBER.fullmatch(value):
        return True
    return len(value) < 12 and bool(re.fullmatch(r"[A-Za-z][a-z_-]+|[A-Z_-]+", value))


def _is_path(value: str) -> bool:
    if value.startswith(("~/", "./", "../")) or _CREDENTIALS_FILE.fullmatch(value):
        return True
    # A base64 key can start with a slash too, but it holds no dot.
    return (value.startswith("/") and "." in value) or os.path.lexists(value)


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
