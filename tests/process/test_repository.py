"""What a confined command sees of the user's repository and checkouts."""

import os
import shutil
import threading

import pytest

from tests.support.workshop import Checkout
from vibegit.config import Security
from vibegit.git.pool import Pool, Use
from vibegit.git.repository import Repository
from vibegit.process.sandbox import view, why_unavailable
from vibegit.process.secrets import Secrets
from vibegit.process.shell import Shell

SECRET = "made-up-credential"


@pytest.fixture(autouse=True)
def sandbox():
    if obstacle := why_unavailable():
        pytest.skip(str(obstacle))


@pytest.fixture
def in_plain_sight(monkeypatch):
    """As for a checkout under /srv: the folder around it is not hidden for reasons of its own."""
    monkeypatch.setattr(view, "_PRIVATE", ())


def confined(checkout, *commands):
    """Runs each in turn in one worktree. Returns the last one's output, and the files that would be committed."""
    repo = Repository(checkout.path)
    pool = Pool(repo)
    shell = Shell(
        Security(sandbox="required"),
        Secrets({}),
        threading.Event(),
        cache=pool.package_cache,
        readable=[repo.checkout, repo.common_dir],
        warn=print,
    )
    with pool.borrow(Use.WORK) as worktree:
        worktree.reset(checkout.git("rev-parse", "HEAD"))
        outputs = [shell.run(command, worktree.path, timeout=60).output for command in commands]
        return outputs[-1], checkout.files(worktree.snapshot())


def output(checkout, *commands):
    return confined(checkout, *commands)[0]


def script(checkout, path, text):
    checkout.write({path: f"#!/bin/sh\n{text}\n"})
    (checkout.path / path).chmod(0o755)


@pytest.mark.parametrize("start", ["project", "linked"])
def test_no_checkout_shows_its_untracked_files_and_the_git_folder_no_secret(shop, in_plain_sight, start):
    main = shop.repo({".gitignore": "*.tfvars\n"})
    main.git("worktree", "add", "--quiet", shop.folder / "linked")
    main.git("config", "http.extraheader", SECRET)
    names = ["project/api/.env", "project/a.tfvars", "linked/notes.txt", "project/.git/vibe/logs/1.log"]
    Checkout(shop.folder, None).write(dict.fromkeys(names, SECRET) | {"beside.txt": "in sight"})
    read = f"cd {shop.folder}; cat beside.txt {' '.join(names)} project/.git/config 2>/dev/null"

    assert output(Checkout(shop.folder / start, None), read) == "in sight"


def test_a_source_folder_on_pythonpath_is_hidden_too(shop, monkeypatch):
    repo = shop.repo({"api/app.py": ""})
    repo.write({"api/.env": SECRET})
    monkeypatch.setenv("PYTHONPATH", str(repo.path / "api"))

    assert output(repo, f"ls -A {repo.path}/api; python -c 'import app; print(1)'") == "1\n"


@pytest.mark.parametrize("folder", [".venv", "api/env"])
def test_an_environment_in_the_checkout_works(shop, in_plain_sight, monkeypatch, folder):
    repo = shop.repo()
    repo.write({f"{folder}/pyvenv.cfg": "", f"{folder}/lib/words": "from lib"})
    script(repo, f"{folder}/bin/tool", f"cat {repo.path}/{folder}/lib/words")
    monkeypatch.setenv("PATH", f"{repo.path}/api/env/bin:{os.environ['PATH']}")

    assert output(repo, f"{repo.path}/{folder}/bin/tool") == "from lib"


def test_the_users_stash_is_not_listed(shop):
    repo = shop.repo()
    repo.write({"draft.txt": SECRET})
    repo.git("stash", "--include-untracked")
    repo.git("pack-refs", "--all")

    assert "refs/stash" not in output(repo, f"git for-each-ref; cat {repo.path}/.git/packed-refs")


