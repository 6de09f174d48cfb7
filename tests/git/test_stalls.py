"""A program of the user's that never ends does not keep a cancelled run waiting."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.git.test_private import with_submodule
from tests.support.scratch import Checkout, until
from vibegit.errors import Cancelled
from vibegit.git import command
from vibegit.git.pool import Pool, Use
from vibegit.git.repository import Repository


def stall(scratch):
    return f"touch {scratch.folder}/stalled; sleep 600 #"


def assert_cancel_ends_reset(scratch, repo):
    cancel_token, head = threading.Event(), repo.git("rev-parse", "HEAD")
    with (
        Pool(Repository(repo.path)).borrow(Use.WORK, head, cancel_token) as worktree,
        ThreadPoolExecutor() as pool,
    ):
        reset = pool.submit(worktree.reset, head)
        until((scratch.folder / "stalled").exists)
        cancel_token.set()
        assert isinstance(reset.exception(60), Cancelled)


def test_a_cancel_ends_a_stalled_fetch_of_a_submodule(scratch):
    with_submodule(scratch).git("clone", "--quiet", ".", scratch.folder / "clone")
    repo = Checkout(scratch.folder / "clone", None)
    repo.git("config", "submodule.lib.url", "ssh://host.invalid/library")
    repo.git("config", "--global", "core.sshCommand", stall(scratch))

    assert_cancel_ends_reset(scratch, repo)


def test_a_cancel_ends_a_stalled_filter(scratch, monkeypatch):
    monkeypatch.setattr(command, "_CANCEL_GRACE_SECS", 0)
    repo = scratch.repo({".gitattributes": "a.txt filter=slow\n", "a.txt": "a\n"})
    repo.git("config", "filter.slow.smudge", stall(scratch))

    assert_cancel_ends_reset(scratch, repo)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_stalled_merge_driver(scratch, agent, number):
    agent.script(hello={"write": {"a.txt": "theirs\n"}})
    repo = scratch.repo({"a.txt": "old\n", ".gitattributes": "a.txt merge=slow\n"})
    repo.run()
    base = repo.commit({"a.txt": "ours\n"})
    repo.git("config", "merge.slow.driver", stall(scratch))

    merging = repo.start("merge", "t")
    until((scratch.folder / "stalled").exists)
    merging.signal(number)

    assert merging.wait().code > 0
    assert repo.git("rev-parse", "trunk") == base
