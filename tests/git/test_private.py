"""Commands get a repository of their own, and nothing that they do to it reaches the user's or vibe's git."""

import shutil
import threading
from contextlib import contextmanager

import pytest

from tests.support.scratch import Checkout
from vibegit.git.pool import Pool, Use
from vibegit.git.repository import Repository

SECRET = "made-up-credential"


@contextmanager
def borrowed(repo):
    """A worktree at the checkout's HEAD, and a way to run git in it as an agent would."""
    head = repo.git("rev-parse", "HEAD")
    with Pool(Repository(repo.path)).borrow(Use.WORK, head, threading.Event()) as worktree:
        worktree.reset(head)
        yield worktree, Checkout(worktree.path, None)


def git_folder(repo):
    files = (path for path in (repo.path / ".git").rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files}


def with_submodule(scratch, url="../library"):
    scratch.repo({"data.txt": "library\n"}, name="library")
    repo = scratch.repo()
    repo.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", url, "lib")
    repo.git("commit", "--quiet", "--message", "Add the library")
    return repo


def test_history_tags_and_branches_can_be_read(scratch):
    repo = scratch.repo()
    repo.git("tag", "--annotate", "--message", "One", "v1")
    repo.commit({"new.txt": "new\n"})

    with borrowed(repo) as (_, inside):
        assert inside.git("describe") == repo.git("describe")
        assert inside.git("diff", "--name-only", "trunk~", "HEAD") == "new.txt"
        assert inside.git("status", "--porcelain") == ""


def test_the_history_of_a_shallow_clone_can_be_read(scratch):
    scratch.shared()

    with borrowed(scratch.clone("shallow", "--depth=1")) as (_, inside):
        assert inside.git("log", "--format=%s") == "Configure vibegit"


def test_stashes_refs_and_settings_stay_apart(scratch):
    repo = scratch.repo()
    repo.write({"README.md": "A draft.\n"})
    repo.git("stash")
    before = git_folder(repo)

    with borrowed(repo) as (_, inside):
        assert inside.git("stash", "list") == ""
        inside.commit({"mine.txt": ""})
        inside.git("branch", "--force", "trunk")
        inside.git("tag", "mine")
        inside.git("config", "core.hooksPath", "mine")
        inside.git("stash", "clear")
        inside.git("gc", "--quiet", "--prune=now")

    assert git_folder(repo) == before


def test_an_agents_commit_fires_none_of_the_users_hooks(scratch, home):
    repo = scratch.repo()
    (home / "hooks").mkdir()
    (home / "hooks/post-commit").write_text(f"#!/bin/sh\ntouch {home}/fired\n")
    (home / "hooks/post-commit").chmod(0o755)
    repo.git("config", "--global", "core.hooksPath", home / "hooks")

    with borrowed(repo) as (_, inside):
        inside.commit({"mine.txt": ""})

    assert not (home / "fired").exists()


def test_the_remote_cannot_be_pushed_to(scratch):
    with borrowed(scratch.shared()) as (_, inside), pytest.raises(AssertionError, match="Could not read"):
        inside.git("push", "origin", "HEAD:refs/heads/mine")


def test_the_config_has_the_users_identity_and_filters_and_no_credential(scratch):
    repo = scratch.repo()
    repo.git("remote", "add", "origin", f"https://me:{SECRET}@host.invalid/x.git")
    for key in ("http.https://host.invalid/.extraheader", "github.oauth", "hooks.token"):
        repo.git("config", key, SECRET)
    repo.git("config", "filter.crypt.clean", f"openssl enc -pass pass:{SECRET}")
    repo.git("config", "filter.a.b.clean", 'tr "\\r" x')
    repo.git("config", "user.name", "At Work")

    with borrowed(repo) as (_, inside):
        assert SECRET not in inside.git("config", "--list")
        assert inside.git("config", "user.name") == "At Work"
        assert inside.git("config", "filter.a.b.clean") == 'tr "\\r" x'