def test_staging_and_stashing_last_from_one_command_to_the_next(shop):
    repo = shop.repo({".gitignore": "*.gen\n"})

    _, files = confined(repo, "touch a.gen b.gen; git add -f a.gen", "git stash", "git stash pop")

    assert files == [".gitignore", "a.gen"]


def test_borrowed_objects_cannot_be_written_and_no_alternate_shows_more(shop, home):
    repo = shop.repo()
    (home / "private").write_text(SECRET)
    prepare = f"touch {repo.path}/.git/objects/left; echo {home} >> $(git rev-parse --git-path objects/info/alternates)"

    assert SECRET not in output(repo, prepare, f"cat {home}/private")
    assert not (repo.path / ".git/objects/left").exists()


def test_a_clone_that_borrows_its_objects_can_be_read(shop):
    shop.repo().git("clone", "--quiet", "--shared", ".", shop.folder / "borrower")

    assert output(Checkout(shop.folder / "borrower", None), "git log --format=%s; git status -s") == "Start\n"


def test_a_submodule_can_be_read_without_its_credentials(shop):
    library, repo = shop.repo(name="library"), shop.repo()
    repo.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", library.path, "lib")
    repo.git("commit", "--quiet", "--message", "Add the library")
    repo.git("-C", "lib", "remote", "set-url", "origin", f"https://me:{SECRET}@host.invalid/x")
    look = f"git status -s; cd lib; git log --format=%s; git remote get-url origin; grep -rs url {repo.path}"

    assert output(repo, look) == "Start\nhttps://host.invalid/x\n"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_an_lfs_file_can_be_restored(shop):
    repo = shop.repo()
    repo.git("lfs", "install", "--local")
    repo.commit({".gitattributes": "*.bin filter=lfs\n", "data.bin": "one"})

    assert output(repo, "echo two > data.bin; git restore data.bin; cat data.bin") == "one"


def test_a_home_that_is_the_checkout_is_hidden(shop, monkeypatch):
    repo = shop.repo()
    monkeypatch.setenv("HOME", str(repo.path))
    repo.write({"token": SECRET})

    assert output(repo, "git log --format=%s; cat ~/token 2>/dev/null") == "Start\n"


def husky(repo):
    repo.git("config", "core.hooksPath", ".husky/_")
    script(repo, ".husky/_/pre-commit", '. "$(dirname "$0")/h"')
    repo.write({".husky/_/h": 'sh -e "$(dirname "$(dirname "$0")")/$(basename "$0")"'})
    repo.write({".husky/pre-commit": "echo checked > checked.txt; git add checked.txt"})


def linked_to_a_script_with_a_helper(repo):
    script(repo, "tools/hook", '"$(dirname "$(readlink -f "$0")")/helper.sh"')
    script(repo, "tools/helper.sh", "echo checked > checked.txt; git add checked.txt")
    (repo.path / ".git/hooks").mkdir()
    (repo.path / ".git/hooks/pre-commit").symlink_to("../../tools/hook")


def with_parts_in_the_git_folder(repo):
    script(repo, ".git/hooks/pre-commit", '"$(git rev-parse --git-common-dir)/hooks/parts/one"')
    script(repo, ".git/hooks/parts/one", "echo checked > checked.txt; git add checked.txt")


def named_in_an_included_config(repo):
    repo.write({"team.gitconfig": "[core]\nhooksPath = .githooks\n"})
    repo.git("config", "include.path", "../team.gitconfig")
    script(repo, ".githooks/pre-commit", "echo checked > checked.txt; git add checked.txt")


@pytest.mark.parametrize(
    "install",
    [husky, linked_to_a_script_with_a_helper, with_parts_in_the_git_folder, named_in_an_included_config],
)
def test_the_pre_commit_hook_works(shop, install):
    repo = shop.repo(security={"sandbox": "required"})
    install(repo)
    repo.commit({"new.txt": ""})

    report = repo.report("check", "--no-review", "HEAD~..HEAD", code=1)

    assert "checked.txt would be rewritten by the pre-commit hook" in report["reason"]
