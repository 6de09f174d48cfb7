"""What holds in any flow, whatever its steps and roles are called."""

import json

import pytest

from tests.support.scratch import plan

FLOW = """
[[steps]]
name = "plan"
role = "{planner}"

[[steps]]
name = "{build}"
kind = "build"
role = "coder"
on.unchanged = "done"
on.failed = "failed"
on.plan_inconsistent = "blocked"

[[steps]]
name = "{check}"
kind = "commands"
on.red = "blocked"
"""
RUN = ".vibe/tasks/t/run.json"
SPEC = {"summary": "Greet.", "requirements": ["It greets."], "acceptance": ["It says hello."]}


def with_flow(scratch, planner="planner", build="build", check="validate", **config):
    repo = scratch.repo(**config)
    repo.write(
        {
            ".vibe/flows/own.toml": FLOW.format(planner=planner, build=build, check=check),
            ".vibe/agents/designer.toml": 'answer = "spec_and_plan"\nprompt = "Design it."\n',
        }
    )
    return repo


def test_a_step_called_unvalidated_leaves_that_flag_up(scratch):
    report = with_flow(scratch, check="unvalidated", validate=None).run("--flow", "own", "--merge")

    assert "unvalidated" in report["flags"][0]
    assert report["status"] == "ready"


def test_a_step_called_subtasks_leaves_that_flag_up(scratch, agent):
    agent.script(planner=plan("a", "b"), b={"answer": {"status": "failed", "summary": "It cannot be done."}})

    report = with_flow(scratch, build="subtasks").run("--flow", "own", "--merge")

    assert "Not every subtask was built" in report["flags"][0]


@pytest.mark.parametrize("key", ["validate", "step validate"])
def test_a_stored_flag_of_a_step_falls_when_the_step_passes(scratch, key):
    repo = with_flow(scratch)
    repo.run("--flow", "own", "--until", "build")
    state = json.loads(repo.stored("run.json")) | {"flags": {key: "A restart skipped validate."}}
    repo.commit_on("vibe/t", {RUN: json.dumps(state)})

    assert repo.report("resume", "t")["flags"] == []


@pytest.fixture
def designed(scratch, agent):
    agent.script(designer={"answer": {"spec": SPEC, "subtasks": [{"title": "hello"}]}})
    repo = with_flow(scratch, planner="designer")
    repo.run("--flow", "own")
    return repo


def test_an_edited_plan_is_built_though_its_author_also_wrote_the_spec(designed):
    edited = designed.stored("plan.md").replace("hello", "goodbye")
    designed.commit_on("vibe/t", {".vibe/tasks/t/plan.md": edited})

    assert designed.report("merge", "t", code=1)["status"] == "waiting"
    designed.vibe("resume", "t")

    assert "goodbye.txt" in designed.files("vibe/t")


def test_another_task_can_build_the_plan_of_such_an_author(designed):
    designed.vibe("run", "--id", "again", "--resume-from", "t", "--resume-stage", "build")

    assert "hello.txt" in designed.files("vibe/again")
