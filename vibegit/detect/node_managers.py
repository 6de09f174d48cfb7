"""Node's package managers, and which of them a project uses."""

from dataclasses import dataclass

from vibegit.detect.folder import Folder
from vibegit.detect.node_workspaces import root_of


@dataclass(frozen=True)
class Manager:
    program: str
    lock_files: tuple[str, ...]
    install_locked: str
    install: str
    lock: str


NPM = Manager(
    "npm",
    ("package-lock.json", "npm-shrinkwrap.json"),
    "npm ci",
    "npm install --no-package-lock",
    "npm install --package-lock-only --ignore-scripts",
)
_PNPM = Manager(
    "pnpm",
    ("pnpm-lock.yaml",),
    "CI=true pnpm install --frozen-lockfile",  # outside CI it asks before it rebuilds node_modules
    "CI=true pnpm install --no-frozen-lockfile",
    "CI=true pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
)
_YARN = Manager(
    "yarn",
    ("yarn.lock",),
    "yarn install --frozen-lockfile",
    "yarn install --no-lockfile",
    "yarn install --ignore-scripts",
)
MODERN_YARN = Manager(
    "yarn",
    ("yarn.lock",),
    "yarn install --immutable",
    "yarn install --no-immutable",
    "yarn install --no-immutable --mode update-lockfile",
)
_BUN = Manager(
    "bun",
    ("bun.lock", "bun.lockb"),
    "bun install --frozen-lockfile",
    "bun install --no-save",
    "bun install --ignore-scripts",
)
MANAGERS = (_PNPM, _YARN, _BUN, NPM)  # a stray package-lock.json is common beside the others' files


def manager(member: Folder) -> Manager:
    folder = root_of(member)
    package = folder.json("package.json")
    program, _, version = package["packageManager"].text.partition("@")
    named = [each for each in MANAGERS if each.program == program]
    locking = [each for each in MANAGERS if folder.has(*each.lock_files)]
    default = _PNPM if folder.has("pnpm-workspace.yaml") else NPM
    found = [*named, *locking, default][0]
    if found is not _YARN:
        return found
    modern = not version.startswith("1.") if version else "__metadata:" in folder.text("yarn.lock")[:1000]
    return MODERN_YARN if modern else _YARN
