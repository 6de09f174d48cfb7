"""What a fetch or a push makes of a remote's troubles."""

import fcntl
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.remotes import hook, serve_through, without_atomic_push
from tests.support.scratch import until
from vibegit.clock import Clock
from vibegit.errors import AccessDenied, PushRefused, RemoteError
from vibegit.git import command, remote
from vibegit.git.remote import Remote
from vibegit.git.repository import Repository
from vibegit.store.cancel import CancelToken
from vibegit.store.task_lock import TaskLock

TRUNK = "refs/heads/trunk"
MIRROR = "refs/remotes/origin/vibe/t"


@pytest.fixture
def clone(scratch, monkeypatch):
    monkeypatch.setattr(remote, "_PUSH_PAUSES", (0, 0, 0))
    monkeypatch.setattr(remote, "_FETCH_PAUSES", (0, 0))
    monkeypatch.setattr(remote, "_BUSY_PAUSES", (0, 0))
    monkeypatch.setattr(command, "_CANCEL_GRACE_SECS", 0.2)
    return scratch.shared()


@pytest.fixture
def origin(clone):
    return Remote.of(Repository(clone.path))


def push_from_another_clone(scratch):
    rival = scratch.clone("rival")
    commit = rival.commit({"theirs.txt": "theirs\n"})
    rival.git("push", "--quiet", "origin", "HEAD:refs/heads/theirs")
    return commit


def test_a_push_outlasts_a_dropped_connection(scratch, clone, origin):
    serve_through(clone, "receive-pack", f"mkdir {scratch.folder}/dropped 2>/dev/null || serve")
    commit = clone.commit({"a.txt": "a\n"})

    assert origin.push({TRUNK: commit})
    assert scratch.origin.git("rev-parse", TRUNK) == commit


def test_a_push_whose_answer_was_lost_counts_as_done(scratch, clone, origin):
    hook(scratch.origin, "reference-transaction", '[ "$1" != committed ] || kill -9 $PPID')

    assert origin.push({TRUNK: clone.commit({"a.txt": "a\n"})})


def test_a_fetch_outlasts_a_dropped_connection(scratch, clone, origin):
    commit = push_from_another_clone(scratch)
    serve_through(clone, "upload-pack", f"mkdir {scratch.folder}/dropped 2>/dev/null || serve")

    assert origin.fetch_branch("theirs") == commit


@pytest.mark.parametrize("atomic", [True, False])
def test_a_push_is_false_and_moves_no_later_ref_when_another_came_first(scratch, clone, origin, atomic):
    if not atomic:
        without_atomic_push(scratch.origin)
    scratch.origin.git("update-ref", TRUNK, push_from_another_clone(scratch))
    commit = clone.commit({"a.txt": "a\n"})

    assert not origin.push({TRUNK: commit, "refs/heads/later": commit})
    assert not scratch.origin.git("for-each-ref", "refs/heads/later")


def test_a_lost_race_is_known_whatever_the_server_calls_it(scratch, clone, origin):
    move = f"env -u GIT_QUARANTINE_PATH git update-ref {TRUNK} {push_from_another_clone(scratch)}"
    hook(scratch.origin, "pre-receive", f"{move}; echo try later >&2; exit 1")

    assert not origin.push({TRUNK: clone.commit({"a.txt": "a\n"})})


@pytest.mark.parametrize("others", [(), ("refs/heads/other",)])
def test_a_stale_lock_on_the_remote_is_named(scratch, clone, origin, others):
    (scratch.origin.path / f"{TRUNK}.lock").touch()

    with pytest.raises(RemoteError, match=r"trunk\.lock.*stale"):
        origin.push(dict.fromkeys((*others, TRUNK), clone.commit({"a.txt": "a\n"})))


def test_a_refusal_is_quoted_and_not_tried_again(scratch, clone, origin):
    hook(scratch.origin, "pre-receive", "echo >> tries; echo trunk is protected >&2; exit 1")

    with pytest.raises(PushRefused, match="trunk is protected"):
        origin.push({TRUNK: clone.commit({"a.txt": "a\n"})})

    assert (scratch.origin.path / "tries").read_text() == "\n"


