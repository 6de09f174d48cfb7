"""Moves a task's refs, here and on the remote. It merges in manual commits and never forces."""

from contextlib import suppress
from functools import partial

from vibegit.errors import AccessDenied, DiskFull, PushRefused, RemoteError, RepositoryError
from vibegit.flow.state import RunState, Status
from vibegit.git.branches import advance
from vibegit.git.objects import Oid
from vibegit.git.repository import Repository
from vibegit.store import layout
from vibegit.store.catalog import Catalog, Tips
from vibegit.store.disk import Reserve
from vibegit.store.diverged import awaits_first_shipment, is_pushed, join, join_shipped, own_commits
from vibegit.store.squashing import squash_unpushed
from vibegit.store.task_lock import TaskLock
from vibegit.store.turns import Turns

_TRIES = 5
_ARCHIVED = (Status.READY, Status.DONE, Status.FAILED, Status.CANCELLED)


class Publisher:
    def __init__(self, repo: Repository, task_id: str, lock: TaskLock, tips: Tips) -> None:
        self.overruled: list[str] = []
        """Files in which a person's version replaced the run's."""
        self.head: Oid | None = None
        """Where the remote's branch is, or should be. None while it is to stay deleted."""
        self.refused: str | None = None
        """The ref that keeps checkpoints which the remote would not take."""
        self.reserve = Reserve(repo)
        self.turns = Turns(repo, task_id, lock)
        self._repo = repo
        self._id = task_id
        self._lock = lock
        self._tips = tips

    def publish(self, commit: Oid, state: RunState) -> Oid:
        """Returns the new last checkpoint. A failed push is recorded on the lock."""
        for _ in range(_TRIES):
            commit = self.reserve.cover(partial(self._move, commit, state))
            try:
                if pushed := self._push_or_squash(commit, state):
                    self._lock.unpushed = None
                    return pushed
                theirs = self._refetch()
            except RemoteError as error:
                self._lock.unpushed = self._with_advice(error, state)
                return commit
            commit = commit if state.tracked.shipped else self._join(commit, theirs)
        self._lock.unpushed = RemoteError(f"The remote keeps refusing {layout.branch(self._id)}.")
        return self._move(commit, state)

    def _move(self, commit: Oid, state: RunState) -> Oid:
        if shipped := state.tracked.shipped:
            return self._move_shipped(commit, shipped)
        # A pull request's branch can be deleted with one click, so its task is archived from the start.
        commit = self._move_here(commit, archive=state.tracking is not None or state.status in _ARCHIVED)
        deleted = state.tracking and self._tips.remote_archive and not self._tips.remote_branch
        self.head = None if deleted and state.status is not Status.RUNNING else commit
        return commit

    def _move_shipped(self, commit: Oid, shipped: Oid) -> Oid:
        """The state goes on the archive ref. The branch gets only code that the remote has never had."""
        repo, tips = self._repo, self._tips
        head = tips.remote_branch
        for mine in filter(None, (shipped, own_commits(repo, self._id, tips))):
            if not is_pushed(repo, self._id, mine, tips):
                head = self._join(mine, head)
        if head:
            joined = join_shipped(repo, self._id, commit, head, shipped, tips)
            self.overruled += joined.overruled
            commit = joined.tip
        self.head = head
        self._archive(commit)
        with suppress(RepositoryError):  # a checkout of it that cannot follow loses nothing
            if head and head != tips.branch and advance(repo, layout.BRANCHES + self._id, tips.branch, head):
                self._tips = self._tips._replace(branch=head)
        return self._tips.archive or commit

    def _move_here(self, commit: Oid, *, archive: bool) -> Oid:
        branch, unsaved = layout.BRANCHES + self._id, layout.UNSAVED + self._id
        try:
            while commit != self._tips.branch and not advance(self._repo, branch, self._tips.branch, commit):
                self._tips = self._tips._replace(branch=self._repo.ref(branch))
                commit = self._join(commit, self._tips.branch)
        except DiskFull:
            raise
        except RepositoryError as error:
            self._repo.swap(unsaved, self._repo.ref(unsaved), commit)
            remedy = f"Then: vibe resume {self._id}"
            raise RepositoryError(f"{error} The checkpoint is kept.", remedy) from None
        if self._tips.unsaved:
            self._repo.swap(unsaved, self._tips.unsaved, None)
        self._tips = self._tips._replace(branch=commit, unsaved=None)
        if archive or self._tips.archive or self._tips.remote_archive:
            self._archive(commit)
        return commit

    def _archive(self, commit: Oid) -> None:
        """After a person rewrote the branch, the archive needs a merge to go on moving forward."""
        tree = self._repo.objects.tree_of(commit)
        for old in dict.fromkeys(filter(None, (self._tips.archive, self._tips.remote_archive))):
            if self._repo.objects.tree_of(old) == tree and self._repo.is_ancestor(commit, old):
                commit = old
            elif not self._repo.is_ancestor(old, commit):
                commit = self._repo.commit_on_branch(tree, [commit, old], "sync: keep the earlier history")
        self._repo.swap(layout.ARCHIVES + self._id, self._tips.archive, commit)
        self._tips = self._tips._replace(archive=commit)

    def _push_or_squash(self, commit: Oid, state: RunState) -> Oid | None:
        """The checkpoint as it was pushed, or None if a ref had moved on the remote."""
        try:
            return commit if self._push(state, self.head, self._tips.archive) else None
        except PushRefused:
            # What it refuses may be gone by now, and only in earlier checkpoints.
            squashed = squash_unpushed(self._repo, self._id, commit, state, self._tips)
            if squashed is None:
                raise
        head = squashed if self.head and not state.tracked.shipped else self.head
        if not self._push(state, head, squashed if self._tips.archive else None):
            return None
        self._replace_here(commit, squashed, state)
        self.head = head
        return squashed

    def _replace_here(self, commit: Oid, squashed: Oid, state: RunState) -> None:
        """Both have the same tree, so a checkout of the branch stays as it is."""
        repo, tips = self._repo, self._tips
        self.refused = f"{layout.REFUSED}{self._id}/{commit[:12]}"
        repo.swap(self.refused, None, tips.archive or commit)
        if tips.archive and repo.swap(layout.ARCHIVES + self._id, tips.archive, squashed):
            self._tips = self._tips._replace(archive=squashed)
        if not state.tracked.shipped and repo.swap(layout.BRANCHES + self._id, commit, squashed):
            self._tips = self._tips._replace(branch=squashed)

    def _with_advice(self, error: RemoteError, state: RunState) -> RemoteError:
        then = f"Then: vibe {'push' if state.status.finished else 'resume'} {self._id}."
        if isinstance(error, AccessDenied):
            return AccessDenied(error.cause, f"{error.remedy} {then}")
        if not isinstance(error, PushRefused):
            return error
        archive = layout.ARCHIVES + self._id
        if state.tracked.shipped:
            how = f"git switch --detach {archive}, commit, git update-ref {archive} HEAD"
        else:
            how = f"git switch {layout.branch(self._id)}, and commit"
        advice = f"Waiting will not help. Have the rule lifted, or take out what it refuses ({how})."
        return PushRefused(error.cause, f"{advice} {then}")

    def _push(self, state: RunState, head: Oid | None, archive: Oid | None) -> bool:
        tips = self._tips
        wanted = [
            (layout.BRANCHES, head, tips.remote_branch),
            (layout.ARCHIVES, archive, tips.remote_archive),
        ]
        # A remote with no atomic push takes them in this order. The state must reach the archive before it
        # leaves the branch. At any other time the branch goes first, as `is_pushed` expects.
        if state.tracked.shipped and awaits_first_shipment(self._repo, self._id, tips):
            wanted.reverse()
        refs = {place + self._id: here for place, here, there in wanted if here and here != there}
        if not self._lock.remote or not refs:
            return True
        if pushed := self._lock.send(refs):
            self._tips = tips._replace(remote_branch=head, remote_archive=archive)
        return pushed

    def _refetch(self) -> Oid | None:
        catalog = Catalog(self._repo, self._lock.remote)
        catalog.fetch(self._id)
        seen = catalog.tips_of(self._id)
        self._tips = self._tips._replace(remote_branch=seen.remote_branch, remote_archive=seen.remote_archive)
        return seen.remote_branch

    def _join(self, commit: Oid, theirs: Oid | None) -> Oid:
        if theirs is None:
            return commit
        joined = join(self._repo, self._id, commit, theirs, holding=True)
        self.overruled += joined.overruled
        return joined.tip
