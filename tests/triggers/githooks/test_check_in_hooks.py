"""`vibe check` in git hooks."""

import pytest

from tests.support.scratch import Checkout, changes

NO_BUG = "! grep -rq bug --include=*.txt ."


def diff_in(prompt):
    return prompt.partition("<diff>")[2].partition("</diff>")[0]


def test_code_that_the_pre_commit_hook_would_rewrite_is_red(scratch, hooked):
    repo = scratch.repo()
    repo.commit({"a.txt": "untidy\n"})
    hooked.script(repo.path / ".git" / "hooks" / "pre-commit", "echo tidy >a.txt")

    assert "a.txt would be rewritten" in repo.report("check", code=1)["reason"]


def test_pre_push_stops_what_the_reviewer_rejects_and_shows_only_the_pushers_code(scratch, agent, hooked):
    repo = hooked.install(scratch.shared())
    repo.git("switch", "--quiet", "-c", "side")
    shared = repo.commit({"old.txt": "pushed before\n"})
    repo.commit_on("trunk", {"theirs.txt": "merged in\n"})
    repo.git("push", "--quiet", "--no-verify", "origin", "trunk", "side")
    repo.git("merge", "--quiet", "--no-edit", "trunk")
    repo.commit({"a.txt": "one\n"})
    repo.git("switch", "--quiet", "trunk")
    agent.script(reviewer=[changes("It \x1b[2Jleaks"), {}])

    refused = hooked.git(repo, "push", "origin", "side", code=1)

    assert r"It \x1b[2Jleaks" in refused.err
    assert scratch.origin.git("rev-parse", "side") == shared
    assert diff_in(agent.prompts("reviewer")[0]).count("diff --git") == 1
    mended = repo.commit_on("side", {"a.txt": "better\n"})
    hooked.git(repo, "push", "origin", "side")
    assert scratch.origin.git("rev-parse", "side") == mended


def test_pre_push_can_be_installed_to_only_validate(scratch, agent, hooked):
    repo = hooked.install(scratch.shared(validate=[NO_BUG]), "--no-review")
    repo.commit({"a.txt": "fine\n"})

    assert "1 check passed" in hooked.git(repo, "push", "origin", "HEAD:refs/heads/new").err
    assert agent.calls == []


@pytest.mark.parametrize(("linked", "how"), [(False, "--all"), (True, "a.txt")])
def test_vibe_in_a_commit_hook_leaves_the_commit_and_the_index_as_they_would_be(
    scratch, agent, hooked, linked, how
):
    repo = main = scratch.shared({"a.txt": "", "b.txt": ""})
    if linked:
        main.git("worktree", "add", "--quiet", "-b", "side", scratch.folder / "linked")
        repo = Checkout(scratch.folder / "linked", agent)
    hooked.script(
        main.path / ".git" / "hooks" / "pre-commit",
        'vibe check --staged && vibe run "Fix a typo" --id t',
    )
    agent.script(reviewer={"sh": "echo litter >litter && git add -A"})
    repo.write({"a.txt": "mine\n", "b.txt": "staged\n"})
    repo.git("add", "b.txt")

    hooked.git(repo, "commit", "-m", "Mine", how)

    assert repo.git("show", "--name-only", "--format=").split() == ["a.txt", "b.txt"][: 1 if linked else 2]
    assert repo.git("status", "--porcelain") == ("M  b.txt" if linked else "")
    seen = diff_in(agent.prompts("reviewer")[0])
    assert "+mine" in seen
    assert ("+staged" in seen) == (not linked)
    assert repo.show("vibe/t", "hello.txt") == "hello"


def test_pre_push_passes_over_a_remote_tip_but_not_one_that_the_remote_has_dropped(scratch, hooked):
    repo = hooked.install(scratch.shared(validate=[NO_BUG]), "--no-review")
    repo.commit({"a.txt": "bug\n"})
    repo.git("push", "--quiet", "--no-verify", "origin", "trunk")
    hooked.git(repo, "push", "origin", "HEAD:refs/heads/loose")
    repo.git("pack-refs", "--all")
    hooked.git(repo, "push", "origin", "HEAD:refs/heads/packed")
    assert hooked.starts == 0

    for branch in ("trunk", "loose", "packed"):
        repo.git("push", "--quiet", "--no-verify", "--force", "origin", f"HEAD~:refs/heads/{branch}")
    hooked.git(repo, "push", "origin", "HEAD:refs/heads/again", code=1)
