"""Frees worktrees, and the branches of tasks whose work the base is shown to hold."""

import shutil

from vibegit.errors import VibeError
from vibegit.flow.state import Status
from vibegit.models import Frozen
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.store.local_lock import LocalLock
from vibegit.store.view import TaskView
from vibegit.tasks.merge import base_holds_work


class Cleaned(Frozen):
    worktrees: int
    removed: tuple[str, ...]
    kept: dict[str, str]
    """Why each other branch stays."""


def clean(project: Project) -> Cleaned:
    repo = project.repo
    branches = repo.refs(layout.BRANCHES)
    removed, kept = [], {}
    for view in project.catalog.views():
        if (branch := branches.get(name := layout.BRANCHES + view.id)) is None:
            continue
        try:
            with LocalLock(repo, view.id).take():
                if why := "it is checked out" if branch.checkout else _needed(project, view, branch.oid):
                    raise VibeError(why)
                if repo.swap(name, branch.oid, None):
                    shutil.rmtree(repo.common_dir / "vibe" / "logs" / view.id, ignore_errors=True)
                    removed.append(layout.branch(view.id))
        except VibeError as error:
            kept[layout.branch(view.id)] = error.cause
    shutil.rmtree(repo.common_dir / "vibe" / "baselines", ignore_errors=True)
    return Cleaned(worktrees=project.pool.empty(), removed=tuple(removed), kept=kept)


def _needed(project: Project, view: TaskView, tip: str) -> str | None:
    repo, state = project.repo, view.state
    if state.status is not Status.DONE:
        return "it is not merged"
    tips = project.catalog.tips_of(view.id)
    archive = tips.archive or tips.remote_archive
    if not archive or not repo.is_ancestor(tip, archive):
        return "it has commits that were made after the merge"
    return None if base_holds_work(project, view) else f"{view.task.base} does not hold its work"
