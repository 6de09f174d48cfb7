"""After a commit: queues a task for each `Vibe:` trailer that is new."""

import hashlib
from collections.abc import Iterator

from vibegit.errors import VibeError
from vibegit.git import diffs
from vibegit.git.objects import EMPTY_TREE, Oid
from vibegit.git.repository import Repository
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.tasks.report import Report
from vibegit.tasks.start import NewTask, start
from vibegit.text import fold, one_line

_LOG = ("log", "--no-show-signature", "--encoding=UTF-8")


def queue_trailers(project: Project) -> Iterator[Report]:
    """The hook's script has already ruled out a rebase, a cherry-pick and `git am`."""
    repo = project.repo
    head = repo.here("rev-parse", "HEAD")
    for text in _asked_for(project, head):
        task_id = _id_for(repo, head, project.secrets.redact(text))
        if not any(project.catalog.tips_of(task_id)):
            yield start(project, NewTask(text=text, id=task_id, base=_branch(repo), resume=False))


def _asked_for(project: Project, head: Oid) -> list[str]:
    repo = project.repo
    now, amended = _trailers(repo, head), _amended(repo)
    before = _trailers(repo, amended) if amended else {}
    new = [text for key, text in now.items() if key not in before]
    reworded = len(before.keys() - now.keys())
    for text in new[:reworded]:
        project.tell(f"A reworded trailer starts no second task. For one, use vibe run: {one_line(text)}")
    if new[reworded:] and (original := _original(repo, head, new[-1])):
        project.tell(f"This commit repeats {original[:12]}, so its Vibe trailer starts no task.")
        return []
    return new[reworded:]


def _trailers(repo: Repository, commit: Oid) -> dict[str, str]:
    lines = repo.here(*_LOG, "-1", "--format=%(trailers:key=Vibe,valueonly,unfold)", commit, "--")
    texts = lines.encode(errors="replace").decode().split("\n")
    return {fold(text): text.strip() for text in texts if text.strip()}


def _amended(repo: Repository) -> Oid | None:
    moves = repo.here(*_LOG, "-2", "--walk-reflogs", "--format=%H %gs").split("\n")
    return moves[1][:40] if len(moves) == 2 and moves[0][41:].startswith("commit (amend):") else None


def _original(repo: Repository, head: Oid, text: str) -> Oid | None:
    """`cherry-pick --no-commit` and `commit -C` leave no mark, but the commit that they copied is there."""
    search = ("--all", "--reflog", "--fixed-strings", f"--grep={text.split()[0]}", "--grep=Vibe", "-i")
    found = repo.here.names(*_LOG, "-z", *search, "--all-match", "--format=%H%x00%at %ae%x00%B")
    commits = {oid: rest for oid, *rest in zip(found[::3], found[1::3], found[2::3], strict=True)}
    authored, message = commits.pop(head, ("", ""))
    for oid, (when, other_message) in commits.items():
        if other_message == message and (when == authored or _same_change(repo, oid, head)):
            return oid
    return None


def _same_change(repo: Repository, first: Oid, second: Oid) -> bool:
    ids = {diffs.patch_id(repo, _parent(repo, commit), commit) for commit in (first, second)}
    return len(ids) == 1 and bool(repo.objects.compare(_parent(repo, first), first))


def _parent(repo: Repository, commit: Oid) -> Oid:
    return next(iter(repo.objects.parents(commit)), EMPTY_TREE)


def _id_for(repo: Repository, head: Oid, text: str) -> str:
    """The same for a commit that is undone and made again, so that it starts no second task."""
    suffix = hashlib.sha256(f"{_parent(repo, head)} {fold(text)}".encode()).hexdigest()[:6]
    return f"{layout.id_from(text).rpartition('-')[0]}-{suffix}"


def _branch(repo: Repository) -> str:
    branch = repo.current_branch()
    if branch is None or branch.startswith("vibe/"):
        raise VibeError(
            "The Vibe trailer started no task: this commit is not on a branch that can be a base.",
            'Start it by hand: vibe run "TEXT" --base BRANCH',
        )
    return branch
