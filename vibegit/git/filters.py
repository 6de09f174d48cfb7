"""The user's content filters: which are missing, and how to run them without running an agent's code."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from vibegit.errors import RepositoryError
from vibegit.git import git_crypt
from vibegit.git.base_copy import needed_by, scratch_git, search_paths, words_in
from vibegit.git.command import Git
from vibegit.git.objects import Oid
from vibegit.git.private import GitFolder
from vibegit.git.repository import Repository
from vibegit.process.sandbox import folders

_COMMAND_KEY = re.compile(r"filter\.(.+)\.(clean|smudge|process)")

# Git tells filters not to open %f, but some do, such as transcrypt. The agent's file must not be there under its
# own name, or it could pass for a module or a config. So a filter that gives nothing without it gets a renamed copy.
_CLEAN_WITH_NAME = """
copy=".vibe-input/copy-${VIBE_FILTER_PATH##*/}"
rm -rf .vibe-input && mkdir .vibe-input && cat > "$copy" || exit
if [ ! -e "$VIBE_FILTER_PATH" ] && run < "$copy" > .vibe-input/out && [ -s .vibe-input/out ]
then cat .vibe-input/out
else VIBE_FILTER_PATH=$copy; run < "$copy"
fi"""


def check_filters(repo: Repository, commit: Oid) -> list[str]:
    """Warnings. Git skips a filter that is not configured, without a word."""
    pattern = "^[^#]*[[:space:]]filter="
    lines = repo.git.attempt("grep", "-hE", pattern, commit, "--", ":(glob)**/.gitattributes").out
    asked = {word.removeprefix("filter=") for word in lines.split() if word.startswith("filter=")}
    missing = sorted(
        name for name in asked if not {f"filter.{name}.clean", f"filter.{name}.process"} & repo.config.keys()
    )
    if "lfs" in missing:
        raise RepositoryError(
            "This repository keeps files in Git LFS, which is not set up here.",
            "Install git-lfs, then run: git lfs install",
        )
    return [
        f"The git filter {name} is not configured here, so files are committed as they are."
        for name in missing
    ]


def filters_digest(config: Iterable[tuple[str, str]]) -> str:
    """Changes when a filter is set up, changed or removed, as when git-crypt is unlocked or locked."""
    settings = [(key, value) for key, value in config if key.startswith("filter.")]
    return hashlib.sha256(ascii(settings).encode()).hexdigest()


def with_safe_filters(git: Git, source: GitFolder, base: Oid, scratch: Path) -> Git:
    """`git` works in an agent's folder. Returns one whose filters start in copies of `base`, under `scratch`."""
    variables = dict(git.variables)
    for name, entries in search_paths().items():  # a relative entry would lead into the agent's folder
        variables[name] = os.pathsep.join(entry for entry in entries if entry.startswith("/"))
    filters: dict[str, dict[str, str]] = {}
    for key, command in dict(source.config).items():
        if command and (found := _COMMAND_KEY.fullmatch(key)):
            filters.setdefault(found[1], {})[key] = command
    options = list(git.options)
    folders.delete(scratch)
    for number, (name, commands) in enumerate(filters.items()):
        copy = _copy_for(name, " ".join(commands.values()), source, base, scratch / str(number))
        if name in git_crypt.filter_names(source.config):
            holder = git_crypt.key_holder(source.git_dir, name)
            copy = replace(copy, variables={**copy.variables, "GIT_DIR": str(holder)})
        for key, command in commands.items():
            variable = f"VIBE_FILTER_{len(options)}"  # not an argument, since it may hold a password
            variables[variable] = _started_in(copy, key, command)
            options.append(f"--config-env={key}={variable}")
    return replace(git, options=tuple(options), variables=variables)


def _copy_for(name: str, command: str, source: GitFolder, base: Oid, scratch: Path) -> Git:
    """Holds none of the files that the filter is for: git-lfs cuts its input to the size of a namesake."""
    files = needed_by(command, source.objects, base)
    if name == "lfs" and "git-lfs" in command:
        files = {path: entry for path, entry in files.items() if path == ".lfsconfig"}
    git = scratch_git(source.git_dir, source.objects, files, scratch)
    if files:
        filtered = git.attempt("ls-files", "-z", f":(attr:filter={name})").out.split("\0")
        left_out = {path for path in filtered if Path(path).stem not in words_in(command)}
        wanted = [path for path in git.names("ls-files", "-z") if path not in left_out]
        git.with_settings(*_no_filters(source))("checkout-index", "-z", "--stdin", stdin="\0".join(wanted))
    if source.git_dir.name == ".git":  # a command may name a program that is installed in the checkout
        checkout = source.git_dir.parent
        for folder in (checkout / "node_modules", *(mark.parent for mark in checkout.glob("*/pyvenv.cfg"))):
            if folder.is_dir() and not os.path.lexists(git.cwd / folder.name):
                (git.cwd / folder.name).symlink_to(folder)
    return git


def _no_filters(source: GitFolder) -> Iterator[str]:
    for key, _ in source.config:
        if found := _COMMAND_KEY.fullmatch(key):
            yield from (f"{key}=", f"filter.{found[1]}.required=false")


def _started_in(copy: Git, key: str, command: str) -> str:
    """A shell script for git to run in place of `command`."""
    variables = {**copy.variables, **{name: os.environ[name] for name in search_paths()}}
    assignments = shlex.join(f"{name}={value}" for name, value in variables.items())
    start = f"cd {shlex.quote(str(copy.cwd))} || exit; export {assignments}\n"
    if key.endswith(".process"):  # git expands no % here
        return start + command
    start = start.replace("%", "%%")
    # An agent chose the name. Git's single quotes would not keep it text in a command that says "%f".
    named = re.sub("%.", lambda found: '"$VIBE_FILTER_PATH"' if found[0] == "%f" else found[0], command)
    if named == command:
        return start + command
    ending = _CLEAN_WITH_NAME if key.endswith(".clean") else "run"
    return f"{start}export VIBE_FILTER_PATH=%f\nrun() (\n{named}\n)\n{ending}"
