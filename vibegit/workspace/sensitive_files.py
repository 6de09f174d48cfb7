"""Finds the changed files that will later run as the user, or steer agents."""

import json
import os
import posixpath
import re
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from vibegit.flow import paths, script_calls
from vibegit.git.objects import Difference, Entry, Objects, Oid
from vibegit.project.guides import INCLUDE
from vibegit.project.project import Project

_INSTALL_SCRIPTS = re.compile(
    r"(pre|post)?(install|prepare)|prepublish|dependencies|pnpm:devPreinstall|(pre|post)-(install|update|autoload).*"
)
_HOOK_MANAGERS = ("husky", "simple-git-hooks", "lint-staged", "pre-commit", "gitHooks")
_MANIFESTS = ("package.json", "composer.json")
_GIT_COMMANDS = re.compile(
    r"filter\..+\.(clean|smudge|process)|merge\..+\.driver|diff\..+\.(command|textconv)|include.*\.path"
)
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", ".claude/CLAUDE.md")
_CALLERS = re.compile(
    r"\.envrc.*|\.pre-commit-config\..+|prek\.toml|\.?lefthook.*|\.(huskyrc|lintstagedrc).*"
)
_HOOK_FOLDERS = (".husky", ".githooks", ".git-hooks", "githooks", "git-hooks", ".hooks", ".lefthook")
_SHELL_SUFFIXES = ("", ".sh", ".bash", ".zsh", ".legacy", ".local")
_WORD = re.compile(r"[\w./@+-]+")
_VERSION = re.compile(rb"""(version_*\s*=\s*["'])\d[\w.+!-]*""", re.IGNORECASE)
_MAX_SCRIPT_BYTES = 200_000


def sensitive_changes(project: Project, old: Oid, new: Oid) -> list[str]:
    objects = project.repo.objects
    changes = objects.compare(old, new)
    if not changes:
        return []
    is_sensitive = paths.sensitive()
    used = _used_files(project, old, changes)
    hooks = _relative(project, project.repo.hooks_folder.resolve())
    found = []
    for path, change in changes.items():
        is_used = is_sensitive(path) or path in used or posixpath.dirname(path) == hooks
        if posixpath.basename(path) in _MANIFESTS:
            is_used |= _run_scripts(objects, change.old, used) != _run_scripts(objects, change.new, used)
        if is_used and not _is_version_bump(objects, path, change):
            found.append(path)
    return found


def _used_files(project: Project, tree: Oid, changed: Iterable[str]) -> set[str]:
    """The files and package scripts that hooks, settings and instructions run or include, at any depth."""
    objects = project.repo.objects
    manifest = objects.entry(tree, "package.json")
    scripts = _package_scripts(objects, manifest)
    pending = [*_named_by_settings(project), *_callers(project, tree, changed)]
    for code in _run_scripts(objects, manifest, ()).values():
        pending += script_calls.called(code)
    used: set[str] = set()
    while pending:
        path = _relative(project, pending.pop())
        if path in used or "\0" in path:
            continue
        used.add(path)
        pending += script_calls.called(scripts.get(path, ""))
        entry = objects.entry(tree, path)
        if entry is None:
            pending += _named_by_file(path, _untracked_content(project, path))
        elif entry.is_file:
            pending += _named_by_file(path, objects.blob(entry.oid))
        elif stat.S_ISLNK(entry.mode):
            pending.append(posixpath.join(posixpath.dirname(path), os.fsdecode(objects.blob(entry.oid))))
    modules = {f"{name.replace('.', '/')}.py" for name in used}  # as in `python -m tools.check`
    return used | modules | {f"{name}.js" for name in used}


def _named_by_settings(project: Project) -> list[str]:
    """Every word of the commands that the user's settings run outside the sandbox."""
    config = project.config
    lines = [*config.hooks.before_phase, *config.hooks.after_phase]
    lines += [word for provider in config.providers.values() for word in provider.command]
    lines += [value for key, value in project.repo.config.items() if _GIT_COMMANDS.fullmatch(key)]
    return _WORD.findall("\n".join(lines))


def _callers(project: Project, tree: Oid, changed: Iterable[str]) -> Iterator[str]:
    """The hooks, and the settings and instructions in the folders above the changed files."""
    objects = project.repo.objects
    for hook in project.repo.hooks_folder.glob("*"):
        if hook.suffix != ".sample":
            yield os.path.realpath(hook)
    for folder in {parent for path in changed for parent in PurePosixPath(path).parents}:
        yield from (str(folder / name) for name in (".envrc", *_INSTRUCTIONS))
    for name, entry in objects.children(tree).items():
        if entry.is_tree and name in _HOOK_FOLDERS:
            yield from (path for path, _ in objects.walk(entry.oid, f"{name}/"))
        elif _CALLERS.fullmatch(name):
            yield name


def _named_by_file(path: str, content: bytes) -> Iterator[str]:
    """What a Markdown file includes or a shell script runs, from the root and from the file's own folder."""
    folder, name = posixpath.split(path)
    text = content[:_MAX_SCRIPT_BYTES].decode(errors="replace")
    if name.endswith(".md"):
        words = INCLUDE.findall(text)
    elif "\0" not in text and (_CALLERS.fullmatch(name) or posixpath.splitext(name)[1] in _SHELL_SUFFIXES):
        words = list(script_calls.called(text))
    else:
        return
    for word in words:
        yield from (word, posixpath.join(folder, word))


def _untracked_content(project: Project, path: str) -> bytes:
    """Only of hooks and of files in the checkout, since the programs of the system name no file of the project."""
    repo = project.repo
    file = (repo.checkout or repo.common_dir) / path
    if path.startswith(("/", "../")) and file.parent != repo.hooks_folder.resolve():
        return b""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                return stream.read(_MAX_SCRIPT_BYTES)
    return b""


def _relative(project: Project, path: Path | str) -> str:
    return posixpath.normpath(path).removeprefix(f"{project.repo.checkout}/")


def _is_version_bump(objects: Objects, path: str, change: Difference) -> bool:
    if path != "setup.py" or not all(side and side.is_file for side in change):
        return False
    old, new = (_VERSION.sub(rb"\1", objects.blob(side.oid)) for side in change if side)
    return old == new


def _package_scripts(objects: Objects, manifest: Entry | None) -> dict[str, str]:
    """The scripts in a manifest and the settings of its hook managers, by name."""
    if manifest is None or not manifest.is_file:
        return {}
    try:
        table = json.loads(objects.blob(manifest.oid))
        scripts = {name: str(line) for name, line in table.get("scripts", {}).items()}
    except (ValueError, AttributeError, RecursionError):
        return {}  # no package manager can read it either
    return scripts | {name: str(table[name]) for name in _HOOK_MANAGERS if name in table}


def _run_scripts(objects: Objects, manifest: Entry | None, used: Collection[str]) -> dict[str, str]:
    """The package scripts that run by themselves or are among `used`, and those that they name."""
    scripts = _package_scripts(objects, manifest)
    names = {
        name for name in scripts if _INSTALL_SCRIPTS.fullmatch(name) or name in _HOOK_MANAGERS or name in used
    }
    names |= {word for name in names for word in re.findall(r"[\w:.-]+", scripts[name])}
    return {name: line for name, line in scripts.items() if name in names}
