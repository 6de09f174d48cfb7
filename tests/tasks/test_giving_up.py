"""A finished change that its author does not want."""

import pytest

pytestmark = pytest.mark.slow


def test_a_ready_task_is_given_up_and_can_be_taken_up_again(scratch, agent):
    repo = scratch.repo()
    repo.run(profile="trivial")
    calls = agent.roles

    refusal = repo.report("reject", "t", "-m", "No", code=2)["error"]
    assert "vibe respin t -m" in refusal
    assert "vibe cancel t" in refusal
    assert "vibe cancel t" in repo.report("clean")["kept"]["vibe/t"]

    assert repo.report("cancel")["status"] == "cancelled"
    assert repo.report("merge", "t", code=None)["next"] == "vibe resume t"
    assert repo.code_files("trunk") == ["README.md"]
    assert "git branch -D vibe/t" in repo.report("clean")["kept"]["vibe/t"]

    assert repo.report("resume")["status"] == "ready"
    assert agent.roles == calls

    repo.vibe("cancel", "t")
    repo.git("branch", "-D", "vibe/t")
    repo.run(task="wanted", profile="trivial")
    assert repo.report("merge")["task_id"] == "wanted"
    assert repo.refusal("cancel", "wanted") == "finished"
