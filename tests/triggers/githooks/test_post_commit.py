"""A `Vibe:` trailer starts one task, and only from the user's own new commit."""

import pytest

from tests.support.scratch import Checkout

ASK = "Add a\n\nVibe: Fix a typo"


def tasks(repo):
    return repo.git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/heads/vibe").split()


@pytest.mark.parametrize("linked", [False, True])
def test_the_task_runs_in_the_background_and_leaves_the_commit_and_index_alone(
    scratch, agent, hooked, linked
):
    repo = main = hooked.install(scratch.shared({"a": "", "b": ""}))
    if linked:
        main.git("worktree", "add", "--quiet", "-b", "side", scratch.folder / "linked")
        repo = Checkout(scratch.folder / "linked", agent)
    agent.script(coder={"wait": "go", "write": {"hello.txt": "hello\n"}})
    text = "--Fix a typo in $(touch pwned) `touch pwned` 'ü\""
    repo.write({"a": "mine", "b": "staged"})
    repo.git("add", "b")

    said = hooked.git(repo, "commit", "-m", "Add a", "--trailer", f"vibe: {text}", "a").err
    agent.signal("go")

    [task] = tasks(repo)
    hooked.worked(main.path / ".git", task, "ready")
    assert f"vibe status {task}" in said
    assert text in agent.prompts("coder")[0]
    assert repo.report("status", task)["base"] == ("side" if linked else "trunk")
    assert repo.show(f"vibe/{task}", "a") == "mine"
    assert repo.show(f"vibe/{task}", "hello.txt") == "hello"
    assert repo.git("show", "--name-only", "--format=") == "a"
    assert repo.git("status", "--porcelain") == "M  b"
    assert hooked.starts == 1


def test_a_trailer_counts_once_however_the_commit_is_redone(scratch, hooked):
    repo = hooked.install(scratch.repo(model="ollama"))
    repo.commit({"a": "a"}, "Add a")
    repo.git("commit", "--amend", "-m", ASK)
    [task] = tasks(repo)
    hooked.worked(repo.path / ".git", task, "failed")

    repo.git("reset", "--soft", "HEAD~")
    repo.commit({"b": "b"}, "Add a and b\n\nVibe: fix a  typo")
    repo.git("commit", "--amend", "--no-edit", "--reset-author")
    reworded = hooked.git(repo, "commit", "--amend", "-m", "Add a\n\nVibe: Fix the typo")

    assert tasks(repo) == [task]
    assert "starts no second task" in reworded.err
    assert "no default model" in repo.report("status", task)["reason"]


def test_a_replayed_commit_starts_nothing(scratch, hooked):
    repo = scratch.repo()
    repo.git("switch", "--quiet", "-c", "side")
    repo.commit({"a": "side"}, ASK)
    repo.git("format-patch", "--quiet", "-1", "--output", scratch.folder / "patch")
    repo.git("switch", "--quiet", "trunk")
    clean = repo.commit({"b": "b"})
    clashing = repo.commit({"a": "trunk"})
    hooked.install(repo)

    for replay in (["cherry-pick", "side"], ["am", scratch.folder / "patch"]):
        repo.git("reset", "--hard", clean)
        repo.git(*replay)
    repo.git("rebase", "--force-rebase", "HEAD~2")
    for start, replay in ((clashing, ["cherry-pick", "side"]), ("side", ["rebase", clashing])):
        repo.git("reset", "--hard", start)
        hooked.git(repo, *replay, code=1)
        repo.write({"a": "both"})
        hooked.git(repo, "commit", "--all")
    hooked.git(repo, "rebase", "--continue")
    assert hooked.starts == 0

    repo.git("commit", "--amend", "-m", "Better words\n\nVibe: Fix a typo")
    repo.git("reset", "--hard", clean)
    repo.git("cherry-pick", "--no-commit", "side")
    assert "repeats" in hooked.git(repo, "commit").err
    assert tasks(repo) == []


def test_a_commit_made_inside_a_run_starts_nothing(scratch, hooked):
    repo = hooked.install(scratch.repo())

    hooked.git(repo, "commit", "--allow-empty", "-m", ASK, VIBE_INSIDE="1")

    assert hooked.starts == 0
    assert tasks(repo) == []