def test_after_a_cancel_a_stalled_remote_is_asked_only_once(scratch, clone, origin):
    serve_through(clone, "receive-pack", f"echo >> {scratch.folder}/tries; sleep 600")
    commit, cancel_token = clone.commit({"a.txt": "a\n"}), threading.Event()

    with origin.cancelled_by(cancel_token), ThreadPoolExecutor() as pool:
        first = pool.submit(origin.push, {TRUNK: commit})
        until((scratch.folder / "tries").exists)
        cancel_token.set()
        assert "stopped while waiting" in str(first.exception())
        with pytest.raises(RemoteError, match="stopped while waiting"):
            origin.push({TRUNK: commit})

    assert (scratch.folder / "tries").read_text() == "\n"


def test_a_cancel_ends_the_wait_for_another_fetch(clone, origin):
    cancel_token = threading.Event()
    cancel_token.set()
    with (Repository(clone.path).local_folder("locks") / ".fetch").open("w") as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        with origin.cancelled_by(cancel_token), pytest.raises(RemoteError, match="another fetch"):
            origin.fetch("refs/heads/")


def test_a_fetch_that_this_clones_pushes_keep_overtaking_is_no_outage(scratch, clone, origin):
    """The mirror moves each time between git's reading of it and its writing."""
    new_commit = "$(git commit-tree -m $$ HEAD^{tree})"
    overtake = scratch.folder / "overtake"
    overtake.write_text(
        f'(cd {clone.path}; unset GIT_DIR; git update-ref {MIRROR} {new_commit})\nexec "$@"\n'
    )
    clone.git("config", "--global", "uploadpack.packObjectsHook", f"sh {overtake}")
    clone.git("update-ref", MIRROR, "HEAD")
    serve_through(clone, "upload-pack", f'cd "$origin"; git update-ref refs/heads/vibe/t {new_commit}; serve')
    scratch.origin.git("branch", "vibe/calm")

    origin.fetch("refs/heads/vibe/")

    assert clone.git("rev-parse", MIRROR) != scratch.origin.git("rev-parse", "vibe/t")
    assert clone.git("rev-parse", "origin/vibe/calm") == scratch.origin.git("rev-parse", "vibe/calm")


def test_taking_a_lease_leaves_the_locks_of_a_live_fetch_alone(clone, origin):
    repo = Repository(clone.path)
    lock = clone.path / ".git/refs/vibe/remote/lease/t.lock"
    lock.parent.mkdir(parents=True)
    lock.touch()
    cancel_token = CancelToken()
    cancel_token.set()  # so that it gives up waiting for its turn

    with (
        (repo.local_folder("locks") / ".fetch").open("w") as live_fetch,
        TaskLock(repo, "t", Clock(), cancel_token) as task_lock,
    ):
        fcntl.flock(live_fetch, fcntl.LOCK_EX)
        with pytest.raises(RemoteError, match="another fetch"):
            task_lock.take_lease(origin, 60, take_over=False)

    assert lock.exists()


@pytest.mark.parametrize(
    "complaint",
    [
        "git@host.invalid: Permission denied (publickey).",
        "ERROR: Permission to a/b.git denied to someone.",
        "Host key verification failed.",
        "The requested URL returned error: 403",
    ],
)
def test_a_denied_push_is_told_from_an_outage(clone, origin, complaint):
    serve_through(clone, "receive-pack", f"echo '{complaint}' >&2; exit 1")

    with pytest.raises(AccessDenied):
        origin.push({TRUNK: clone.commit({"a.txt": "a\n"})})


def test_a_run_that_loses_its_access_pauses_with_a_remedy_and_no_resume_time(scratch, agent, clone):
    denied = scratch.folder / "denied"
    serve_through(clone, "receive-pack", f"[ -e {denied} ] && echo Permission denied >&2 && exit 1; serve")
    agent.script(planner={"sh": f"touch {denied}"})

    report = clone.run("--push", code=3)

    assert "vibe resume t" in report["reason"]
    assert report["resume_at"] is None
    assert clone.git("for-each-ref", "refs/vibe/refused") == ""
