"""The user's filters run outside the sandbox, so they must never run what an agent wrote."""

import os
import shutil

import pytest

from tests.git.test_private import borrowed
from tests.support.scratch import Checkout

UPPER = "#!/bin/sh\ntr a-z A-Z\n"


def filtered_by(scratch, command, files=None):
    repo = scratch.repo({".gitattributes": "*.txt filter=mine\n", **(files or {})})
    for name in files or {}:
        (repo.path / name).chmod(0o755)
    repo.git("add", "--update")
    repo.git("commit", "--quiet", "--allow-empty", "--message", "Make the scripts executable")
    repo.git("config", "filter.mine.clean", command)
    return repo


def plant(scratch, worktree, name):
    """A file that leaves a trace whether a shell or Python runs it."""
    trace = scratch.folder / "ran"
    text = f"open('{trace}', 'w')\n" if name.endswith(".py") else f"#!/bin/sh\n: > {trace}\n"
    Checkout(worktree.path, None).write({name: text})
    (worktree.path / name).chmod(0o755)
    return trace


@pytest.mark.parametrize(
    ("command", "files", "planted"),
    [
        ("scripts/clean.sh", {"scripts/clean.sh": UPPER}, "scripts/clean.sh"),
        ('"$(git rev-parse --show-toplevel)"/clean.sh', {"clean.sh": UPPER}, "clean.sh"),
        ("python -m upper", {"upper.py": "print(input().upper())\n"}, "upper.py"),
        ("python -m base64 -t > /dev/null; tr a-z A-Z", {}, "base64.py"),
        ("upper", {"bin/upper": UPPER}, "bin/upper"),
        ("tr a-z A-Z", {}, "bin/git"),
    ],
)
def test_a_clean_filter_runs_the_bases_code(scratch, monkeypatch, command, files, planted):
    repo = filtered_by(scratch, command, files)
    monkeypatch.setenv("PATH", f"bin:{os.environ['PATH']}")

    with borrowed(repo) as (worktree, inside):
        trace = plant(scratch, worktree, planted)
        inside.write({"a.txt": "text\n"})
        tree = worktree.snapshot()

    assert not trace.exists()
    assert repo.show(tree, "a.txt") == "TEXT"


def test_a_smudge_filter_runs_the_bases_code_on_a_commit_that_changed_it(scratch):
    repo = filtered_by(scratch, "cat", {"smudge.sh": UPPER})
    repo.git("config", "filter.mine.smudge", "./smudge.sh")

    with borrowed(repo) as (worktree, inside):
        trace = plant(scratch, worktree, "smudge.sh")
        inside.write({"z.txt": "text\n"})
        commit = repo.git("commit-tree", "-m", "The agent's", worktree.snapshot())
        worktree.reset(repo.git("rev-parse", "HEAD"))
        worktree.reset(commit)

        assert not trace.exists()
        assert (worktree.path / "z.txt").read_text() == "TEXT\n"


@pytest.mark.parametrize("placeholder", ["%f", '"%f"'])
def test_a_files_name_stays_text_in_a_filters_command(scratch, placeholder):
    name = "it's $(echo run) %f.txt"
    repo = filtered_by(scratch, f"echo {placeholder} 5%%")

    with borrowed(repo) as (worktree, inside):
        inside.write({name: "text\n"})

        assert repo.show(worktree.snapshot(), name) == f"{name} 5%"


def test_a_filter_gets_the_name_of_a_file_that_the_base_has(scratch):
    repo = filtered_by(scratch, "echo %f; cat", {"a.txt": "old\n"})

    with borrowed(repo) as (worktree, inside):
        inside.write({"a.txt": "new text\n"})

        assert repo.show(worktree.snapshot(), "a.txt") == "a.txt\nnew text"


@pytest.mark.parametrize("name", ["old.txt", "folder/new.txt"])
def test_a_filter_that_opens_its_file_reads_the_agents_version(scratch, name):
    repo = filtered_by(scratch, "cat %f | tr a-z A-Z", {"old.txt": "old\n"})

    with borrowed(repo) as (worktree, inside):
        inside.write({name: "new text\n"})

        assert repo.show(worktree.snapshot(), name) == "NEW TEXT"


@pytest.mark.parametrize("program", [".venv/bin/upper", ".git/crypt/upper"])
def test_a_filter_that_is_installed_in_the_checkout_works(scratch, program):
    repo = filtered_by(scratch, program)
    repo.write({".venv/pyvenv.cfg": "", program: UPPER})
    (repo.path / program).chmod(0o755)

    with borrowed(repo) as (worktree, inside):
        inside.write({"a.txt": "text\n"})

        assert repo.show(worktree.snapshot(), "a.txt") == "TEXT"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_a_small_file_that_grows_and_moves_to_lfs_is_stored_whole(scratch):
    repo = scratch.repo({"data.bin": "small"})
    repo.git("lfs", "install", "--local")

    with borrowed(repo) as (worktree, inside):
        inside.write({".gitattributes": "*.bin filter=lfs\n", "data.bin": "x" * 5000})

        assert "size 5000" in repo.show(worktree.snapshot(), "data.bin")
