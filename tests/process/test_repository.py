"""What a confined command sees of the user's repository and checkouts."""

import os
import shutil
import threading

import pytest

from tests.support.scratch import Checkout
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


def confined(checkout, *commands, pass_env=()):
    """Runs each in turn in one worktree. Returns the last one's output, and the files that would be committed."""
    repo = Repository(checkout.path)
    pool = Pool(repo)
    shell = Shell(
        Security(sandbox="required", pass_env=pass_env),
        Secrets({}),
        threading.Event(),
        cache=pool.package_cache,
        readable=[repo.checkout, repo.common_dir],
        warn=print,
    )
    with pool.borrow(Use.WORK, checkout.git("rev-parse", "HEAD"), threading.Event()) as worktree:
        worktree.reset(checkout.git("rev-parse", "HEAD"))
        outputs = [shell.run(command, worktree.path, timeout=60).output for command in commands]
        return outputs[-1], checkout.files(worktree.snapshot())


def output(checkout, *commands):
    return confined(checkout, *commands)[0]


def script(checkout, path, text):
    checkout.write({path: f"#!/bin/sh\n{text}\n"})
    (checkout.path / path).chmod(0o755)


@pytest.mark.parametrize("start", ["project", "linked"])
def test_no_checkout_shows_its_untracked_files_and_the_git_folder_no_secret(scratch, in_plain_sight, start):
    main = scratch.repo({".gitignore": "*.tfvars\n"})
    main.git("worktree", "add", "--quiet", scratch.folder / "linked")
    main.git("config", "http.extraheader", SECRET)
    names = ["project/api/.env", "project/a.tfvars", "linked/notes.txt", "project/.git/vibe/logs/1.log"]
    Checkout(scratch.folder, None).write(dict.fromkeys(names, SECRET) | {"beside.txt": "in sight"})
    read = f"cd {scratch.folder}; cat beside.txt {' '.join(names)} project/.git/config 2>/dev/null"

    assert output(Checkout(scratch.folder / start, None), read) == "in sight"


def test_a_source_folder_on_pythonpath_is_hidden_too(scratch, monkeypatch):
    repo = scratch.repo({"api/app.py": ""})
    repo.write({"api/.env": SECRET})
    monkeypatch.setenv("PYTHONPATH", str(repo.path / "api"))

    assert output(repo, f"ls -A {repo.path}/api 2>/dev/null; python -c 'import app; print(1)'") == "1\n"


@pytest.mark.parametrize("folder", [".venv", "api/env"])
def test_an_environment_in_the_checkout_works(scratch, in_plain_sight, monkeypatch, folder):
    repo = scratch.repo()
    repo.write({f"{folder}/pyvenv.cfg": "", f"{folder}/lib/words": "from lib"})
    script(repo, f"{folder}/bin/tool", f"cat {repo.path}/{folder}/lib/words")
    monkeypatch.setenv("PATH", f"{repo.path}/api/env/bin:{os.environ['PATH']}")

    assert output(repo, f"{repo.path}/{folder}/bin/tool") == "from lib"


def test_the_users_stash_is_not_listed(scratch):
    repo = scratch.repo()
    repo.write({"draft.txt": SECRET})
    repo.git("stash", "--include-untracked")
    repo.git("pack-refs", "--all")

    assert "refs/stash" not in output(repo, f"git for-each-ref; cat {repo.path}/.git/packed-refs")


@pytest.mark.parametrize("folder", ["backend", "backend/bin"])
@pytest.mark.parametrize(
    "name", ["PATH", "LD_LIBRARY_PATH", "RBENV_DIR", "MISE_PROJECT_ROOT", "PRE_COMMIT_HOME"]
)
def test_a_folder_that_a_variable_names_shows_no_ignored_file(scratch, monkeypatch, name, folder):
    repo = scratch.repo()
    files = [
        "backend/.env",
        "backend/secrets.sh",
        "backend/bin/.env",
        "backend/lib/.env",
        "backend/versions/1",
    ]
    repo.write(dict.fromkeys(files, SECRET))
    rest = f":{os.environ['PATH']}" if name == "PATH" else ""
    monkeypatch.setenv(name, f"{repo.path / folder}{rest}")

    assert SECRET not in output(repo, f"grep -r made-up {repo.path}")


@pytest.mark.parametrize("name", ["UV_ENV_FILE", "NODE_OPTIONS"])
@pytest.mark.parametrize("passed", [False, True])
def test_a_file_that_a_variable_names_shows_only_through_pass_env(scratch, monkeypatch, name, passed):
    repo = scratch.repo()
    repo.write({".env": SECRET})
    monkeypatch.setenv(name, f"{repo.path}/.env")

    shown, _ = confined(repo, f"cat {repo.path}/.env", pass_env=[name] if passed else [])

    assert (SECRET in shown) == passed


def test_a_tracked_file_that_a_variable_names_is_found_in_the_worktree(scratch, monkeypatch):
    repo = scratch.repo({"constraints.txt": "six<2"})
    monkeypatch.setenv("PIP_CONSTRAINT", f"{repo.path}/constraints.txt")

    assert output(repo, 'cat "$PIP_CONSTRAINT"') == "six<2"


