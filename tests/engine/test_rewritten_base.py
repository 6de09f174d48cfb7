"""A base that was amended, reset or force-pushed gets the task's change, and no dropped commit back."""

import re
import subprocess

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def repo(scratch):
    """Its ready task starts from a commit that adds `regret.txt`."""
    checkout = scratch.repo()
    checkout.commit({"regret.txt": "oops\n", "kept.txt": "kept\n"})
    checkout.run()
    return checkout


def amend_without_regret(repo, files):
    repo.git("rm", "--quiet", "regret.txt")
    repo.write(files)
    repo.git("add", *files)
    repo.git("commit", "--quiet", "--amend", "--no-edit")


def on_task_branch(repo, *command):
    repo.git("switch", "--quiet", "vibe/t")
    repo.git(*command)
    repo.git("switch", "--quiet", "trunk")


@pytest.mark.parametrize("command", [("merge", "--no-edit", "trunk"), ("rebase", "trunk")])
def test_taking_in_an_amended_base_by_hand_brings_nothing_back(repo, command):
    amend_without_regret(repo, {"added.txt": ""})
    on_task_branch(repo, *command)

    repo.vibe("merge", "t")

    assert repo.code_files("trunk") == ["README.md", "added.txt", "hello.txt", "kept.txt"]


def test_a_conflict_with_an_amended_base_can_be_resolved_by_hand(repo):
    amend_without_regret(repo, {"hello.txt": "howdy\n"})
    repo.git("switch", "--quiet", "vibe/t")
    subprocess.run(["git", "merge", "trunk"], cwd=repo.path, capture_output=True)
    repo.commit({"hello.txt": "howdy\nhello\n"})
    repo.git("switch", "--quiet", "trunk")

    repo.vibe("merge", "t")

    assert repo.show("trunk", "hello.txt") == "howdy\nhello"
    assert "regret.txt" not in repo.files("trunk")


def test_a_commit_that_was_merged_in_by_hand_and_then_dropped_stays_out(repo):
    repo.commit({"later.txt": ""})
    on_task_branch(repo, "merge", "--no-edit", "trunk")
    repo.git("reset", "--quiet", "--hard", "HEAD~")

    repo.vibe("merge", "t")

    assert "later.txt" not in repo.files("trunk")
    assert "hello.txt" in repo.files("trunk")


def test_an_amend_that_is_taken_back_loses_nothing(repo):
    original = repo.git("rev-parse", "trunk")
    amend_without_regret(repo, {"added.txt": ""})
    on_task_branch(repo, "merge", "--no-edit", "trunk")
    repo.vibe("restart", "t", "validate")
    repo.git("reset", "--quiet", "--hard", original)

    repo.vibe("merge", "t")

    assert repo.code_files("trunk") == ["README.md", "hello.txt", "kept.txt", "regret.txt"]


def test_a_merge_commit_does_not_bring_a_dropped_commit_into_the_history(repo):
    repo.configure(pipeline={"merge_method": "merge"})
    repo.git("reset", "--quiet", "--hard", "HEAD~")

    repo.vibe("merge", "t")

    assert repo.git("log", "--full-history", "--oneline", "trunk", "--", "regret.txt") == ""
    assert "hello.txt" in repo.files("trunk")


@pytest.fixture
def force_pushed(scratch):
    checkout = scratch.shared()
    checkout.commit({"regret.txt": "oops\n"})
    checkout.git("push", "--quiet", "origin", "trunk")
    checkout.run("--push")
    scratch.origin.git("update-ref", "refs/heads/trunk", "trunk~")
    return checkout


def test_a_task_lands_on_a_base_that_was_force_pushed(scratch, force_pushed):
    report = force_pushed.report("merge", "t")

    assert scratch.origin.code_files("trunk") == ["README.md", "hello.txt"]
    assert "rewritten" in report["warnings"][0]


def test_own_commits_on_top_of_dropped_ones_have_a_way_out(scratch, force_pushed):
    force_pushed.commit({"mine.txt": ""})
    assert "git pull --rebase" in force_pushed.report("merge", "t", code=1)["reason"]

    force_pushed.git("pull", "--quiet", "--rebase", "origin", "trunk")
    force_pushed.vibe("merge", "t")

    assert force_pushed.code_files("trunk") == ["README.md", "hello.txt", "mine.txt"]


@pytest.fixture
def reset_locally(scratch):
    """The remote still has the commit that adds `regret.txt`."""
    checkout = scratch.shared()
    checkout.commit({"regret.txt": "oops\n"})
    checkout.git("push", "--quiet", "origin", "trunk")
    checkout.run("--push")
    checkout.git("reset", "--quiet", "--hard", "HEAD~")
    return checkout


@pytest.mark.parametrize(
    ("way_out", "files"),
    [("git push", ["README.md", "hello.txt"]), ("git pull", ["README.md", "hello.txt", "regret.txt"])],
)
def test_a_commit_that_was_dropped_only_here_stops_the_merge_with_two_ways_out(reset_locally, way_out, files):
    reason = reset_locally.report("merge", "t", code=1)["reason"]
    assert reset_locally.code_files("trunk") == ["README.md"]

    reset_locally.git(*re.search(rf"{way_out} \S+ origin trunk", reason)[0].split()[1:])
    reset_locally.vibe("merge", "t")

    assert reset_locally.code_files("trunk") == files


def test_a_commit_that_was_dropped_here_stays_out_after_the_remote_moves_on(scratch, reset_locally):
    other = scratch.clone("other")
    other.commit({"theirs.txt": ""})
    other.git("push", "--quiet")

    reset_locally.vibe("merge", "t", code=1)

    assert reset_locally.code_files("trunk") == ["README.md"]


@pytest.mark.parametrize("merge_method", ["squash", "merge"])
def test_a_merge_that_the_base_has_dropped_is_refused_with_a_way_to_bring_it_back(scratch, merge_method):
    repo = scratch.repo(pipeline={"merge_method": merge_method})
    repo.run("--merge")
    repo.git("reset", "--quiet", "--hard", "HEAD~")
    repo.commit({"later.txt": ""})

    refused = repo.vibe("merge", "t", "--json", code=2)
    assert refused.json["code"] == "merge_dropped"
    subprocess.run(re.search(r"back: ([^\"\n]+)", refused.out)[1], shell=True, cwd=repo.path, check=True)
    repo.git("add", "hello.txt")
    repo.git("commit", "--quiet", "--message", "Bring it back")

    assert repo.code_files("trunk") == ["README.md", "hello.txt", "later.txt"]
    assert repo.report("merge", "t")["status"] == "done"
