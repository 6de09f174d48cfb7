"""Where worktrees are, and what git says in one."""

import os
import shutil
import threading

import pytest

from tests.support.scratch import Checkout
from vibegit.errors import ConfigError
from vibegit.git.pool import Pool, Use
from vibegit.git.repository import Repository
from vibegit.process import worktree_folder


@pytest.fixture
def shared(tmp_path, monkeypatch):
    """Stands for /var/tmp, for a user whose home is under a dot folder."""
    for name in ("var-tmp", ".homes"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(worktree_folder, "_SHARED", tmp_path / "var-tmp")
    monkeypatch.setenv("HOME", str(tmp_path / ".homes"))
    return tmp_path / "var-tmp"


def borrow(checkout, use=Use.WORK):
    return Pool(Repository(checkout.path)).borrow(use, checkout.git("rev-parse", "HEAD"), threading.Event())


def test_a_cache_folder_with_no_dot_holds_the_worktrees(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert worktree_folder.current() == tmp_path / "vibegit"


def test_the_folder_in_the_home_is_private_and_left_out_of_backups(home, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / ".cache"))
    folder = worktree_folder.current()
    assert folder == home / "vibegit-worktrees"
    assert folder.stat().st_mode & 0o777 == 0o700
    assert (folder / "CACHEDIR.TAG").read_text().startswith("Signature: 8a477f597d28d172789f06886806bc55")


def test_a_folder_or_link_that_others_could_have_made_is_not_used(shared, tmp_path):
    (shared / "vibegit-worktrees-0").mkdir()
    (shared / "vibegit-worktrees-0").chmod(0o777)
    (tmp_path / "elsewhere").mkdir(mode=0o700)
    (shared / "vibegit-worktrees-1").symlink_to(tmp_path / "elsewhere")
    before = set(shared.iterdir())

    folder = worktree_folder.current()

    assert {folder} == set(shared.iterdir()) - before
    assert worktree_folder.current() == folder


def test_the_private_folder_of_another_user_is_not_used(shared, monkeypatch):
    theirs = worktree_folder.current()
    monkeypatch.setattr(os, "geteuid", lambda: theirs.stat().st_uid + 1)
    assert worktree_folder.current() != theirs


def test_with_no_place_at_all_the_error_names_the_setting(shared):
    shared.rmdir()
    with pytest.raises(ConfigError, match="XDG_CACHE_HOME"):
        worktree_folder.current()


def test_paths_have_no_dot_folder_and_are_equally_long(scratch):
    checkout = scratch.repo(name=".dotfiles")
    with borrow(checkout) as work, borrow(checkout, Use.CHECK) as check:
        assert "/." not in f"{work.path}{check.path}"
        assert len(str(work.path)) == len(str(check.path))


def test_a_worktree_is_on_a_branch_that_the_users_repository_lacks(scratch):
    checkout = scratch.repo()
    head = checkout.git("rev-parse", "HEAD")
    with borrow(checkout) as worktree:
        worktree.reset(head)
        inside = Checkout(worktree.path, None)
        inside.commit({"new.txt": ""})
        worktree.reset(head)
        assert inside.git("branch", "--show-current") == "vibe-worktree"
        assert inside.git("rev-parse", "HEAD") == head
    assert checkout.git("for-each-ref", "--format=%(refname)") == "refs/heads/trunk"


def test_clean_frees_the_former_place_but_for_a_worktree_in_use_and_the_logins(scratch, home, monkeypatch):
    checkout = scratch.repo()
    logins = home / "cache/vibegit/logins"
    logins.mkdir(parents=True)
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))
    with borrow(checkout) as busy:
        with borrow(checkout) as idle:
            (busy.path / "unsaved.txt").touch()
        (home / "cache").rename(home / ".cache")
        (home / "cache").symlink_to(".cache")
        assert Pool(Repository(checkout.path)).empty() == 1
        assert (busy.path / "unsaved.txt").exists()
        assert not idle.path.exists()
    assert Pool(Repository(checkout.path)).empty() == 1
    assert list(logins.parent.iterdir()) == [logins]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_a_check_in_the_sandbox_sees_no_other_worktree(scratch):
    sees_its_own_only = 'test "$(ls -d ../../work-* ../../check-* 2>/dev/null | wc -l)" = 1'
    report = scratch.repo(validate=[sees_its_own_only], security={"sandbox": "auto"}).run(profile="trivial")
    assert report["status"] == "ready"