def test_programs_libraries_and_ca_bundles_in_the_checkout_show(scratch, monkeypatch):
    repo = scratch.repo()
    script(repo, "scripts/tool", f'cat "$SSL_CERT_FILE"; ls {repo.path}/build')
    repo.write({"ca.pem": "-----BEGIN CERTIFICATE-----\n", "build/a.so": "\x7fELF", "build/.env": SECRET})
    monkeypatch.setenv("PATH", f"{repo.path}/scripts:{os.environ['PATH']}")
    monkeypatch.setenv("SSL_CERT_FILE", f"{repo.path}/ca.pem")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{repo.path}/build")

    assert output(repo, "tool") == "-----BEGIN CERTIFICATE-----\na.so\n"


@pytest.mark.parametrize("scope", ["--local", "--global"])
@pytest.mark.parametrize("absolute", [False, True])
def test_the_folder_of_hooks_shows_only_its_scripts(scratch, scope, absolute):
    repo = scratch.repo()
    script(repo, "scripts/pre-commit", '. "$(dirname "$0")/.env"')
    repo.write({"scripts/.env": SECRET})
    repo.git("config", scope, "core.hooksPath", repo.path / "scripts" if absolute else "scripts")

    assert output(repo, f"ls -A {repo.path}/scripts") == "pre-commit\n"


def test_a_virtualenv_that_shares_its_folder_shows_only_its_own_parts(scratch):
    repo = scratch.repo()
    repo.write(
        {"api/pyvenv.cfg": "", "api/.env": SECRET, "api/lib/.env": SECRET, "api/lib/python3.12/a.py": ""}
    )
    script(repo, "api/bin/tool", "true")

    shown = output(repo, f"cd {repo.path}/api; find . -type f | sort")

    assert shown.split() == ["./bin/tool", "./lib/python3.12/a.py", "./pyvenv.cfg"]


def test_stashed_contents_cannot_be_read(scratch):
    repo = scratch.repo({".gitignore": "*.env\n"})
    for name in ("older.env", "newer.env"):
        repo.write({name: f"{name}={SECRET}"})
        repo.git("stash", "--all", "--", name)

    shown = output(repo, "git cat-file --batch-all-objects --batch | tr -cd '[:print:]'")

    assert "*.env" in shown
    assert SECRET not in shown


def test_stashed_contents_that_were_also_committed_can_be_read(scratch):
    repo = scratch.repo()
    repo.write({"README.md": "A draft."})
    repo.git("stash")
    repo.commit({"README.md": "A draft."})
    repo.commit({"README.md": "The end."})

    assert output(repo, "git show HEAD~:README.md") == "A draft."


def test_staging_and_stashing_last_from_one_command_to_the_next(scratch):
    repo = scratch.repo({".gitignore": "*.gen\n"})

    _, files = confined(repo, "touch a.gen b.gen; git add -f a.gen", "git stash", "git stash pop")

    assert files == [".gitignore", "a.gen"]


def test_borrowed_objects_cannot_be_written_and_no_alternate_shows_more(scratch, home):
    repo = scratch.repo()
    (home / "private").write_text(SECRET)
    prepare = f"touch {repo.path}/.git/objects/left; echo {home} >> $(git rev-parse --git-path objects/info/alternates)"

    assert SECRET not in output(repo, prepare, f"cat {home}/private")
    assert not (repo.path / ".git/objects/left").exists()


def test_a_clone_that_borrows_its_objects_can_be_read(scratch):
    scratch.repo().git("clone", "--quiet", "--shared", ".", scratch.folder / "borrower")

    assert (
        output(Checkout(scratch.folder / "borrower", None), "git log --format=%s; git status -s") == "Start\n"
    )


def test_a_submodule_can_be_read_without_its_credentials(scratch):
    library, repo = scratch.repo(name="library"), scratch.repo()
    repo.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", library.path, "lib")
    repo.git("commit", "--quiet", "--message", "Add the library")
    repo.git("-C", "lib", "remote", "set-url", "origin", f"https://me:{SECRET}@host.invalid/x")
    look = f"git status -s; cd lib; git log --format=%s; git remote get-url origin; grep -rs url {repo.path}"

    assert output(repo, look) == "Start\nhttps://host.invalid/x\n"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_an_lfs_file_can_be_restored(scratch):
    repo = scratch.repo()
    repo.git("lfs", "install", "--local")
    repo.commit({".gitattributes": "*.bin filter=lfs\n", "data.bin": "one"})

    assert output(repo, "echo two > data.bin; git restore data.bin; cat data.bin") == "one"


def test_a_home_that_is_the_checkout_is_hidden(scratch, monkeypatch):
    repo = scratch.repo()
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
def test_the_pre_commit_hook_works(scratch, install):
    repo = scratch.repo(security={"sandbox": "required"})
    install(repo)
    repo.commit({"new.txt": ""})

    report = repo.report("check", "--no-review", "HEAD~..HEAD", code=1)

    assert "checked.txt would be rewritten by the pre-commit hook" in report["reason"]
