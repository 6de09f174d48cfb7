"""A watcher's settings: its checkout's, kept up with the default branch without a pull."""

from vibegit.project.project import Project
from vibegit.project.settings import Files, from_commit, read_settings


def current_settings(project: Project, default_branch: str | None) -> Files:
    """A file that the checkout has changed, committed or not, stays as it is there."""
    repo, remote = project.repo, project.remote
    own = read_settings(repo, remote)
    newest = remote.fetch_branch(default_branch) if remote and default_branch else None
    shared = repo.here.attempt("merge-base", "HEAD", newest).out.split() if newest else []
    if not shared:
        return own
    before, theirs = from_commit(repo, shared[0]), from_commit(repo, newest)
    chosen = {path: (theirs if own.get(path) == before.get(path) else own).get(path) for path in own | theirs}
    return {path: data for path, data in chosen.items() if data is not None}
