"""One program with its arguments, as a project's script starts it."""

import posixpath
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

UNKNOWN = "\ufffd"
"""Stands in a word for text that only the running script would know, such as a secret or a command's output."""

MAX_CALLS = 1_000
"""Of one job or line. Scripts that call each other can make any number."""

_UV_VALUES = (
    "--with --with-editable --with-requirements --group --only-group --no-group --extra --no-extra --python -p "
    "--package --project --directory --from --env-file --resolution --index -w --constraints -c"
)
_COVERAGE_VALUES = (
    "-r --reporter -x --exclude -n --include -o --report-dir --lines --branches --functions --statements"
)
# Programs that only start another, each with those of its options that take a value.
_LAUNCHERS = {
    "uv run": _UV_VALUES,
    "uv tool run": _UV_VALUES,
    "uvx": _UV_VALUES,
    "pipx run": "--spec --python",
    "poetry run": "",
    "pdm run": "-p",
    "pipenv run": "",
    "coverage run": "--source --rcfile --include --omit --context --data-file --concurrency",
    "npx": "-p --package",
    "bunx": "",
    "npm exec": "--package",
    "pnpm exec": "",
    "pnpm dlx": "",
    "yarn exec": "",
    "bundle exec": "",
    "nyc": _COVERAGE_VALUES,
    "c8": _COVERAGE_VALUES,
    "cross-env": "",
    "env": "-u",
    "sudo": "-u",
    "time": "",
    "exec": "",
    "xvfb-run": "-s --server-args -n",
    "xargs": "-n -P -I",
}
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


class Glob(str):
    """A word that the shell is meant to expand."""

    __slots__ = ()


class Default(str):
    """A variable's value, which holds only where the environment gives none."""

    __slots__ = ()


@dataclass(frozen=True)
class Call:
    words: tuple[str, ...] = ()
    """Without quotes, and with the known variables filled in."""
    folder: str = "."
    """Where it runs, from the repository's root."""
    env: Mapping[str, str] = field(default_factory=dict)
    is_required: bool = True
    """False if it runs only under some condition, or its failure is ignored."""
    environment: str = ""
    """The tox environment, nox session or pre-commit hook, each of which installs its own packages."""
    callers: tuple["Call", ...] = ()
    """The calls that led to it, the outermost first."""

    @cached_property
    def command(self) -> tuple[str, ...]:
        """The words without launchers or the program's folder: `uv run python -m pytest -x` gives `pytest -x`."""
        words = self.words
        while words:
            name = re.sub(r"(?<=\w)(?:@|==).*", "", posixpath.basename(words[0]))
            words = ("python" if _PYTHON.fullmatch(name) else name, *words[1:])
            rest = _launched(words)
            if not rest:
                break
            words = rest
        return words

    @property
    def program(self) -> str:
        return self.command[0] if self.command else ""

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.command[1:]

    @property
    def launcher(self) -> tuple[str, ...]:
        """The words before the program."""
        return self.words[: len(self.words) - len(self.command)]

    @property
    def is_known(self) -> bool:
        return not any(UNKNOWN in word for word in self.words)

    @property
    def line(self) -> str:
        return join(self.words)

    def is_within(self, other: "Call") -> bool:
        return any(caller is other for caller in self.callers)

    def inner(self, folder: str = ".", env: Mapping[str, str] | None = None) -> "Call":
        """What the calls that this one makes start from."""
        moved = self.moved(folder)
        return replace(moved, words=(), env={**self.env, **(env or {})}, callers=(*self.callers, self))

    def moved(self, folder: str) -> "Call":
        if folder.startswith(("/", "~")):
            return replace(self, folder=UNKNOWN)
        return replace(self, folder=posixpath.normpath(f"{self.folder}/{folder}"))

    def running(self, *words: str) -> "Call":
        return replace(self, words=words)


def join(words: Sequence[str]) -> str:
    return " ".join(word if isinstance(word, Glob) else shlex.quote(word) for word in words)


def values(words: Sequence[str], *options: str) -> list[str]:
    """What each use of the options is set to, as `-o value` or as `-o=value`."""
    found = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        if name in options:
            found.append(value if equals else following)
    return found


def operands(words: Sequence[str], with_values: Collection[str] = ()) -> list[str]:
    """The words that are neither options nor the values of those named."""
    pairs = zip(["", *words], words, strict=False)
    return [word for before, word in pairs if not word.startswith("-") and before not in with_values]


def _launched(words: tuple[str, ...]) -> tuple[str, ...]:
    if words[0] == "python":
        rest = words[1:]
        while rest and rest[0].startswith("-") and rest[0] != "-c":
            if re.fullmatch(r"-[bBEIOsuP]*m", rest[0]):
                return rest[1:]
            rest = rest[2 if rest[0] in ("-W", "-X") else 1 :]
        return ()
    for length in (3, 2, 1):
        with_values = _LAUNCHERS.get(" ".join(words[:length]))
        if with_values is not None:
            rest = words[length:]
            while rest and (rest[0].startswith(("-", UNKNOWN)) or _ASSIGNMENT.match(rest[0])):
                rest = rest[2 if rest[0] in with_values.split() else 1 :]
            return rest
    return ()
