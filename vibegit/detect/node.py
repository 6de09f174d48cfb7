"""The commands of a Node project, under npm, pnpm, Yarn or Bun."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from vibegit.config import Commands
from vibegit.detect.folder import Folder, Value


@dataclass(frozen=True)
class _Tool:
    program: str
    lock_files: tuple[str, ...]
    install_locked: str
    install: str
    lock: str


_NPM = _Tool(
    "npm",
    ("package-lock.json", "npm-shrinkwrap.json"),
    "npm ci",
    "npm install --no-package-lock",
    "npm install --package-lock-only --ignore-scripts",
)
_PNPM = _Tool(
    "pnpm",
    ("pnpm-lock.yaml",),
    "CI=true pnpm install --frozen-lockfile",  # outside CI it asks before it rebuilds node_modules
    "CI=true pnpm install --no-frozen-lockfile",
    "CI=true pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
)
_YARN = _Tool(
    "yarn",
    ("yarn.lock",),
    "yarn install --frozen-lockfile",
    "yarn install --no-lockfile",
    "yarn install --ignore-scripts",
)
_MODERN_YARN = _Tool(
    "yarn",
    ("yarn.lock",),
    "yarn install --immutable",
    "yarn install --no-immutable",
    "yarn install --no-immutable --mode update-lockfile",
)
_BUN = _Tool(
    "bun",
    ("bun.lock", "bun.lockb"),
    "bun install --frozen-lockfile",
    "bun install --no-save",
    "bun install --ignore-scripts",
)
_MANAGERS = (_PNPM, _YARN, _BUN, _NPM)  # a stray package-lock.json is common beside the others' files

MANIFESTS: tuple[str, ...] = (
    "package.json",
    "pnpm-workspace.yaml",
    *(name for manager in _MANAGERS for name in manager.lock_files),
)

_WATCH_FLAG = re.compile(
    r"\s--watch(?:All)?(?:=true)?(?=\s|$)(?! false)|(?<=\bvitest)\s+(?:watch|dev|-w)(?=\s|$)"
)
_WATCHES_BY_DEFAULT = {"ng test": "--watch=false", "karma start": "--single-run"}
_RUNS_ONCE = ("test:ci", "test:run", "test:once")
_LINTS = ("lint", "typecheck", "type-check", "check-types")


def commands(folder: Folder) -> Commands | None:
    if not folder.has("package.json"):
        return None
    package = folder.json("package.json")
    manager = _manager(folder, package)
    locked = folder.has(*manager.lock_files)
    checks = [*_tests(folder, manager, package), *_lints(manager, package["scripts"])]
    if not checks and package["scripts"]["build"].text:
        checks = [f"{manager.program} run build"]
    return Commands(
        setup=folder.inside(manager.install_locked if locked else manager.install),
        checks=folder.inside(*checks),
        lock=folder.inside(manager.lock) if locked else (),
    )


def _manager(folder: Folder, package: Value) -> _Tool:
    program, _, version = package["packageManager"].text.partition("@")
    named = [manager for manager in _MANAGERS if manager.program == program]
    locking = [manager for manager in _MANAGERS if folder.has(*manager.lock_files)]
    default = _PNPM if folder.has("pnpm-workspace.yaml") else _NPM
    manager = [*named, *locking, default][0]
    if manager is not _YARN:
        return manager
    modern = not version.startswith("1.") if version else "__metadata:" in folder.text("yarn.lock")[:1000]
    return _MODERN_YARN if modern else _YARN


def _tests(folder: Folder, manager: _Tool, package: Value) -> Iterator[str]:
    """CI=true is what makes Vitest and Create React App run once and exit."""
    scripts = package["scripts"]
    script = scripts["test"].text.strip()
    once = _run_once(script)
    is_real = bool(script) and not re.fullmatch(r"echo\b[^&|;]*(?:(?:&&|;)\s*exit \d)?|exit \d|true", script)
    alternative = next((name for name in _RUNS_ONCE if scripts[name].text), None)
    if is_real and once == script:
        yield f"CI=true {manager.program} run test"
    elif alternative:
        yield f"CI=true {manager.program} run {alternative}"
    elif is_real:
        yield f'export CI=true PATH="$PWD/node_modules/.bin:$PATH" && {once}'
    elif manager is _NPM and package["workspaces"]:
        yield "CI=true npm run test --workspaces --if-present"
    elif manager is _PNPM and "packages:" in folder.text("pnpm-workspace.yaml"):
        yield "CI=true pnpm --recursive run test"


def _run_once(script: str) -> str:
    script = _WATCH_FLAG.sub("", script)
    for runner, flag in _WATCHES_BY_DEFAULT.items():
        if not re.search(r"--no-watch|--watch[= ]false|--single-?[rR]un", script):
            script = re.sub(rf"\b{runner}\b(?: [^-&|;\s]\S*)?", rf"\g<0> {flag}", script)
    return script


def _lints(manager: _Tool, scripts: Value) -> Iterator[str]:
    with_tests = " ".join(scripts[name].text for name in ("pretest", "test", "posttest")).split()
    for name in _LINTS:
        script = scripts[name].text
        if script and name not in with_tests and not _WATCH_FLAG.search(script):
            yield f"{manager.program} run {name}"
