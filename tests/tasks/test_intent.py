"""A command has the effect that the person meant, and no more."""

import json

import pytest

from tests.support.scratch import plan

GATED = {"approvals": ["plan"]}


def test_a_late_approval_of_the_plan_does_not_open_the_merge_gate(scratch):
    repo = scratch.shared(pipeline={"push": True, "approvals": ["plan", "merge"], "auto_merge": True})
    repo.run(profile="trivial", code=3)
    late = scratch.clone("late")
    repo.vibe("approve", "t", code=3)

    assert "now waits at the merge gate" in late.vibe("approve", "t", code=2).err
    assert scratch.origin.code_files("trunk") == ["README.md"]


def test_a_whole_id_on_the_remote_beats_the_start_of_one_here(scratch):
    repo = scratch.shared(pipeline=GATED)
    other = scratch.clone("other")
    other.run(task="12", profile="trivial", code=3)
    repo.run("--push", task="1", profile="trivial", code=3)

    assert other.report("status", "1")["task_id"] == "1"


def test_a_dry_run_stays_one_through_a_question(scratch, agent):
    agent.script(planner=[{"answer": {"question": "Which?"}}, plan("hello")])
    repo = scratch.repo(pipeline={"auto_merge": True})
    repo.run("--dry-run", profile="trivial", code=3)

    assert repo.report("answer", "t", "That")["status"] == "paused"
    assert "coder" not in agent.roles
    assert repo.report("resume", "t")["status"] == "done"


def test_merge_builds_nothing_for_an_edited_spec(scratch, agent):
    repo = scratch.repo()
    repo.run()
    repo.commit_on("vibe/t", {".vibe/tasks/t/spec.md": repo.stored("spec.md") + "\n2. More.\n"})
    calls = len(agent.calls)

    assert repo.report("merge", "t", code=1)["next"] == "vibe resume t"
    assert len(agent.calls) == calls
    assert repo.report("resume", "t")["status"] == "ready"


def test_a_plan_that_is_edited_after_the_spec_is_kept(scratch, agent):
    repo = scratch.repo(pipeline=GATED)
    repo.run(code=3)
    repo.vibe("edit", "t", "spec", env={"GIT_EDITOR": "sed -i s/greets/waves/"})
    repo.vibe("edit", "t", "plan", env={"GIT_EDITOR": "sed -i s/hello/mine/"})

    repo.vibe("approve", "t")

    assert agent.roles.count("planner") == 1
    assert repo.code_files("vibe/t") == ["README.md", "mine.txt"]


def test_an_approval_can_be_taken_back_and_a_rejection_added_to(scratch, agent):
    repo = scratch.repo(pipeline=GATED)
    repo.run(profile="trivial", code=3)
    repo.vibe("approve", "t", "--no-resume")
    repo.vibe("reject", "t", "-m", "First", "--no-resume")

    repo.vibe("reject", "t", "-m", "Second, caf\udce9", code=3)

    assert all(part in agent.prompts("planner")[1] for part in ("First", "Second, caf?"))


def test_a_jump_over_the_build_is_flagged(scratch, agent):
    agent.script(planner=plan("one", "two", parallel=False))
    repo = scratch.repo(pipeline={"auto_merge": True})
    repo.run("--max-tokens", "200", profile="trivial", code=3)
    repo.vibe("resume", "t", "--max-tokens", "9999", "--until", "plan")

    assert repo.report("restart", "t", "validate")["flags"] == ["A restart skipped build."]
    seeded = repo.report("run", "--resume-from", "t", "--resume-stage", "qa")
    assert seeded["status"] == "ready"
    assert "never built" in seeded["flags"][0]


@pytest.mark.parametrize("name", ["._notes.md", ".#notes.md"])
def test_an_editors_side_file_is_no_memory(scratch, name):
    repo = scratch.repo()
    repo.write({f".vibe/memory/{name}": b"\0\5\x16\7"})

    assert repo.run(profile="trivial")["status"] == "ready"


def test_memory_that_cannot_be_read_is_refused_before_any_call(scratch, agent):
    repo = scratch.repo()
    repo.write({".vibe/memory/notes.md": b"caf\xe9"})

    assert "notes.md" in repo.run(profile=None, code=2)["error"]
    assert agent.calls == []


def test_a_rejection_takes_back_the_approval_and_leaves_the_unread_gate_behind_it_alone(scratch, agent):
    agent.script(planner={"answer": plan("hello")["answer"] | {"spec": "Greet."}})
    repo = scratch.repo(pipeline={"approvals": ["spec", "plan"]})
    repo.run("--tag", "small", code=3)
    repo.vibe("approve", "t", "--no-resume")

    repo.vibe("reject", "t", "-m", "The spec is wrong", "--no-resume")

    last = json.loads(repo.stored("approvals.json"))[-1]
    assert last["shown"]["gate"] == "spec"
    assert last["verdict"] == "rejected"


def test_a_clone_that_lacks_the_tasks_flow_can_cancel_it(scratch):
    repo = scratch.shared()
    repo.write({".vibe/flows/own.toml": '[[steps]]\nname = "spec"\nrole = "gatherer"\n'})
    repo.run("--queue", "--push", "--flow", "own")

    assert scratch.clone("other").report("cancel", "t")["status"] == "cancelled"
