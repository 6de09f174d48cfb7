"""What a project's own scripts install before a call, read from their lines for pip, uv, Poetry and PDM."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from vibegit.detect import python_dependencies as dependencies
from vibegit.detect.folder import Folder
from vibegit.detect.python_dependencies import Bundle, Declaration, distributions
from vibegit.detect.python_runs import Run, is_project
from vibegit.detect.scripts.call import UNKNOWN, Call, operands, values

_PIP_VALUES = (
    *(
        "-r",
        "--requirement",
        "-c",
        "--constraint",
        "--group",
        "--extra",
        "-i",
        "--index-url",
        "--extra-index-url",
    ),
    *(
        "-f",
        "--find-links",
        "--only-binary",
        "--no-binary",
        "--python",
        "-p",
        "--upgrade-strategy",
        "--resolution",
    ),
    *(
        "-t",
        "--target",
        "-C",
        "--config-settings",
        "--progress-bar",
        "--timeout",
        "--retries",
        "--prerelease",
    ),
    *("--exclude-newer", "--cache-dir", "--use-feature", "--trusted-host"),
)
_REQUIREMENT = re.compile(r"[A-Za-z][\w.-]*(?:\[[\w, .-]*\])?\s*(?:[<>=!~]=?[\w\s.*,<>=!~+]*)?(?:;.*)?")
# They serve CI itself, and no test imports them.
_FOR_CI = re.compile(
    r"pip|pipx|uv|tox(?:-.*)?|nox|poetry(?:-.*)?|pdm|hatch|pipenv|flit|pre-commit(?:-uv)?|prek|twine|codecov"
    r"|(?:python-)?coveralls|pytest-github-actions-annotate-failures"
)


def installed_for(folder: Folder, run: Run) -> list[Bundle]:
    found: list[Bundle] = []
    for call in run.earlier:
        for bundle in _of_call(folder, call):
            if bundle not in found:
                found.append(bundle)
    return found


def _of_call(folder: Folder, call: Call) -> Iterator[Bundle]:
    here = folder.root.below(call.folder)
    command = call.command[1:] if call.program == "uv" else call.command
    is_near = here == folder or here in folder.parents
    if command[1:2] == ("install",) and (
        re.fullmatch(r"pip[\d.]*", command[0]) or not command[0].strip(UNKNOWN)
    ):
        yield from _pip(folder, here, command[2:]) if is_near else ()
    elif here != folder:
        return
    elif call.command[:2] == ("uv", "sync") or call.launcher[:2] == ("uv", "run"):
        yield from _uv(folder, call.arguments if call.program == "uv" else call.launcher)
    elif call.command[:2] in (("poetry", "install"), ("poetry", "sync"), ("pdm", "install"), ("pdm", "sync")):
        extras = " ".join(values(call.arguments, "-E", "--extras", "-G", "--group")).replace(",", " ").split()
        groups = ",".join(values(call.arguments, "--with", "--only", "-G", "--group")).split(",")
        yield from _named(folder, call.arguments, extras, groups)


def _uv(folder: Folder, words: Sequence[str]) -> Iterator[Bundle]:
    groups = values(words, "--group", "--only-group")
    if not {"--no-dev", "--no-default-groups", "--only-group"}.intersection(words):
        groups += folder.toml("pyproject.toml")["tool"]["uv"]["default-groups"].lines or ["dev"]
    yield from _named(folder, words, values(words, "--extra"), groups)
    yield from _listed(values(words, "--with"))


def _pip(folder: Folder, here: Folder, given: Sequence[str]) -> Iterator[Bundle]:
    words = [part for word in given for part in _detached(word) if UNKNOWN not in word or word[0] != "-"]
    extras = values(words, "--extra")
    requirements = []
    for word in operands(words, _PIP_VALUES):
        path, _, named = word.removesuffix("]").partition("[")
        if here.below(path) == folder or path.endswith((".whl", ".tar.gz")) or path == UNKNOWN:
            extras += named.replace(" ", "").split(",")
        elif ("/" in path or path == "..") and is_project(here.below(path)):
            yield Bundle(Declaration.PATH, word, "", [], here.path)
        else:
            requirements.append(word)
    yield from _named(folder, words, extras, values(words, "--group") if here == folder else [])
    for path in map(posixpath.normpath, values(words, "-r", "--requirement")):
        if here.has(path) and not path.endswith(".toml") and not re.search(r"\bdocs?\b", path):
            yield dependencies.file(here, path, "")
    yield from _listed(requirements)


def _detached(word: str) -> list[str]:
    return [word[:2], word[2:].strip()] if re.fullmatch(r"-[rec].+", word) else [word]


def _named(folder: Folder, options: Sequence[str], extras: list[str], groups: list[str]) -> Iterator[Bundle]:
    """Only those that the project declares, so that a value which could not be read breaks nothing."""
    can_take_all = not folder.toml("pyproject.toml")["tool"]["uv"]["conflicts"]
    for bundle in folder.once(dependencies.offered):
        if bundle.kind is Declaration.EXTRA:
            is_wanted = bundle.name in extras or (can_take_all and "--all-extras" in options)
        elif bundle.kind in (Declaration.GROUP, Declaration.POETRY_GROUP):
            is_wanted = bundle.name in groups or (can_take_all and "--all-groups" in options)
        else:
            is_wanted = bundle.name == "uv" and "dev" in groups
        if is_wanted:
            yield bundle


def _listed(words: list[str]) -> Iterator[Bundle]:
    lines = [word if UNKNOWN not in word else re.split(r"[<>=!~]", word)[0] for word in words]
    kept = [
        line
        for line in lines
        if _REQUIREMENT.fullmatch(line) and not any(map(_FOR_CI.fullmatch, distributions([line])))
    ]
    if kept:
        yield Bundle(Declaration.LIST, "", "", kept)
