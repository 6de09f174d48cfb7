"""Whatever a person does to a task's branch, their work is kept."""

import pytest

PUSHED = {"push": True}


def test_a_rebase_of_a_pushed_task_does_not_undo_the_base(scratch):
    repo = scratch.shared(pipeline=PUSHED)
    repo.run(profile="trivial")
    repo.commit({"mine.txt": "New\n", "README.md": "Better.\n"})
    repo.git("push", "--quiet", "origin", "trunk")
    repo.git("rebase", "--quiet", "trunk", "vibe/t")
    repo.git("switch", "--quiet", "trunk")

    repo.vibe("merge", "t")

    assert scratch.origin.code_files("trunk") == ["README.md", "hello.txt", "mine.txt"]
    assert scratch.origin.show("trunk", "README.md") == "Better."


@pytest.mark.parametrize("forced", [False, True])
def test_an_amended_checkpoint_is_kept_here_or_from_another_clone(scratch, forced):
    repo = scratch.shared(pipeline=PUSHED)
    repo.run(profile="trivial")
    hand = scratch.clone("hand") if forced else repo
    hand.git("switch", "--quiet", "vibe/t")
    hand.write({"hello.txt": "By hand\n"})
    hand.git("commit", "--quiet", "--all", "--amend", "--no-edit")
    hand.git("switch", "--quiet", "trunk")
    if forced:
        hand.git("push", "--quiet", "--force", "origin", "vibe/t")

    repo.vibe("merge", "t")

    assert scratch.origin.show("trunk", "hello.txt") == "By hand"


def test_a_local_commit_wins_over_what_an_agent_built_elsewhere(scratch):
    repo = scratch.shared(pipeline=PUSHED | {"approvals": ["plan"]})
    repo.run(profile="trivial", code=3)
    repo.commit_on("vibe/t", {"hello.txt": "By hand\n"})
    scratch.clone("other").vibe("approve", "t")

    assert "made by hand replaced" in repo.report("merge", "t", code=1)["flags"][0]
    repo.vibe("merge", "t")

    assert scratch.origin.show("trunk", "hello.txt") == "By hand"


def test_commits_under_a_run_that_lost_are_kept_and_the_base_is_not_undone(scratch):
    repo = scratch.shared(pipeline={"approvals": ["plan"]})
    repo.run(profile="trivial", code=3)
    repo.git("push", "--quiet", "origin", "vibe/t")
    other = scratch.clone("other")
    other.vibe("approve", "t", "--push")
    repo.commit({"base.txt": "Newer\n"})
    repo.git("switch", "--quiet", "vibe/t")
    repo.git("merge", "--quiet", "--no-edit", "trunk")
    repo.commit({"mine.txt": "By hand\n"})
    repo.git("switch", "--quiet", "trunk")
    repo.git("remote", "remove", "origin")
    repo.vibe("approve", "t")
    repo.git("remote", "add", "origin", scratch.origin.path.as_uri())
    repo.git("fetch", "--quiet")

    repo.vibe("merge", "t")

    assert repo.code_files("trunk") == ["README.md", "base.txt", "hello.txt", "mine.txt"]


def test_a_task_whose_folder_was_removed_can_be_restored(scratch):
    repo = scratch.repo()
    repo.run()
    repo.git("switch", "--quiet", "vibe/t")
    repo.git("rm", "--quiet", "-r", ".vibe/tasks")
    repo.git("commit", "--quiet", "--message", "Tidy")
    repo.git("switch", "--quiet", "trunk")
    assert "vibe restore t" in repo.vibe("status", "t", code=2).err

    repo.vibe("restore", "t")

    assert repo.report("merge", "t")["status"] == "done"
