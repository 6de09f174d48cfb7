"""Builds the shell line that runs one test file in the way that a JavaScript runner was started."""

import os
import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal

from vibegit.models import Frozen

# These write files, or make sense only for a whole suite.
_NODE_SWITCHES = re.compile(r"--test|--experimental-test-coverage")
_NODE_OPTIONS = re.compile(r"--test-(reporter(-destination)?|shard|coverage-\w+)")
_COVERAGE_SWITCHES = re.compile(r"--(no-)?(coverage(\.enabled)?|collect-?[cC]overage)")
_SUITE_OPTIONS = re.compile(r"--shard")


class Launch(Frozen):
    """How a runner's process was started, as its hook saw it."""

    kind: Literal["launch"]
    runner: Literal["node_test", "jest", "mocha", "vitest"]
    pid: int
    cwd: str
    env: dict[str, str]
    node_options: tuple[str, ...]
    argv: tuple[str, ...]
    bin_folders: tuple[str, ...] = ()
    """What a package manager put on the PATH."""
    filters: tuple[str, ...] = ()
    """The arguments with which Jest or Vitest chose files."""
    files: tuple[str, ...] = ()
    """All that Mocha loads."""
    entry: str = ""
    """The one file that this process of node:test runs."""
    parent_pid: int = 0
    """Of the `node --test` that started it."""


def file_command(launch: Launch, file: str, worktree: Path, support_files: Collection[str] = ()) -> str:
    """`file` is absolute. `support_files` are those that Mocha loads and that have no tests."""
    root = os.path.realpath(worktree)
    folder = os.path.relpath(launch.cwd, root)
    root_variable = '"$PWD"' if folder == "." else '"$OLDPWD"'

    # Loaders are given as file URLs.
    spellings = (root, str(worktree), Path(root).as_uri().removeprefix("file://"))
    root_pattern = re.compile(f"(?:{'|'.join(map(re.escape, spellings))})(?![\\w.-])")

    def quote(word: str) -> str:
        parts = root_pattern.split(word)
        return root_variable.join(part and shlex.quote(part) for part in parts) or "''"

    settings = [
        f"{name}={quote(value)}" for name, value in sorted(launch.env.items()) if value and _is_name(name)
    ]
    if bin_folders := ":".join(filter(root_pattern.match, dict.fromkeys(launch.bin_folders))):
        settings.append(f'PATH={quote(bin_folders)}:"$PATH"')
    line = " ".join([*settings, "node", *map(quote, _arguments(launch, file, support_files))])
    if folder == ".":
        return line
    return f"(cd {shlex.quote(f'./{folder}')} && {line})"


def _arguments(launch: Launch, file: str, support_files: Collection[str]) -> list[str]:
    path = os.path.relpath(file, launch.cwd)
    if path.startswith("-"):
        path = f"./{path}"
    if launch.runner == "node_test":
        return _node_test_arguments(launch, path)
    if launch.runner == "mocha":
        # A file argument would only be added to the `spec` of the config.
        others = _all_but([file, *support_files], launch.cwd)
        return [*launch.node_options, *launch.argv, "--ignore", others]
    arguments = list(launch.argv)
    for word in launch.filters:
        if word in arguments:
            del arguments[max(index for index, other in enumerate(arguments) if other == word)]
    arguments = _without([word for word in arguments if word != "--"], _COVERAGE_SWITCHES, _SUITE_OPTIONS)
    if launch.runner == "jest":
        return [*launch.node_options, *arguments, "--coverage=false", "--runTestsByPath", path]
    return [*launch.node_options, *arguments, "--coverage.enabled=false", path]


def _node_test_arguments(launch: Launch, path: str) -> list[str]:
    options = _without(launch.node_options, _NODE_SWITCHES, _NODE_OPTIONS)
    if launch.parent_pid or not launch.entry:
        # Since version 21, node takes the argument for a glob.
        if re.search(r"[*?\[{(]", path):
            return [*options, path]
        return [*options, "--test", path]
    if launch.argv[:1] == (launch.entry,):
        return [*options, path, *launch.argv[1:]]
    # A program such as ts-node ran the file in its own process.
    return [*options, *launch.argv]


def _all_but(files: Sequence[str], cwd: str) -> str:
    """A glob for every other file, whichever way the command spells their paths."""
    paths = [re.sub(r"[*\[\]{}(),\\]", "?", os.path.relpath(file, cwd)) for file in files]
    return "!{" + ",".join(f"{prefix}{path}" for path in paths for prefix in ("", "./", f"{cwd}/")) + "}"


def _without(words: Sequence[str], switches: re.Pattern[str], options: re.Pattern[str]) -> list[str]:
    """`options` take a value, and `switches` do not."""
    kept = []
    remaining = iter(words)
    for word in remaining:
        name = word.partition("=")[0]
        if options.fullmatch(word):
            next(remaining, None)
        elif not options.fullmatch(name) and not switches.fullmatch(name):
            kept.append(word)
    return kept


def _is_name(name: str) -> bool:
    return name.isascii() and name.isidentifier()
