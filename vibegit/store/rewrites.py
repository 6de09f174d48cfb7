"""Tells what people did from what runs did, where two copies of a task's branch both hold checkpoints."""

from pydantic import ValidationError

from vibegit.flow.state import RunState
from vibegit.git.merge import Merged, common_tree, merge_trees
from vibegit.git.objects import Oid
from vibegit.git.repository import Repository
from vibegit.store import layout
from vibegit.store.view import TaskView


def original_checkpoint(repo: Repository, task_id: str, one: Oid, other: Oid) -> Oid | None:
    """If a rebase, an amend or a squash made one side of the other: the last checkpoint that both stem from.

    What the person changed is their copy's difference from it.
    """
    copies = {view.blob_id(layout.RUN): view for view in _checkpoints(repo, task_id, other, one)}
    for view in _checkpoints(repo, task_id, one, other):
        if copy := copies.get(view.blob_id(layout.RUN)):
            return next((twin.tip for twin in (copy, view) if _is_as_saved(twin)), None)
    return None


def with_peoples_work(repo: Repository, task_id: str, lost: Oid, kept: Oid) -> Merged:
    """The tree of `kept`, with the commits by hand and the newer base that only `lost` has.

    Without them, a history that holds that base and a tree that does not would undo it on merging.
    """
    objects, changes = repo.objects, []
    if (state := _state(TaskView(repo, task_id, lost))) and not repo.is_ancestor(state.fork, kept):
        changes.append((common_tree(repo, state.fork, kept), state.fork))
    beyond = (kept, state.fork) if state else (kept,)
    for line in repo.git(
        "rev-list", "--reverse", "--first-parent", "--parents", lost, "--not", *beyond
    ).splitlines():
        commit, *parents = line.split()
        if (
            len({TaskView(repo, task_id, one).blob_id(layout.RUN) for one in (commit, *parents[:1])}) == 1
            and parents
        ):
            changes.append((objects.tree_of(parents[0]), commit))
    tree, overruled = objects.tree_of(kept), list[str]()
    for before, after in changes:
        merged = merge_trees(repo, before, tree, objects.tree_of(after))
        tree = objects.edit(merged.tree, {path: objects.entry(after, path) for path in merged.conflicts})
        overruled += merged.conflicts
    ledger = (f"{layout.folder(task_id)}/{name}" for name in layout.LEDGER)
    return Merged(objects.edit(tree, {path: objects.entry(kept, path) for path in ledger}), tuple(overruled))


def _checkpoints(repo: Repository, task_id: str, tip: Oid, without: Oid) -> list[TaskView]:
    """Newest first."""
    commits = repo.git(
        "rev-list", "--topo-order", tip, f"^{without}", "--", f"{layout.folder(task_id)}/{layout.RUN}"
    )
    views = (TaskView(repo, task_id, commit) for commit in commits.split())
    return [view for view in views if view.blob_id(layout.RUN)]


def _is_as_saved(view: TaskView) -> bool:
    state = _state(view)
    return (
        state is not None
        and state.code == view.code
        and all(view.blob_id(f"{name}.md") == blob for name, blob in state.documents.items())
    )


def _state(view: TaskView) -> RunState | None:
    """A damaged task must still be gathered, so that it can be restored."""
    try:
        return RunState.model_validate_json(view.read(layout.RUN))
    except ValidationError:
        return None
