"""What a task's agents have written in their worktrees, and not handed in yet.

Each worktree has a note of whose work it holds. The note outlives an interrupted agent, until the worktree is reused.
"""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from vibegit.errors import AgentError, RepositoryError
from vibegit.flow.events import EventKind
from vibegit.git.merge import merge_trees
from vibegit.git.objects import Oid
from vibegit.git.pool import AGENT_NOTE
from vibegit.git.private import GitFolder
from vibegit.git.setup_files import SetupFiles
from vibegit.git.worktree import Worktree
from vibegit.models import Frozen
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.store.view import TaskView
from vibegit.text import names
from vibegit.workspace import leftovers


class _Note(Frozen):
    task: str
    agent: str
    started: datetime
    code: str
    """The code tree that the agent found."""
    path: Path
    index: Path
    installed: SetupFiles


def begin(project: Project, worktree: Worktree, task: str, agent: str, code: Oid) -> None:
    with suppress(OSError, ValueError):  # a run must not fail for the sake of a look at it
        note = _Note(
            task=task,
            agent=agent,
            started=project.clock.now(),
            code=code,
            path=worktree.path,
            index=worktree.index,
            installed=worktree.installed,
        )
        worktree.path.with_name(AGENT_NOTE).write_text(note.model_dump_json(), encoding="utf-8")


@contextmanager
def until_handed_in(worktree: Worktree) -> Iterator[None]:
    """The work of a failed attempt is dropped too. Any other exception is an interruption."""
    try:
        yield
    except AgentError:
        end(worktree)
        raise
    end(worktree)


def end(worktree: Worktree) -> None:
    worktree.path.with_name(AGENT_NOTE).unlink(missing_ok=True)


def code_so_far(project: Project, view: TaskView) -> Oid:
    """The last checkpoint's code with each agent's edits. Where two collide, the file has conflict markers."""
    repo, code, agents = project.repo, view.code, []
    base = layout.code_of(repo.objects, view.task.base_commit)
    for file, note in _notes(project, view):
        try:
            written = layout.code_of(repo.objects, _read(project, view, note))
        except (RepositoryError, OSError) as error:
            if _Note.if_readable(file) == note:
                cause = project.secrets.redact(str(error))
                project.tell(f"The unfinished work of {note.agent} cannot be read just now. {cause}")
            continue
        if (
            written != note.code and _Note.if_readable(file) == note
        ):  # or else the worktree has changed hands meanwhile
            code = merge_trees(repo, note.code, code, written, trusted=base).tree
            agents.append(note.agent)
    if code != view.code:
        project.tell(
            f"This includes unfinished, unchecked work of {names(dict.fromkeys(agents))}. Without it: --committed"
        )
    return code


def _notes(project: Project, view: TaskView) -> list[tuple[Path, _Note]]:
    """A run that was resumed has begun the interrupted work afresh."""
    if view.state.status.finished:
        return []
    files = sorted(project.pool.root.glob(f"*/{AGENT_NOTE}"))
    notes = [(file, note) for file in files if (note := _Note.if_readable(file)) and note.task == view.id]
    if not notes:
        return []
    starts = (EventKind.RUN_STARTED, EventKind.RUN_RESUMED, EventKind.RUN_QUEUED)
    since = max((event.at for event in view.events() if event.kind in starts), default=view.task.created_at)
    return [(file, note) for file, note in notes if note.started >= since]


def _read(project: Project, view: TaskView, note: _Note) -> Oid:
    with TemporaryDirectory(prefix="vibe-index-") as folder:
        index = Path(folder, "index")
        shutil.copy2(note.index, index)
        source, unused = GitFolder(project.repo.common_dir), Path(folder, "git")
        base = view.task.base_commit
        worktree = Worktree(source, note.path, index, note.installed, unused, base, threading.Event())
        worktree.leftovers = leftovers.recall(
            project.repo, layout.code_of(project.repo.objects, base)
        ).patterns
        return worktree.peek()[0]
