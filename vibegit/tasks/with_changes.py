"""`vibe run --with-changes`: takes the checkout's uncommitted work into a new task."""

from pathlib import Path

from vibegit.errors import AgentError, RepositoryError, VibeError
from vibegit.flow.state import RunState, Task
from vibegit.git import checkout_trees
from vibegit.git.branches import uncommitted
from vibegit.git.merge import merge_trees
from vibegit.git.worktree import MAX_NEW_FILE_BYTES
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.store.versions import UNCOMMITTED, Uncommitted
from vibegit.store.writer import TaskWriter
from vibegit.text import count, names
from vibegit.workspace.protected_paths import vet

_SETTINGS = ".vibe"
"""It is read from the checkout, and often never committed."""


def hint(project: Project, base: str) -> None:
    checkout = project.repo.checkout
    if checkout and any(not path.startswith(f"{_SETTINGS}/") for path in uncommitted(checkout)):
        project.tell(
            f"Your uncommitted edits are not part of the task, which starts from {base}'s last commit. "
            "To include them: --with-changes"
        )


def take(project: Project, task: Task) -> Uncommitted | None:
    """The base's code with the uncommitted work in it. None if there is no such work."""
    repo, objects = project.repo, project.repo.objects
    if repo.checkout is None:
        raise RepositoryError("--with-changes needs a checkout.", "Run it in one.", code="no_checkout")
    head = repo.here("rev-parse", "--verify", "HEAD")
    untracked = [
        path for path in checkout_trees.untracked(repo.checkout) if not path.startswith(f"{_SETTINGS}/")
    ]
    nested = [path for path in untracked if path.endswith("/")]
    new_files = [path for path in untracked if not path.endswith("/")]
    _refuse_large_files(repo.checkout, new_files)
    now = checkout_trees.read(repo.checkout, new_files)
    start = layout.code_of(objects, head)
    try:
        # Nothing is protected from the user, but a submodule's new commit may be in their clone alone.
        change = vet(
            objects, start, layout.with_files_of(objects, now.files, start, [_SETTINGS]), (), project.secrets
        )
    except AgentError as error:
        raise VibeError(
            f"Your uncommitted work cannot be taken. {error.cause}",
            f"Have git ignore a file that is not meant for it. {error.remedy}",
            code="secret",
        ) from None
    if left_out := (*change.left_out, *nested):
        project.tell(
            f"Left out of the task: {names(left_out)}. A task cannot change a submodule or hold a repository."
        )
    base = layout.code_of(objects, task.base_commit)
    merged = merge_trees(repo, start, base, change.code, trusted=base)
    if merged.conflicts:
        raise RepositoryError(
            f"Your uncommitted work conflicts with {task.base} in {names(merged.conflicts, 20)}.",
            f"Bring your checkout up to date with {task.base}, or name another base: --base BRANCH",
            code="conflict",
        )
    if not (paths := objects.compare(base, merged.tree)):
        project.tell(
            f"There is no uncommitted work to take, so the task starts from {task.base}'s last commit."
        )
        return None
    project.tell(f"Taking your uncommitted work in {count(len(paths), 'file')}: {names(paths)}.")
    return Uncommitted(code=merged.tree, staged=now.staged)


def add(store: TaskWriter, task: Task, work: Uncommitted) -> None:
    """To the first checkpoint. The note reaches every later agent."""
    objects = store.view.repo.objects
    paths = objects.compare(layout.code_of(objects, task.base_commit), work.code)
    store.stage_code(work.code)
    store.write_record(UNCOMMITTED, work)
    store.state = _noted(store.state, names(paths, 50))


def _noted(state: RunState, paths: str) -> RunState:
    text = (
        f"I began this task by hand, and my half-done work is already in these files: {paths}. "
        "It is part of the change, and may be incomplete or wrong. Build on it, and check it like the rest. "
        "If you must undo any of it, say which part and why."
    )
    return state.with_persons_note("A person", text)


def _refuse_large_files(checkout: Path, paths: list[str]) -> None:
    if large := [path for path in paths if (checkout / path).lstat().st_size > MAX_NEW_FILE_BYTES]:
        raise VibeError(
            f"An untracked file is over the limit of 50 MB: {names(large)}.",
            "Have git ignore it or, if it is part of the work, stage it: git add",
            code="too_large",
        )
