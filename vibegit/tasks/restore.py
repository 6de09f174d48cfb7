"""`vibe restore`: takes a task whose state is damaged back to its last good checkpoint, by a new commit."""

from vibegit.errors import DamagedTask, RepositoryError, VibeError
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.store.diverged import join_tips
from vibegit.store.local_lock import LocalLock
from vibegit.store.refs import Publisher
from vibegit.store.salvage import Salvage
from vibegit.store.view import TaskView
from vibegit.tasks.lock import task_lock
from vibegit.tasks.query import locate
from vibegit.tasks.report import Report, report


def restore(project: Project, task: str) -> Report:
    repo, view = project.repo, locate(project, task)
    if _recover_objects(project, view.id):
        view = project.catalog.find(view.id)
        if view.is_readable:
            return report(project, view)
    # Only the records are wrong, so the code and the documents stay as they are.
    push = _last_good(view).state.push
    with project.cancellable() as cancel_token, task_lock(project, view.id, cancel_token, push=push) as lock:
        tips = project.catalog.tips_of(view.id)
        tip = join_tips(repo, view.id, tips).tip
        good = _last_good(TaskView(repo, view.id, tip))
        folder = layout.folder(view.id)
        if repo.objects.entry(tip, folder):
            records = {f"{folder}/{name}": repo.objects.entry(good.folder, name) for name in layout.RECORDS}
        else:
            records = {folder: repo.objects.entry(good.tip, folder)}
        if (tree := repo.objects.edit(tip, records)) == repo.objects.tree_of(tip):
            raise VibeError(f"Task {view.id} is not damaged.", f"See its status: vibe status {view.id}")
        commit = repo.commit_on_branch(tree, [tip], f"restore: the state of {good.tip[:12]}")
        tip = Publisher(repo, view.id, lock, tips).publish(commit, good.state)
        if lock.unpushed:
            raise lock.unpushed
    return report(project, TaskView(repo, view.id, tip))


def _recover_objects(project: Project, task_id: str) -> bool:
    """Fetches lost objects again, and cuts off what cannot be had. False if none were lost."""
    repo, remote = project.repo, project.remote
    with LocalLock(repo, task_id).take():
        tips = project.catalog.tips_of(task_id)
        salvage = Salvage(repo, task_id, tips)
        if not salvage.is_needed:
            return False
        if remote and tips.on_remote:
            remote.fetch_again(layout.BRANCHES + task_id, layout.ARCHIVES + task_id)
            tips = project.catalog.tips_of(task_id)
            salvage = Salvage(repo, task_id, tips)
        own = {layout.BRANCHES: tips.branch, layout.ARCHIVES: tips.archive, layout.UNSAVED: tips.unsaved}
        broken = {place + task_id: tip for place, tip in own.items() if tip and not salvage.is_intact(tip)}
        if any(ref.checkout for name, ref in repo.refs(*broken).items() if name in broken):
            raise RepositoryError(
                f"{layout.branch(task_id)} is checked out, and must be rebuilt.",
                f"Switch to another branch there. Then: vibe restore {task_id}",
            )
        if broken:
            commit = salvage.rebuilt()
            for name, tip in broken.items():
                repo.swap(name, tip, commit)
            project.tell(
                f"Some objects are lost for good. Task {task_id} goes on from its last whole checkpoint."
            )
    return True


def _last_good(view: TaskView) -> TaskView:
    if (good := view.last_good()) is None:
        raise DamagedTask(f"Task {view.id} has no checkpoint that this vibegit can read.", "Upgrade vibegit.")
    return good
