"""`vibe run --with-changes`: takes the checkout's uncommitted work into a new task."""

from pathlib import Path

from vibegit.errors import AgentError, RepositoryError, VibeError
from vibegit.flow.ignored import is_local_secret
from vibegit.flow.paths import protected
from vibegit.flow.state import RunState, Task
from vibegit.git import checkout_trees
from vibegit.git.branches import uncommitted
from vibegit.git.merge import merge_trees
from vibegit.git.objects import Objects, Oid
from vibegit.git.worktree import MAX_NEW_FILE_BYTES
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.store.versions import UNCOMMITTED, Uncommitted
from vibegit.store.writer import TaskWriter
from vibegit.text import count, names
from vibegit.workspace import leftovers
from vibegit.workspace.protected_paths import Change, vet

_SETTINGS = ".vibe"
"""It is read from the checkout, and often never committed."""
_STAGE = "To have one taken, stage it: git add"


def has_edits(project: Project) -> bool:
    checkout = project.repo.checkout
    return bool(checkout and any(not path.startswith(f"{_SETTINGS}/") for path in uncommitted(checkout)))


def hint(base: str) -> str:
    return (
        f"Your uncommitted edits are not part of the task, which starts from {base}'s last commit. "
        "To include them: --with-changes"
    )


def take(project: Project, task: Task) -> Uncommitted | None:
    """The base's code with the uncommitted work in it. None if there is no such work."""
    repo, objects = project.repo, project.repo.objects
    if repo.checkout is None:
        raise RepositoryError("--with-changes needs a checkout.", "Run it in one.", code="no_checkout")
    head = repo.here("rev-parse", "--verify", "HEAD")
    new_files, nested = _untracked(project, repo.checkout)
    start = layout.code_of(objects, head)
    with checkout_trees.preview_all(repo, new_files) as (unstored, files):
        _vetted(
            project, unstored, start, files
        )  # so that a refused secret is in no object that agents can read
    now = checkout_trees.read_all(repo.checkout, new_files)
    change = _vetted(project, objects, start, now.files)
    _tell_left_out(project, [*change.left_out, *nested])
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


def _tell_left_out(project: Project, paths: list[str]) -> None:
    is_protected = protected(())
    if found := [path for path in paths if is_protected(path)]:
        project.tell(
            f"Left out of the task: {names(found)}. A task cannot change a protected path. "
            "If it needs that edit, commit it first."
        )
    if found := [path for path in paths if not is_protected(path)]:
        project.tell(
            f"Left out of the task: {names(found)}. A task cannot change a submodule or hold a repository."
        )


def changed_paths(project: Project, task: Task, work: Uncommitted) -> list[str]:
    objects = project.repo.objects
    return list(objects.compare(layout.code_of(objects, task.base_commit), work.code))


def without_leftovers(project: Project, task: Task, work: Uncommitted) -> Uncommitted | None:
    """Call it once the checks have run on the base. The user's own runs of them leave the same files."""
    import pathspec

    objects = project.repo.objects
    base = layout.code_of(objects, task.base_commit)
    written = pathspec.GitIgnoreSpec.from_lines(leftovers.recall(project.repo, base).patterns)
    untracked = (
        path
        for path in written.match_files(changed_paths(project, task, work))
        if not objects.entry(work.staged, path) and not objects.entry(base, path)
    )
    if paths := list(untracked):
        project.tell(f"Left out of the task, since the project's checks write them: {names(paths)}. {_STAGE}")
        work = work.but(code=objects.edit(work.code, dict.fromkeys(paths)))
    return None if work.code == base else work


def add(store: TaskWriter, task: Task, work: Uncommitted) -> None:
    """To the first checkpoint. The note reaches every later agent."""
    objects = store.view.repo.objects
    paths = objects.compare(layout.code_of(objects, task.base_commit), work.code)
    store.stage_code(work.code)
    store.write_record(UNCOMMITTED, work)
    store.state = _noted(store.state, names(paths, 50))


def _untracked(project: Project, checkout: Path) -> tuple[list[str], list[str]]:
    """The new files to take, and the repositories inside the checkout."""
    paths = [path for path in checkout_trees.untracked(checkout) if not path.startswith(f"{_SETTINGS}/")]
    if private := [path for path in paths if is_local_secret(path)]:
        project.tell(f"Left out of the task, since such files hold credentials: {names(private)}. {_STAGE}")
    files = [path for path in paths if not path.endswith("/") and not is_local_secret(path)]
    _refuse_large_files(checkout, files)
    return files, [path for path in paths if path.endswith("/")]


def _vetted(project: Project, objects: Objects, start: Oid, files: Oid) -> Change:
    """Only the built-in paths are protected. A submodule's new commit may be in the user's clone alone."""
    try:
        return vet(
            objects, start, layout.with_files_of(objects, files, start, [_SETTINGS]), (), project.secrets
        )
    except AgentError as error:
        raise VibeError(
            f"Your uncommitted work cannot be taken. {error.cause}",
            f"Have git ignore a file that is not meant for it. {error.remedy}",
            code="secret",
        ) from None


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
