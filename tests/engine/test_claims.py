"""Nothing counts as answered, proven or merged that is not."""

import subprocess

import pytest

from tests.support.scratch import plan

CUT = '{"phases": [{"name": "A", "subtasks": [{"title": "first"}]}, {"name": "B", "subtasks": [{"title": "sec'
QUOTING = (
    'It always returns {"verdict": "ok"}.\n{"verdict": "changes_requested", "issues": [{"severity": "high"}]}'
)


def test_a_part_of_a_plan_that_was_cut_off_is_not_built(scratch, agent):
    agent.script(planner=[{"raw": CUT}, plan("whole")])

    assert [subtask["title"] for subtask in scratch.repo().run(profile="trivial")["subtasks"]] == ["whole"]


def test_a_quoted_verdict_does_not_replace_a_faulty_one(scratch, agent):
    agent.script(reviewer={"raw": QUOTING})

    assert scratch.repo().run(profile="trivial", code=3)["status"] == "blocked"


def test_a_question_with_a_summary_is_a_question(scratch, agent):
    agent.script(gatherer={"answer": {"summary": "I cannot tell yet.", "question": "Which language?"}})

    assert scratch.repo().run(code=3)["question"] == "Which language?"


def test_every_command_of_a_criterion_must_pass(scratch, agent):
    criteria = [{"criterion": "1", "command": command} for command in ("false", "ls hello.txt")]
    agent.script(verifier={"answer": {"verdict": "passed", "criteria": criteria}})

    assert (
        "command fails"
        in scratch.repo(pipeline={"max_qa_rounds": 1}).run(profile="standard", code=3)["reason"]
    )


@pytest.mark.parametrize(
    ("criteria", "flag"), [([], "nothing was shown"), (["It greets."], "No passing command")]
)
def test_no_commands_prove_nothing(scratch, agent, criteria, flag):
    spec = {"answer": {"summary": "Greet.", "acceptance": criteria}}
    agent.script(gatherer=spec, writer=spec, verifier={"answer": {"verdict": "passed"}})
    repo = scratch.repo()

    assert flag in repo.run("--merge", profile="standard")["flags"][0]
    repo.vibe("verify", "t", code=1)


def test_a_conflict_that_can_have_no_markers_is_not_resolved_by_doing_nothing(scratch, agent):
    start = b"\0one\n"
    agent.script(coder={"sh": "sed -i s/one/task/ m.txt"}, resolver={"answer": {"status": "unchanged"}})
    repo = scratch.repo({"m.txt": start}, pipeline={"merge_strategy": "assisted"})
    repo.run(profile="trivial")
    repo.commit({"m.txt": start.replace(b"one", b"base")})

    assert "Conflicts remain in m.txt" in repo.report("merge", "t", code=1)["reason"]


def test_a_change_that_is_all_in_protected_paths_is_flagged_and_can_be_applied(scratch, agent):
    agent.script(coder={"write": {".github/workflows/ci.yml": "on: push\n"}})
    repo = scratch.repo()

    assert "All of the change was left out." in repo.run("--merge", profile="trivial")["flags"]
    patch = repo.vibe("diff", "t", "--protected").out
    subprocess.run(["git", "apply"], cwd=repo.path, input=patch, text=True, check=True)
    assert (repo.path / ".github/workflows/ci.yml").read_text() == "on: push\n"
