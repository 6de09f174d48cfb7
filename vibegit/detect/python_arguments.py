"""Turns a call from a Python project's own scripts into a check that works in a worktree."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from vibegit.detect import python_tools
from vibegit.detect.folder import Folder
from vibegit.detect.python_runs import STYLE_CHECKERS, holds, targets
from vibegit.detect.python_tools import Check
from vibegit.detect.scripts import rewriting
from vibegit.detect.scripts.call import UNKNOWN, Call, Default, Glob

# Options that only shape CI's reports, or that would hide some tests' results.
_DROPPED = re.compile(
    r"-[vqxsl]+|-r[a-zA-Z]+|--(?:verbose|quiet|exitfirst|failfast|ff|lf|failed-first|last-failed|showlocals"
    r"|cov-(?:append|branch|reset)|no-cov-on-fail|exit-non-zero-on-\w+|show-fixes|install-types|non-interactive)"
)
_DROPPED_WITH_VALUE = re.compile(
    r"--(?:cov(?:-[\w-]+)?|junit-?xml|junit-prefix|html|report-log|basetemp|tb|color|durations(?:-min)?|maxfail"
    r"|splits|group|shard-id|num-shards|output-format|cache-dir|alluredir|benchmark-json)"
)
_NEEDED_FROM_CI = re.compile(r"DJANGO_SETTINGS_MODULE|PYTHONPATH|TZ|MPLBACKEND|QT_QPA_PLATFORM")
_FOR_OTHER_TOOLS = re.compile(
    r"(?:COVERAGE|PIP|UV|TOX|VIRTUAL|POETRY|PYTEST_ADDOPTS|PYTHON(?!PATH|HASHSEED|UTF8|IOENCODING)).*"
    r"|.*COLORS?|PATH|HOME|CI|SHELL|PREFIX|SOURCE_FILES"
)


def test(root: Folder, call: Call) -> Check:
    here = root.below(call.folder)
    arguments = list(_kept(call.arguments))
    if call.program in ("pytest", "py.test"):
        reading = [word for word in arguments if not rewriting.rewrites(Call(("pytest", word)))]
        found = python_tools.pytest(here, *reading)
    elif call.program == "python":
        found = Check(here.path, tuple(arguments))
    elif call.program.endswith(".py"):
        found = Check(here.path, (call.words[len(call.launcher)], *arguments))
    else:
        found = Check(here.path, ("-m", call.program.removesuffix("-admin"), *arguments))
    return Check(found.folder, found.arguments, found.needs, tuple(_env(call)))


def linter(folder: Folder, call: Call) -> Check | None:
    checking = rewriting.checking_form(call)
    if checking is None:
        return None
    arguments = list(_kept(checking.arguments))
    if call.program in ("black", "isort") and not {"--check", "--check-only", "-c"}.intersection(arguments):
        arguments.append("--check")  # with only `--diff`, they never fail
    is_from_above = call.folder != folder.path and holds(call.folder, folder.path)
    if is_from_above and call.program in STYLE_CHECKERS and targets(folder.root, call) in ([], [call.folder]):
        arguments = [word for word in arguments if word not in (".", "./")]
        arguments.append(posixpath.relpath(folder.path, call.folder))
    return python_tools.linter(folder.root.below(call.folder), call.program, *arguments)


def _kept(arguments: Sequence[str]) -> Iterator[str]:
    words = list(arguments)
    while words:
        word = words.pop(0)
        has_value = word.startswith("-") and "=" not in word and bool(words) and not words[0].startswith("-")
        if _DROPPED.fullmatch(word) and not (word == "-s" and arguments[0] == "discover"):
            continue
        if _DROPPED_WITH_VALUE.fullmatch(word.partition("=")[0]) or (has_value and UNKNOWN in words[0]):
            del words[:has_value]
        elif UNKNOWN not in word:
            yield word if isinstance(word, Glob) else re.sub(r"^\./(?=\w.*/)", "", word)


def _env(call: Call) -> Iterator[tuple[str, str]]:
    """What the project's scripts set. CI's own variables are mostly about its machine and its services."""
    from_ci = call.callers[0].env if call.callers else call.env
    for name, value in call.env.items():
        is_own = from_ci.get(name) != value and not _FOR_OTHER_TOOLS.fullmatch(name)
        known = ":".join(part for part in value.split(":") if part and UNKNOWN not in part)
        is_usable = known and (known == value or name == "PYTHONPATH") and not re.search(r"(?:^|:)/", value)
        if (is_own or _NEEDED_FROM_CI.fullmatch(name)) and is_usable and re.fullmatch(r"[A-Za-z_]\w*", name):
            yield name, Default(known) if isinstance(value, Default) else known
