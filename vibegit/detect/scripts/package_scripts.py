"""What `npm run SCRIPT` and its equivalents run."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from vibegit.detect.folder import Folder
from vibegit.detect.node_workspaces import members
from vibegit.detect.scripts import shell
from vibegit.detect.scripts.call import UNKNOWN, Call, join, operands, values

MANAGERS = ("npm", "pnpm", "yarn", "bun")
SEQUENCERS = ("npm-run-all", "npm-run-all2", "run-s", "run-p", "concurrently")
TASK_RUNNERS = ("turbo", "lerna", "nx")

_FOLDER_OPTIONS = ("--prefix", "-C", "--dir", "--cwd")
_MEMBER_OPTIONS = ("--workspace", "--filter", "-F")
_OWN_COMMANDS = (
    "install",
    "i",
    "ci",
    "add",
    "remove",
    "publish",
    "pack",
    "audit",
    "config",
    "link",
    "version",
)


def script_of(call: Call) -> tuple[str, tuple[str, ...]]:
    """The name of the script that a package manager is asked for, or "", and the arguments passed on to it."""
    words = call.arguments
    if call.program == "node" and words[:1] == ("--run",):
        words = ("run", *words[1:])
    elif call.program not in MANAGERS:
        return "", ()
    with_values = (
        *_FOLDER_OPTIONS,
        *_MEMBER_OPTIONS,
        "workspace",
        *(["-w"] if call.program == "npm" else []),
    )
    names = [name for name in operands(words, with_values) if name != "workspace"]
    if names[:1] == ["workspaces"]:
        names = names[names.index("run") + 1 :] if "run" in names else names[-1:]
    elif names[:1] in (["run"], ["run-script"]):
        names = names[1:]
    elif call.program == "npm":
        names = names[:1] if names[:1] in (["test"], ["t"]) else []
    elif names and (names[0] in _OWN_COMMANDS or (call.program, names[0]) == ("bun", "test")):
        names = []
    if not names:
        return "", ()
    rest = words[words.index(names[0]) + 1 :]
    if "--" in rest:
        rest = rest[rest.index("--") + 1 :]
    elif call.program == "npm":
        rest = ()
    return "test" if names[0] == "t" else names[0], rest


def is_for_members(call: Call) -> bool:
    """Whether it runs a script of a workspace's members, rather than of the folder that it is in."""
    _, passed = script_of(call)
    own = {word.partition("=")[0] for word in call.arguments[: len(call.arguments) - len(passed)]}
    marks = {*_MEMBER_OPTIONS, "--workspaces", "-ws", "-r", "--recursive", "workspace", "workspaces"}
    return bool(own & marks) or (call.program == "npm" and "-w" in own)


def chosen_members(folder: Folder, call: Call) -> list[Folder]:
    everyone = folder.once(members)
    named = values(call.arguments, *_MEMBER_OPTIONS, "-w", "workspace", "--include")
    patterns = [each.strip(".^{}/") for each in named if each[:1] != "!" and UNKNOWN not in each] or ["*"]
    return [
        member
        for name, member in everyone.items()
        if any(
            fnmatchcase(text, each)
            for each in patterns
            for text in (name, name.rpartition("/")[2], member.path)
        )
    ]


def follow(root: Folder, call: Call) -> Iterator[Call]:
    name, passed = script_of(call)
    start = call.inner("".join(values(call.arguments, *_FOLDER_OPTIONS)[:1]))
    folder = root.below(start.folder)
    if not name:
        return
    if is_for_members(call):
        for member in chosen_members(folder, call):
            yield from _script(member, name, passed, replace(start, folder=member.path))
    elif call.program == "pnpm" and re.fullmatch("/.+/", name):
        # Only the plainest patterns are read, since a project's regular expression could run for ever.
        prefix = re.split(r"[^\w:-]", name[1:].removeprefix("^"))[0]
        for each in folder.json("package.json")["scripts"].names:
            if prefix and each.startswith(prefix):
                yield start.running("pnpm", "run", each)
    elif folder.json("package.json")["scripts"][name]:
        yield from _script(folder, name, passed, start)
    elif call.program != "npm":
        yield start.running(name, *passed)  # the others also start installed programs


def follow_sequence(root: Folder, call: Call) -> Iterator[Call]:
    names = root.below(call.folder).json("package.json")["scripts"].names
    for word in operands(call.arguments):
        if call.program == "concurrently" and not re.match(r"(?:npm|pnpm|yarn|bun):", word):
            yield from shell.calls(word, call.inner())
            continue
        pattern, _, passed = re.sub(r"^(?:npm|pnpm|yarn|bun):", "", word).partition(" ")
        star = ".*" if call.program == "concurrently" else "[^:]*"
        regex = re.escape(pattern).replace(r"\*\*", ".*").replace(r"\*", star)
        for name in names:
            if re.fullmatch(regex, name):
                yield call.inner().running("npm", "run", name, *shell.split(passed))


def follow_task(root: Folder, call: Call) -> Iterator[Call]:
    """Turborepo, Lerna and Nx run the members' scripts of the names that they are given."""
    for name in operands(call.arguments):
        if name not in ("run", "run-many"):
            yield call.inner().running("npm", "run", name, "--workspaces")


def _script(folder: Folder, name: str, passed: tuple[str, ...], start: Call) -> Iterator[Call]:
    scripts = folder.json("package.json")["scripts"]
    if scripts[name].text:
        for script in (
            scripts[f"pre{name}"].text,
            f"{scripts[name].text} {join(passed)}",
            scripts[f"post{name}"].text,
        ):
            yield from shell.calls(script, start)
