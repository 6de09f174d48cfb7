"""Code that a person commits to a task's branch is checked before it lands."""

from tests.support.scratch import changes

BY_HAND = {"hello.txt": "By hand\n"}
NO_MODEL = {"script": {"kind": "command", "command": ["no-such-agent"]}}


def phases(report):
    return [phase["phase"] for phase in report["phases"]]


def test_a_commit_is_reviewed_even_after_a_checkpoint_and_in_another_clone(scratch, agent):
    repo = scratch.shared()
    repo.run(profile="trivial")
    repo.commit_on("vibe/t", BY_HAND)
    repo.vibe("push", "t")

    report = scratch.clone("other").report("merge", "t")

    assert phases(report) == ["validate", "qa", "merge"]
    assert "I committed changes by hand to hello.txt" in agent.prompts("reviewer")[1]
    assert scratch.origin.show("trunk", "hello.txt") == "By hand"


def test_a_commit_that_the_review_faults_does_not_merge(scratch, agent):
    agent.script(reviewer=[{}, changes("Rude")])
    repo = scratch.repo()
    repo.run(profile="trivial")
    repo.commit_on("vibe/t", BY_HAND)

    assert repo.report("merge", "t", code=None)["status"] == "blocked"
    assert repo.code_files("trunk") == ["README.md"]


def test_merging_the_base_in_is_no_new_code(scratch):
    repo = scratch.repo()
    repo.run(profile="trivial")
    repo.commit({"base.txt": "Newer\n"})
    repo.git("switch", "--quiet", "vibe/t")
    repo.git("merge", "--quiet", "--no-edit", "trunk")
    repo.git("switch", "--quiet", "trunk")

    assert phases(repo.report("merge", "t")) == ["merge"]


def test_an_approval_of_the_new_diff_holds_through_its_review(scratch):
    repo = scratch.repo(pipeline={"approvals": ["merge"], "auto_merge": True})
    repo.run(profile="trivial", code=3)
    repo.commit_on("vibe/t", BY_HAND)

    assert phases(repo.report("approve", "t")) == ["validate", "qa", "merge"]
    assert repo.show("trunk", "hello.txt") == "By hand"


def flagged_for_lack_of_a_model(scratch):
    repo = scratch.repo()
    repo.run(profile="trivial")
    repo.commit_on("vibe/t", BY_HAND)
    repo.configure(providers=NO_MODEL)
    assert "have not been reviewed" in repo.report("merge", "t", code=1)["flags"][0]
    return repo


def test_with_no_model_a_second_merge_overrides_the_flag_for_that_diff_alone(scratch):
    repo = flagged_for_lack_of_a_model(scratch)
    repo.commit_on("vibe/t", {"more.txt": "More\n"})

    assert repo.report("merge", "t", code=1)["status"] == "ready"
    assert repo.report("merge", "t")["status"] == "done"


def test_a_later_review_clears_the_flag(scratch):
    repo = flagged_for_lack_of_a_model(scratch)
    repo.configure()

    report = repo.report("merge", "t")

    assert report["status"] == "done"
    assert report["flags"] == []
