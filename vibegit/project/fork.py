"""Tells a task's own change from the base's, also after the base was amended, reset or force-pushed."""

from typing import NamedTuple

from vibegit.git.merge import Merged, common_tree, merge_trees
from vibegit.git.objects import Oid
from vibegit.git.repository import Repository
from vibegit.project.base_branch import Base, fork_point, last_shared
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.store.view import TaskView


class OwnChange(NamedTuple):
    fork: Oid
    """The commit of the base that the change starts from."""
    code: Oid
    """The branch's code, without what came from commits that the base has dropped and `fork` lacks."""


def own_change(project: Project, view: TaskView, base: Base, recorded: Oid) -> OwnChange:
    """`recorded` is the fork at the last checkpoint."""
    repo = project.repo
    held = _newest_held(project, view, base, recorded)
    fork = fork_point(repo, base.tip, view.tip, held)
    if fork == held or repo.is_ancestor(held, base.tip) or not repo.merge_bases(held, fork):
        return OwnChange(fork, view.code)
    # A person has merged the rewritten base into the branch, which now holds both versions of it.
    objects = repo.objects
    dropped, current = layout.code_of(objects, held), layout.code_of(objects, fork)
    ancestor = layout.code_of(objects, common_tree(repo, held, fork))
    both = _preferring(repo, current, merge_trees(repo, ancestor, current, dropped))
    return OwnChange(fork, _preferring(repo, view.code, merge_trees(repo, both, current, view.code)))


def holds_dropped_commits(view: TaskView, base: Oid) -> bool:
    """Whether merging the branch's history would bring the base commits that are not the task's."""
    commits = view.repo.git("rev-list", view.tip, f"^{base}").split()
    return not all(_is_the_tasks(view, commit) for commit in commits)


def _newest_held(project: Project, view: TaskView, base: Base, recorded: Oid) -> Oid:
    """A person may have merged in commits of the base that it has dropped since. Only a reflog knows those."""
    ref = project.remote.tracking(base.ref) if project.remote and base.tip == base.remote else base.ref
    shared = last_shared(project.repo, ref, view.tip)
    if shared is None or shared == recorded or _is_the_tasks(view, shared):
        return recorded
    return shared if project.repo.is_ancestor(recorded, shared) else recorded


def _is_the_tasks(view: TaskView, commit: Oid) -> bool:
    return TaskView(view.repo, view.id, commit).blob_id(layout.TASK) is not None


def _preferring(repo: Repository, side: Oid, merged: Merged) -> Oid:
    return layout.with_files_of(repo.objects, merged.tree, side, merged.conflicts)
