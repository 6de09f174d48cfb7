"""The commands of a Cargo package, a workspace or one of its members."""

from fnmatch import fnmatchcase

from vibegit.config import Commands
from vibegit.detect import scripts
from vibegit.detect.folder import Folder

MANIFESTS: tuple[str, ...] = ("Cargo.toml", "Cargo.lock")


def commands(folder: Folder) -> Commands | None:
    if not folder.has("Cargo.toml"):
        return None
    root = _workspace_root(folder)
    workspace = root.toml("Cargo.toml")["workspace"]
    defaults = workspace["default-members"].lines
    # In a member's folder, Cargo takes that package alone.
    scope = " --workspace" if workspace and folder == root and not defaults else ""
    checks = [f"cargo test --offline{scope}"]
    if _uses_clippy(folder, root):
        checks.append(f"cargo clippy --offline{scope} --all-targets")
    locked = root.has("Cargo.lock")
    fetch = "cargo fetch --locked" if locked else "cargo fetch"
    # A worktree keeps a folder that set-up left empty, so creating `target` keeps builds incremental.
    # Set-up does not compile, because the task may be to fix the build.
    setup = root.inside(fetch, "mkdir -p target")
    if folder != root and defaults and not _is_among(folder, root, defaults):
        # The root's checks leave it out. Sharing no line of set-up with the root is what says so.
        setup = root.inside(f"{fetch} && mkdir -p target")
    return Commands(
        setup=setup,
        checks=folder.inside(*checks),
        # Unlike `cargo update`, it moves only what has to move.
        lock=root.inside("cargo fetch") if locked else (),
    )


def _workspace_root(folder: Folder) -> Folder:
    """Cargo refuses a package below a workspace unless it is a member, is excluded or has its own."""
    for place in (folder, *folder.parents):
        workspace = place.toml("Cargo.toml")["workspace"]
        excluded = [f"{place.below(path).path}/" for path in workspace["exclude"].lines]
        is_named = folder.path in (place.below(path).path for path in workspace["members"].lines)
        if workspace and (is_named or not f"{folder.path}/".startswith(tuple(excluded))):
            return place
    return folder


def _is_among(folder: Folder, root: Folder, patterns: list[str]) -> bool:
    return any(fnmatchcase(folder.path, root.below(pattern).path) for pattern in patterns)


def _uses_clippy(folder: Folder, root: Folder) -> bool:
    if (
        folder.toml("Cargo.toml")["lints"]["clippy"]
        or root.toml("Cargo.toml")["workspace"]["lints"]["clippy"]
    ):
        return True
    if any(call.command[:2] == ("cargo", "clippy") for call in scripts.ci_calls(root)):
        return True
    return any(place.has("clippy.toml", ".clippy.toml") for place in (folder, root))
