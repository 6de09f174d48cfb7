"""Reads `.vibe/` from a place that the user controls, which a task's branch is not."""

from pathlib import Path, PurePosixPath

from vibegit import config, tomlfile
from vibegit.errors import ConfigError
from vibegit.git.objects import Oid
from vibegit.git.remote import Remote
from vibegit.git.repository import Repository

_PATTERNS = (config.PATH, ".vibe/agents/[!.]*.toml", ".vibe/flows/[!.]*.toml", ".vibe/memory/[!.]*.md")
"""Editors and macOS leave side files whose names start with a dot."""

Files = dict[str, bytes]


def read_settings(repo: Repository, remote: Remote | None) -> Files:
    """From the checkout; from the default branch where there is none, or it is on a task's branch."""
    branch = repo.current_branch() or ""
    if repo.checkout is None:
        return from_commit(repo, repo.ref(f"refs/heads/{branch}"))
    files = _from_folder(repo.checkout)
    if not branch.startswith("vibe/"):
        return files
    tracked = repo.here.names("ls-files", "-z", "--", ".vibe")
    own = {path: data for path, data in files.items() if path not in tracked}
    return from_commit(repo, _default_commit(repo, remote)) | own


def from_commit(repo: Repository, commit: Oid | None) -> Files:
    folder = repo.objects.folder(commit, ".vibe") if commit else None
    if not folder:
        return {}
    settings = repo.objects.edit(folder, {"tasks": None})
    return {
        path: repo.objects.blob(entry.oid)
        for path, entry in repo.objects.walk(settings, ".vibe/")
        if entry.is_file and any(PurePosixPath(path).match(pattern) for pattern in _PATTERNS)
    }


def _from_folder(checkout: Path) -> Files:
    paths = (path for pattern in _PATTERNS for path in sorted(checkout.glob(pattern)))
    names = (path.relative_to(checkout).as_posix() for path in paths)
    return {name: tomlfile.read(checkout / name, name) for name in names}


def _default_commit(repo: Repository, remote: Remote | None) -> Oid:
    if remote and (name := remote.default_branch()) and (commit := remote.fetch_branch(name)):
        return commit
    # Without a remote, the branch that the person came from is the best that is known.
    came_from = repo.here.attempt("rev-parse", "--symbolic-full-name", "@{-1}").out.strip()
    if came_from and not came_from.startswith("refs/heads/vibe/") and (commit := repo.ref(came_from)):
        return commit
    raise ConfigError(
        "A task's branch is checked out, and settings are never read from one.",
        "Switch to the base branch first.",
    )
