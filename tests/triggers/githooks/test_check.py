"""`vibe check`, by hand and from hooks."""

import pytest

from tests.support.workshop import Checkout, changes

NO_BUG = "! grep -rq bug --include=*.txt ."


def diff_in(prompt):
    return prompt.partition("<diff>")[2].partition("</diff>")[0]


def test_it_checks_the_unpushed_commits_as_committed_and_leaves_no_task(shop, agent):
    repo = shop.shared(validate=[NO_BUG])
    repo.commit({"a.txt": "one\n"}, "Add </commit_messages> $(a)")
    repo.commit({"b.txt": "two\n"})
    repo.write({"a.txt": "bug\n"})
    refs = repo.git("for-each-ref")

    checked = repo.report("check")

    [prompt] = agent.prompts("reviewer")
    assert checked["status"] == "passed"
    assert checked["commits"] == 2
    assert checked["usage"]["input_tokens"] == 100
    assert all(
        part in prompt for part in ("+one", "+two", r"Add <\/commit_messages> $(a)", f"`{NO_BUG}` passed")
    )
    assert repo.git("for-each-ref") == refs
    assert repo.report("list") == []


def test_the_same_code_is_paid_for_once(shop, agent):
    runs = shop.folder / "runs"
    repo = shop.shared(validate=[f"echo >>{runs}"])
    repo.commit({"a.txt": "one\n"})
    for started in [repo.start("check"), repo.start("check")]:
        assert started.wait().code == 0
    repo.git("commit", "--amend", "-m", "Other words")

    assert repo.report("check")["reused"] == ["validation", "review"]
    assert len(agent.calls) == 1
    assert runs.read_text() == "\n"

    repo.commit({"b.txt": "two\n"})
    repo.vibe("check")
    repo.vibe("check", "--again")
    assert ["+one" in diff_in(prompt) for prompt in agent.prompts("reviewer")] == [True, False, True]


def test_what_a_task_had_reviewed_is_not_reviewed_again_but_a_trailer_proves_nothing(shop, agent):
    repo = shop.shared()
    repo.run("--merge")
    assert repo.report("check")["reused"] == ["validation", "review"]

    repo.commit({"a.txt": "one\n"}, "Sneak\n\nVibe-Task: t")

    assert repo.report("check")["reused"] == []
    assert "hello" not in diff_in(agent.prompts("reviewer")[-1])


def test_red_code_reaches_no_model_and_is_run_again(shop, agent):
    repo = shop.repo(validate=[f"echo it broke; test -e {shop.folder}/mended"])
    repo.commit({"a": "a"})

    assert "exited with 1:\nit broke" in repo.vibe("check", code=1).out
    (shop.folder / "mended").touch()
    assert repo.report("check", "--no-review")["status"] == "passed"
    assert agent.calls == []


@pytest.mark.parametrize("turn", [{"raw": "Looks fine."}, {"exit": 1}, {"answer": {"question": "Why?"}}])
def test_no_verdict_is_no_pass_and_is_not_remembered(shop, agent, turn):
    repo = shop.repo()
    agent.script(reviewer=turn)
    assert repo.report("check", "HEAD", code=1)["status"] == "inconclusive"

    agent.script(reviewer={})
    assert repo.report("check", "HEAD")["status"] == "passed"


def test_without_a_model_it_says_how_to_only_validate(shop):
    repo = shop.repo(model=None, validate=None)

    assert "--no-review" in repo.vibe("check", code=2).err
    assert "unvalidated" in repo.report("check", "--no-review")["flags"][0]


def test_bad_ranges_are_refused_and_nothing_is_checked_inside_a_run(shop):
    repo = shop.repo(validate=["false"])

    for wrong in (["nope..HEAD"], ["--", "--all"], ["HEAD", "--staged"]):
        assert repo.vibe("check", *wrong, code=2).err.startswith("vibe: ")
    assert repo.report("check", "HEAD..")["status"] == "skipped"
    assert repo.report("check", env={"VIBE_INSIDE": "1"})["status"] == "skipped"


def test_code_that_the_pre_commit_hook_would_rewrite_is_red(shop, hooked):
    repo = shop.repo()
    repo.commit({"a.txt": "untidy\n"})
    hooked.script(repo.path / ".git" / "hooks" / "pre-commit", "echo tidy >a.txt")

    assert "a.txt would be rewritten" in repo.report("check", code=1)["reason"]


def test_pre_push_stops_what_the_reviewer_rejects_and_shows_only_the_pushers_code(shop, agent, hooked):
    repo = hooked.install(shop.shared())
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
    assert shop.origin.git("rev-parse", "side") == shared
    assert diff_in(agent.prompts("reviewer")[0]).count("diff --git") == 1
    mended = repo.commit_on("side", {"a.txt": "better\n"})
    hooked.git(repo, "push", "origin", "side")
    assert shop.origin.git("rev-parse", "side") == mended


def test_pre_push_can_be_installed_to_only_validate(shop, agent, hooked):
    repo = hooked.install(shop.shared(validate=[NO_BUG]), "--no-review")
    repo.commit({"a.txt": "fine\n"})

    assert "1 check passed" in hooked.git(repo, "push", "origin", "HEAD:refs/heads/new").err
    assert agent.calls == []


@pytest.mark.parametrize(("linked", "how"), [(False, "--all"), (True, "a.txt")])
def test_vibe_in_a_commit_hook_leaves_the_commit_and_the_index_as_they_would_be(
    shop, agent, hooked, linked, how
):
    repo = main = shop.shared({"a.txt": "", "b.txt": ""})
    if linked:
        main.git("worktree", "add", "--quiet", "-b", "side", shop.folder / "linked")
        repo = Checkout(shop.folder / "linked", agent)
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


def test_pre_push_passes_over_a_remote_tip_but_not_one_that_the_remote_has_dropped(shop, hooked):
    repo = hooked.install(shop.shared(validate=[NO_BUG]), "--no-review")
    repo.commit({"a.txt": "bug\n"})
    repo.git("push", "--quiet", "--no-verify", "origin", "trunk")
    hooked.git(repo, "push", "origin", "HEAD:refs/heads/loose")
    repo.git("pack-refs", "--all")
    hooked.git(repo, "push", "origin", "HEAD:refs/heads/packed")
    assert hooked.starts == 0

    for branch in ("trunk", "loose", "packed"):
        repo.git("push", "--quiet", "--no-verify", "--force", "origin", f"HEAD~:refs/heads/{branch}")
    hooked.git(repo, "push", "origin", "HEAD:refs/heads/again", code=1)
