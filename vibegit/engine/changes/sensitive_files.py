"""Finds the changed files that will later run as the user, or steer agents."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from vibegit.flow import paths
from vibegit.git.objects import Difference, Entry, Objects, Oid
from vibegit.project.project import Project

_INSTALL_SCRIPTS = re.compile(
    r"(pre|post)?(install|prepare)|prepublish|dependencies|pnpm:devPreinstall|(pre|post)-(install|update|autoload).*"
)
_HOOK_MANAGERS = ("husky", "simple-git-hooks", "lint-staged", "pre-commit", "gitHooks")
_MANIFESTS = ("package.json", "composer.json")
_GIT_COMMANDS = re.compile(
    r"filter\..+\.(clean|smudge|process)|merge\..+\.driver|diff\..+\.(command|textconv)|include.*\.path"
)
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_WORD = re.compile(r"[\w./@+-]+")


def sensitive_changes(project: Project, old: Oid, new: Oid) -> list[str]:
    objects = project.repo.objects
    changes = objects.compare(old, new)
    if not changes:
        return []
    is_sensitive = paths.sensitive()
    named = set(_named_files(project, old))
    hooks = _hooks_folder(project)
    return [
        path
        for path, change in changes.items()
        if is_sensitive(path)
        or path in named
        or posixpath.dirname(path) == hooks
        or _changes_install_scripts(objects, path, change)
    ]


def _named_files(project: Project, tree: Oid) -> Iterator[str]:
    """Scripts of the project that the user's settings run outside the sandbox, and the targets of links."""
    repo, config = project.repo, project.config
    lines = [*config.hooks.before_phase, *config.hooks.after_phase]
    lines += [word for provider in config.providers.values() for word in provider.command]
    lines += [value for key, value in repo.config.items() if _GIT_COMMANDS.fullmatch(key)]
    lines += _install_scripts(repo.objects, repo.objects.entry(tree, "package.json")).values()
    for name in _INSTRUCTIONS:
        if (entry := repo.objects.entry(tree, name)) and not entry.is_file and not entry.is_tree:
            lines.append(repo.objects.blob(entry.oid).decode(errors="replace"))
    words = [word for line in lines for word in _WORD.findall(line)]
    words += [str(hook.resolve()) for hook in repo.hooks_folder.glob("*") if hook.is_symlink()]
    yield from _relative(words, repo.checkout)


def _hooks_folder(project: Project) -> str | None:
    folder, checkout = project.repo.hooks_folder.resolve(), project.repo.checkout
    if checkout is None or not folder.is_relative_to(checkout):
        return None
    return folder.relative_to(checkout).as_posix()


def _relative(words: Iterable[str], checkout: Path | None) -> Iterator[str]:
    for word in words:
        yield posixpath.normpath(word.removeprefix(f"{checkout}/"))


def _changes_install_scripts(objects: Objects, path: str, change: Difference) -> bool:
    if posixpath.basename(path) not in _MANIFESTS:
        return False
    return _install_scripts(objects, change.old) != _install_scripts(objects, change.new)


def _install_scripts(objects: Objects, manifest: Entry | None) -> dict[str, str]:
    """What a package manager or a hook manager runs by itself, by name."""
    if manifest is None or not manifest.is_file:
        return {}
    try:
        table = json.loads(objects.blob(manifest.oid))
        scripts = {name: str(line) for name, line in table.get("scripts", {}).items()}
    except (ValueError, AttributeError, RecursionError):
        return {}  # no package manager can read it either
    found = {name: line for name, line in scripts.items() if _INSTALL_SCRIPTS.fullmatch(name)}
    found |= {name: str(table[name]) for name in _HOOK_MANAGERS if name in table}
    called = {word for line in found.values() for word in re.findall(r"[\w:.-]+", line)}
    return found | {name: line for name, line in scripts.items() if name in called}
