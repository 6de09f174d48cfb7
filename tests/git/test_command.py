"""How git can fail, and what is said then. Git is a fake here, with a process id that belongs to nobody."""

import os
import signal
import threading

import pytest

from vibegit.errors import DiskFull, LostObject, RemoteError, RepositoryError
from vibegit.git import command, remote
from vibegit.git.command import Git
from vibegit.git.remote import Remote
from vibegit.git.repository import Repository


@pytest.fixture(autouse=True)
def signals(monkeypatch):
    """Takes the place of killpg, since a fake's id could be that of a real group."""
    sent = []
    monkeypatch.setattr(os, "killpg", lambda _group, number: sent.append(number))
    return sent


@pytest.fixture
def git(tmp_path):
    return Git(tmp_path)


@pytest.fixture
def hanging(fp):
    over = threading.Event()
    fp.register(["git", fp.any()], callback=lambda _: over.wait(), returncode=0)
    yield
    over.set()


def test_a_missing_git_is_named(git, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(RepositoryError, match="git is not on PATH"):
        git("status")


def test_a_git_that_cannot_be_run_is_named(git, monkeypatch, tmp_path):
    (tmp_path / "git").write_text("not a program")
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(RepositoryError, match=r"Starting git failed.*Permission denied"):
        git("status")


def test_a_killed_git_fails_whatever_it_printed(fp, git):
    fp.register(["git", fp.any()], stdout=b"half an ans", returncode=-signal.SIGKILL)

    with pytest.raises(RepositoryError, match="git status failed: git was killed by signal 9"):
        git("status")


def test_a_silent_failure_gives_its_exit_code(fp, git):
    fp.register(["git", fp.any()], returncode=3)

    with pytest.raises(RepositoryError, match="exit code 3"):
        git("status")


def test_a_hanging_git_is_asked_to_end_before_it_is_killed(hanging, git, signals, monkeypatch):
    monkeypatch.setattr(command, "_TIMEOUT_SECS", 0)

    with pytest.raises(RepositoryError, match="no answer within"):
        git("status")

    assert signals == [signal.SIGTERM, signal.SIGKILL]


def test_a_hanging_git_can_be_given_up(hanging, tmp_path):
    assert Git(tmp_path, give_up=lambda: True).attempt("fetch").abandoned


def test_a_git_that_has_finished_gets_no_signal(fp, git, signals):
    fp.register(["git", fp.any()], stdout=b"fine\n")

    assert git("status") == "fine"
    assert signals == []


def test_garbage_in_a_complaint_stays_text(fp, git):
    fp.register(["git", fp.any()], stderr=b"\xff\xfe oops", returncode=128)

    with pytest.raises(RepositoryError, match="\ufffd oops"):
        git("status")


@pytest.mark.parametrize(
    ("said", "error"),
    [
        ("fatal: unable to write loose object file: No space left on device", DiskFull),
        ("error: unable to create temporary file: Disk quota exceeded", DiskFull),
        ("fatal: sha1 file '.git/index.lock' write error. Out of diskspace", DiskFull),
        ("fatal: bad object refs/heads/vibe/t", LostObject),
        (f"fatal: loose object {'a' * 40} (stored in .git/objects/aa) is corrupt", LostObject),
    ],
)
def test_a_full_disk_and_a_lost_object_are_told_from_other_failures(fp, git, said, error):
    fp.register(["git", fp.any()], stderr=said.encode(), returncode=128)

    with pytest.raises(error):
        git("add")


@pytest.fixture
def origin(scratch, monkeypatch):
    monkeypatch.setattr(remote, "_PUSH_PAUSES", (0, 0, 0))
    return Remote.of(Repository(scratch.shared().path))


@pytest.mark.parametrize(
    ("said", "code", "tries"),
    [
        (b"\x00\xff garbage", 128, 4),
        (b"", -signal.SIGKILL, 4),
        (b"fatal: unable to access: The requested URL returned error: 502", 128, 4),
        (b"fatal: Authentication failed for 'https://example.com/'", 128, 1),
        (b"error: RPC failed; HTTP 413 curl 22", 1, 1),
    ],
)
def test_a_failed_push_is_tried_again_only_if_that_could_help(origin, fp, said, code, tries):
    fp.register(["git", fp.any()], stderr=said, returncode=code, occurrences=10)

    with pytest.raises(RemoteError, match="Could not push to origin"):
        origin.push({"refs/heads/trunk": "a" * 40})

    assert len(fp.calls) == tries
