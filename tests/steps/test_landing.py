"""Whatever the user does at the moment of a merge, their index, files and branch stay whole."""

import os
import signal
import subprocess

import pytest

from tests.support.workshop import until

CHANGE = "echo new > a.txt; echo new > z.dat; mkdir -p deep/er; echo new > deep/er/file; rm gone.txt"
FILES = {"a.txt": "old\n", "gone.txt": "old\n", "z.dat": "old\n", ".gitattributes": "*.dat filter=probe\n"}


@pytest.fixture
def repo(shop, agent):
    """It has a ready task. The filter `probe` can act in the middle of the merge's writing of files."""
    agent.script(hello={"sh": CHANGE})
    checkout = shop.repo(FILES)
    checkout.git("add", ".vibe")
    checkout.git("commit", "--quiet", "--message", "Configure")
    checkout.run()
    return checkout


def while_files_are_written(repo, line):
    script = repo.path.with_name("probe.sh")
    script.write_text(f'if [ "$PWD" = "{repo.path}" ]; then unset GIT_INDEX_FILE; {line}; fi >&2\ncat\n')
    repo.git("config", "filter.probe.smudge", f"sh {script}")
    repo.git("config", "filter.probe.clean", "cat")
    repo.git("config", "filter.probe.required", "true")


def hook(repo, name, line):
    repo.write({f".git/hooks/{name}": f"#!/bin/sh\n{line}\n"})
    (repo.path / ".git/hooks" / name).chmod(0o755)


def assert_untouched(repo):
    assert repo.git("status", "--porcelain", "--ignored") == ""
    assert (repo.path / "a.txt").read_text() == "old\n"
    assert not (repo.path / "deep").exists()
    assert not (repo.path / ".git/index.lock").exists()


def test_a_write_that_fails_half_way_is_undone(repo):
    while_files_are_written(repo, "exit 1")

    report = repo.report("merge", "t", code=1)

    assert report["status"] == "ready"
    assert_untouched(repo)


def test_a_full_disk_pauses_the_merge_and_it_lands_later(repo):
    while_files_are_written(repo, "echo 'No space left on device'; exit 1")
    assert repo.report("merge", "t", code=1)["status"] == "paused"
    assert_untouched(repo)

    while_files_are_written(repo, "true")

    assert repo.report("merge", "t")["status"] == "done"


def test_a_branch_that_cannot_be_moved_leaves_the_files_as_they_were(repo):
    (repo.path / ".git/refs/heads/trunk.lock").touch()

    assert "trunk.lock" in repo.report("merge", "t", code=1)["reason"]
    assert_untouched(repo)


def test_a_switch_to_a_new_branch_meanwhile_takes_nothing_of_the_task_along(repo):
    while_files_are_written(repo, "git switch --quiet --create feature")

    repo.vibe("merge", "t")

    assert repo.git("branch", "--show-current") == "feature"
    assert repo.show("trunk", "a.txt") == "new"
    assert_untouched(repo)


def test_a_base_that_moves_meanwhile_keeps_that_commit_and_gets_the_task_too(repo):
    rival = repo.git("commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "Rival")
    while_files_are_written(repo, f"git update-ref refs/heads/trunk {rival}")

    repo.vibe("merge", "t")

    assert repo.git("rev-parse", "trunk~") == rival
    assert repo.git("status", "--porcelain") == ""


def test_a_merge_ends_whole_though_vibe_is_killed_in_the_middle(repo, agent):
    go = agent.folder / "go"
    while_files_are_written(repo, f"touch {agent.folder}/writing; until [ -e {go} ]; do sleep 0.02; done")
    merging = repo.start("merge", "t")
    agent.wait("writing")

    os.killpg(merging.process.pid, signal.SIGKILL)
    merging.wait()
    go.touch()

    until(lambda: not (repo.path / ".git/index.lock").exists())
    assert repo.git("status", "--porcelain") == ""
    assert repo.report("resume", "t")["status"] == "done"
    assert repo.git("rev-list", "--count", "trunk") == "3"


def test_a_merge_waits_for_a_commit_that_is_under_way(repo, agent):
    go = agent.folder / "go"
    hook(repo, "commit-msg", f"touch {agent.folder}/committing; until [ -e {go} ]; do sleep 0.02; done")
    repo.write({"mine.txt": "mine\n"})
    repo.git("add", "mine.txt")
    committing = subprocess.Popen(["git", "commit", "--quiet", "--message", "Mine"], cwd=repo.path)
    agent.wait("committing")
    merging = repo.start("merge", "t")

    until(lambda: "git commit is under way" in merging.err)
    go.touch()

    assert committing.wait() == 0
    assert merging.wait().code == 0
    assert repo.git("log", "-1", "--format=%s", "trunk~") == "Mine"
    assert repo.git("status", "--porcelain") == ""


def test_a_lock_that_a_dead_git_left_is_named_and_left_alone(repo):
    lock = repo.path / ".git/index.lock"
    lock.touch()

    assert str(lock) in repo.report("merge", "t", code=1)["reason"]
    assert lock.exists()


def test_the_users_own_unfinished_merge_is_not_disturbed(repo):
    repo.git("branch", "side")
    repo.commit_on("side", {"side.txt": ""})
    repo.git("merge", "--no-commit", "--no-ff", "side")

    assert "in the middle of a merge" in repo.report("merge", "t", code=1)["reason"]


@pytest.mark.parametrize("name", ["pre-commit", "commit-msg", "post-commit"])
def test_a_run_that_a_hook_waits_for_stops_at_ready(shop, name):
    repo = shop.repo()
    hook(repo, name, "vibe run Greet --id t --complexity trivial --merge")
    repo.write({"mine.txt": "mine\n"})
    repo.git("add", "mine.txt")

    repo.git("commit", "--quiet", "--message", "Mine")

    report = repo.report("status", "t")
    assert report["status"] == "ready"
    assert "git commit" in report["reason"]
    assert repo.report("merge", "t")["status"] == "done"


def test_git_vibe_merge_is_no_hook(repo):
    repo.git("vibe", "merge", "t")

    assert repo.show("trunk", "a.txt") == "new"


@pytest.mark.parametrize(
    ("change", "mine"),
    [
        ("mkdir out; echo a > out/a", "out"),
        ("echo a > out", "out/log"),
        ("rm -r lib; echo a > lib", "lib/log"),
    ],
)
def test_an_ignored_file_is_not_lost_where_files_and_folders_swap(shop, agent, change, mine):
    agent.script(hello={"sh": change})
    repo = shop.repo({"lib/a.py": ""})
    repo.run()
    repo.write({mine: "mine\n", ".git/info/exclude": f"/{mine}\n"})

    assert mine in repo.report("merge", "t", code=1)["reason"]
    assert (repo.path / mine).read_text() == "mine\n"


def test_merges_at_once_take_turns_and_each_is_validated_once(shop, agent):
    count = shop.folder / "validations"
    agent.script(hello={"sh": 'echo hello > "$VIBE_TASK.txt"'})
    repo = shop.repo(validate=[f"test ! -e moved || echo >> {count}"])
    tasks = ["a", "b", "c", "d"]
    for task in tasks:
        repo.run(task=task, profile="trivial")
    repo.commit({"moved": ""})

    merges = [repo.start("merge", task) for task in tasks]

    assert [merge.wait().code for merge in merges] == [0] * len(tasks)
    assert len(count.read_text()) == len(tasks)
    assert repo.git("status", "--porcelain", "--untracked-files=no") == ""
