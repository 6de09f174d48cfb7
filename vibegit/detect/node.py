"""The commands of a Node project, under npm, pnpm, Yarn or Bun."""

from vibegit.config import Commands
from vibegit.detect import node_managers, node_workspaces
from vibegit.detect.folder import Folder

MANIFESTS: tuple[str, ...] = (
    "package.json",
    "pnpm-workspace.yaml",
    *(name for manager in node_managers.MANAGERS for name in manager.lock_files),
)


def commands(folder: Folder) -> Commands | None:
    if not folder.has("package.json"):
        return None
    from vibegit.detect.node_checks import checks  # slow to import, and many runs need only MANIFESTS

    home = node_workspaces.root_of(folder)
    manager = home.once(node_managers.manager)
    # A package manager links to a path dependency, and does not install what that needs.
    homes = dict.fromkeys([*map(node_workspaces.root_of, node_workspaces.needed_by(folder)), home])
    return Commands(
        setup=tuple(line for each in homes for line in each.inside(_install(each))),
        checks=tuple(checks(folder)),
        lock=home.inside(_with_options(home, manager.lock)) if home.has(*manager.lock_files) else (),
    )


def _install(home: Folder) -> str:
    manager = home.once(node_managers.manager)
    return _with_options(home, manager.install_locked if home.has(*manager.lock_files) else manager.install)


def _with_options(home: Folder, line: str) -> str:
    from vibegit.detect.node_ci import install_options

    return " ".join([line, *install_options(home)]) if line.startswith("npm ") else line
