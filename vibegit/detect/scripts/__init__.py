"""What a project's CI and task runners really run. Their files are only read, never run or imported."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from vibegit.detect.folder import Folder
from vibegit.detect.scripts import (
    github,
    gitlab,
    just,
    make,
    nox,
    package_scripts,
    pre_commit,
    pyproject_tasks,
    rewriting,
    shell,
    tox,
)
from vibegit.detect.scripts.call import MAX_CALLS, Call, operands

_MAX_DEPTH = 8
_MAX_JOBS = 3_000
_BUILD_OUTPUT = re.compile(r"(?:\./)?(dist|build|lib|out|esm|cjs|types|coverage)(?:/|$)")
_SHELLS = ("sh", "bash", "zsh", "source", ".")
_FOLLOWERS: dict[str, Callable[[Folder, Call], Iterable[Call]]] = {
    "make": make.follow,
    "gmake": make.follow,
    "just": just.follow,
    "tox": tox.follow,
    "nox": nox.follow,
    **dict.fromkeys(("poe", "task"), pyproject_tasks.follow),
    "pre-commit": pre_commit.follow,
    "prek": pre_commit.follow,
    **dict.fromkeys((*package_scripts.MANAGERS, "node"), package_scripts.follow),
    **dict.fromkeys(package_scripts.SEQUENCERS, package_scripts.follow_sequence),
    **dict.fromkeys(package_scripts.TASK_RUNNERS, package_scripts.follow_task),
}


@dataclass(frozen=True)
class Job:
    name: str
    calls: list[Call]
    """In order. One that starts a script, such as `make test`, is followed by the calls of that script."""


def ci_jobs(folder: Folder) -> list[Job]:
    """The jobs of the whole repository that check a change on Linux."""
    return folder.root.once(_ci_jobs)


def ci_calls(folder: Folder) -> list[Call]:
    """The calls that CI makes in this very folder, and that have to pass."""
    found = (call for job in ci_jobs(folder) for call in job.calls)
    return [call for call in found if call.folder == folder.path and call.is_required]


def calls(folder: Folder, line: str) -> list[Call]:
    """The calls of a shell line that starts in the folder, and those of the scripts that it starts."""
    return _followed(folder.root, shell.calls(line, Call(folder=folder.path)))


def rewrites(folder: Folder, line: str) -> bool:
    """Whether the line, started in the folder, would reformat or fix source files, or update snapshots."""
    return any(
        rewriting.rewrites(call) and not _is_on_build_output(folder.root, call)
        for call in calls(folder, line)
    )


def _is_on_build_output(root: Folder, call: Call) -> bool:
    folder = root.below(call.folder)
    paths = operands(call.arguments)
    output = _BUILD_OUTPUT.match(paths[-1]) if paths else None
    return bool(output and not folder.has(output[1], *filter(None, paths)) and "." not in paths)


def _ci_jobs(root: Folder) -> list[Job]:
    found = []
    seen = set()
    for name, own in islice(chain(github.jobs(root), gitlab.jobs(root)), _MAX_JOBS):
        key = tuple((call.words, call.folder, call.is_required, *call.env.items()) for call in own)
        if key not in seen:
            seen.add(key)
            found.append(Job(name, _followed(root, own)))
    return found


def _followed(root: Folder, outermost: Iterable[Call]) -> list[Call]:
    def walk(found: Iterable[Call]) -> Iterator[Call]:
        for call in found:
            yield call
            is_loop = any((each.words, each.folder) == (call.words, call.folder) for each in call.callers)
            if call.words and len(call.callers) < _MAX_DEPTH and not is_loop:
                yield from walk(_FOLLOWERS.get(call.program, _shell_script)(root, call))

    return list(islice(walk(outermost), MAX_CALLS))


def _shell_script(root: Folder, call: Call) -> Iterable[Call]:
    folder = root.below(call.folder)
    path = call.words[len(call.launcher)]
    if call.program in _SHELLS and (named := operands(call.arguments)):
        script = named[0] if "-c" in call.arguments else folder.text(named[0])
    elif "/" in path and not path.endswith(("mvnw", "gradlew", "configure")):
        script = folder.text(path)
        first = script.partition("\n")[0]
        if not path.endswith(".sh") and not (first.startswith("#!") and "sh" in first):
            return ()
    else:
        return ()
    return shell.calls(script, call.inner())
