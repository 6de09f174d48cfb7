"""Which of a Node package's scripts its CI runs as tests, as builds for them, and as lints."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from vibegit.detect import node_scripts, scripts
from vibegit.detect.folder import Folder
from vibegit.detect.scripts import package_scripts
from vibegit.detect.scripts.call import UNKNOWN, Call

BUILDS = ("compile", "build")  # beside `compile`, `build` usually makes a bundle for browsers

_RUNNERS = re.compile(r"jest|vitest|_?mocha|ava|tape?|uvu|jasmine|borp|qunit|lab|react-scripts")
_LINTERS = re.compile(
    r"(?:es|ts|ox|style)lint|biome|prettier|oxfmt|dprint|xo|(?:semi|neo|ts-)?standard|gts|jshint"
    r"|(?:vue-)?tsc|tsgo|tsd|tstyche|svelte-check"
)
# They need a browser, a service or the network.
_OUTSIDE = re.compile(r"playwright|cypress|wdio|karma|zuul|docker.*|deno|curl|wget|codecov|coveralls")
_SPECIAL = re.compile(
    r"browser|e2e|sauce|integration|perf|bench|deno|\bbun\b|size|watch|smoke|fuzz|example|docs?\b|website|release"
    r"|publish|update|canary|\bold\b"
)
_FOR_REPORTS = re.compile(r"--(?:shard|coverage|reporters?|outputFile|bail|ci|maxWorkers|color)\b.*")


@dataclass(frozen=True)
class Step:
    """A script that a job starts, or a program that it starts by itself."""

    name: str
    passed: tuple[str, ...]
    calls: list[Call]
    builds: tuple[str, ...]
    """The build scripts that ran before it in its job."""

    @property
    def is_test(self) -> bool:
        return self.name == "test" or any(map(is_runner, self.calls))

    @property
    def is_lint(self) -> bool:
        is_named = not self.name or re.search("lint|check|type|format|fmt|prettier|style|tsc", self.name)
        is_build = any(word in self.name for word in BUILDS)
        return bool(is_named) and not is_build and not self.is_test and any(map(is_linter, self.calls))


def steps(folder: Folder) -> list[Step]:
    """Each once, with only the builds that no job does without."""
    found: dict[str, Step] = {}
    for job in scripts.ci_jobs(folder):
        for step in _of_job(folder, job.calls):
            key = step.name or step.calls[0].line
            first = found.setdefault(key, step)
            builds = tuple(name for name in first.builds if name in step.builds)
            passed = first.passed if first.passed == step.passed else ()
            found[key] = Step(step.name, passed, first.calls, builds)
    return list(found.values())


def is_special(name: str) -> bool:
    """Whether a script's name marks it as something other than an everyday check."""
    return bool(_SPECIAL.search(name))


def is_runner(call: Call) -> bool:
    if call.program in ("node", "tsx"):
        return any(
            word == "--test" or re.search(r"(?:^|/)tests?(?:/index)?\.\w+$", word) for word in call.arguments
        )
    if call.program == "react-scripts":
        return call.arguments[:1] == ("test",)
    return bool(_RUNNERS.fullmatch(call.program)) or call.command[:2] == ("bun", "test")


def is_linter(call: Call) -> bool:
    return bool(_LINTERS.fullmatch(call.program)) or call.command[:2] in (("next", "lint"), ("ng", "lint"))


def works_offline(calls: list[Call]) -> bool:
    return not any(call.is_required and _reaches_out(call) for call in calls)


def install_options(folder: Folder) -> list[str]:
    """Those without which npm refuses the project's dependencies."""
    words = {word for call in scripts.ci_calls(folder) if _installs(call) for word in call.arguments}
    return sorted(words & {"--legacy-peer-deps", "--force"})


def _installs(call: Call) -> bool:
    is_manager = call.program in package_scripts.MANAGERS
    is_for_project = not {"-g", "--global"}.intersection(call.arguments)
    return is_manager and is_for_project and call.arguments[:1] in (("ci",), ("install",), ("i",), ("add",))


def _reaches_out(call: Call) -> bool:
    return (
        bool(_OUTSIDE.fullmatch(call.program))
        or _installs(call)
        or call.arguments[:1] in (("audit",), ("dlx",))
    )


def _of_job(folder: Folder, calls: list[Call]) -> Iterator[Step]:
    builds: list[str] = []
    taken: list[Call] = []
    for call in calls:
        name, passed = package_scripts.script_of(call)
        if not call.is_required or any(map(call.is_within, taken)) or not _is_for(folder, call, name):
            continue
        if not node_scripts.text(folder, name):
            name = ""
        inner = [
            each
            for each in calls
            if each.is_within(call) and (each.folder == folder.path or call.folder == folder.path)
        ]
        if not name and not (
            call.is_known and "--version" not in call.arguments and (is_linter(call) or is_runner(call))
        ):
            continue
        taken.append(call)
        if is_special(name) or not works_offline(inner):
            continue
        if name.partition(":")[0] in BUILDS:
            builds.append(name)
        is_usable = not any(UNKNOWN in word or _FOR_REPORTS.fullmatch(word) for word in passed)
        yield Step(name, passed if is_usable else (), [call, *inner], tuple(builds))


def _is_for(folder: Folder, call: Call, name: str) -> bool:
    if any(each.folder != folder.path and package_scripts.script_of(each)[0] for each in call.callers):
        return False  # part of another package's script
    if not name or not package_scripts.is_for_members(call):
        return call.folder == folder.path
    return folder in package_scripts.chosen_members(folder.root.below(call.folder), call)