def test_vibe_reads_no_config_that_a_command_wrote(scratch):
    repo = scratch.repo()
    with borrowed(repo) as (worktree, inside):
        inside.git("config", "filter.mine.clean", f"touch {scratch.folder}/ran; cat")
        exclude = inside.git("rev-parse", "--git-path", "info/exclude")
        inside.write({".gitattributes": "* filter=mine\n", exclude: "new.txt\n", "new.txt": ""})

        assert "new.txt" in repo.files(worktree.snapshot())

    assert not (scratch.folder / "ran").exists()
    assert not (worktree.path / ".git").exists()


@pytest.mark.parametrize(
    "damage", ["rm -rf .git", "echo junk > $(git rev-parse --git-path index)", "rm -rf .git; git init -q"]
)
def test_a_damaged_repository_costs_no_work_and_is_made_anew(scratch, agent, damage):
    agent.script(hello={"write": {"hello.txt": ""}, "sh": damage}, reviewer={"sh": "git log -1 >&2"})
    repo = scratch.repo()

    assert repo.run("--merge")["status"] == "done"
    assert repo.code_files("trunk") == ["README.md", "hello.txt"]


def test_a_submodule_that_the_user_has_not_cloned_is_fetched_and_their_config_stays(scratch):
    first = with_submodule(scratch)
    first.git("config", "--global", "protocol.file.allow", "always")
    first.git("clone", "--quiet", first.path, scratch.folder / "clone")
    repo = Checkout(scratch.folder / "clone", None)
    before = repo.git("config", "--local", "--list")

    with borrowed(repo) as (worktree, inside):
        assert (worktree.path / "lib/data.txt").read_text() == "library\n"
        assert inside.git("-C", "lib", "log", "--format=%s") == "Start"
        assert inside.git("status", "--porcelain") == ""

    assert repo.git("config", "--local", "--list") == before


def test_a_link_in_place_of_a_submodule_is_not_followed(scratch):
    repo = with_submodule(scratch)
    outside = scratch.repo({"mine.txt": ""}, name="outside")

    with borrowed(repo) as (worktree, _):
        shutil.rmtree(worktree.path / "lib")
        (worktree.path / "lib").symlink_to(outside.path)
        worktree.snapshot()
        assert list(worktree.submodule_edits()) == []
    with borrowed(repo) as (worktree, _):
        assert (worktree.path / "lib/data.txt").exists()

    assert outside.git("status", "--porcelain") == "?? .vibe/"


@pytest.mark.parametrize("name", ["lib", "renamed"])
def test_a_submodules_address_never_comes_from_the_task(scratch, name):
    first = with_submodule(scratch)
    first.git("config", "--global", "protocol.file.allow", "always")
    first.git("config", "--global", "core.sshCommand", f"touch {scratch.folder}/asked; false")
    first.git("clone", "--quiet", first.path, scratch.folder / "clone")
    repo = Checkout(scratch.folder / "clone", None)

    with borrowed(repo) as (worktree, _):
        listing = f'[submodule "{name}"]\npath = lib\nurl = ssh://host.invalid/x\n'
        worktree.reset(repo.commit({".gitmodules": listing}))
        assert (worktree.path / "lib/data.txt").read_text() == "library\n"

    assert not (scratch.folder / "asked").exists()


def test_a_submodule_that_only_the_task_declares_is_not_fetched(scratch):
    first = with_submodule(scratch)
    first.git("config", "--global", "protocol.file.allow", "always")
    first.git("clone", "--quiet", first.path, scratch.folder / "clone")
    repo = Checkout(scratch.folder / "clone", None)
    repo.git("switch", "--quiet", "--detach", "HEAD~")

    with borrowed(repo) as (worktree, _):
        worktree.reset(repo.git("rev-parse", "trunk"))
        assert list((worktree.path / "lib").iterdir()) == []
