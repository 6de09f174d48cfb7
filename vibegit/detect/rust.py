"""The commands of a Cargo package or workspace."""

from vibegit.config import Commands
from vibegit.detect.folder import Folder

MANIFESTS: tuple[str, ...] = ("Cargo.toml", "Cargo.lock")

# A worktree keeps only what exists after set-up, so creating `target` keeps builds incremental.
# Set-up does not compile, because the task may be to fix the build.
_KEEP_BUILDS = "mkdir -p target && touch target/.keep"


def commands(folder: Folder) -> Commands | None:
    if not folder.has("Cargo.toml"):
        return None
    manifest = folder.toml("Cargo.toml")
    workspace = manifest["workspace"]
    scope = " --workspace" if workspace and not workspace["default-members"] else ""
    checks = [f"cargo test --offline{scope}"]
    has_lints = manifest["lints"]["clippy"] or workspace["lints"]["clippy"]
    if has_lints or folder.has("clippy.toml", ".clippy.toml"):
        checks.append(f"cargo clippy --offline{scope} --all-targets")
    locked = folder.has("Cargo.lock")
    return Commands(
        setup=folder.inside("cargo fetch --locked" if locked else "cargo fetch", _KEEP_BUILDS),
        checks=folder.inside(*checks),
        # Unlike `cargo update`, it moves only what has to move.
        lock=folder.inside("cargo fetch") if locked else (),
    )
