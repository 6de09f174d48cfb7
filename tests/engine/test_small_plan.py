"""A task that the rule calls trivial gets its plan from the engine."""

import json

import pytest

TYPO = "Fix a typo in the README"


def planned_files(repo):
    return json.loads(repo.stored("plan.json"))["phases"][0]["subtasks"][0]["files"]


def test_a_typo_takes_a_coder_and_a_reviewer(scratch, agent):
    repo = scratch.repo()

    report = repo.run("--merge", text=TYPO, profile=None)

    assert agent.roles == ["coder", "reviewer"]
    assert report["status"] == "done"
    assert [subtask["title"] for subtask in report["subtasks"]] == [TYPO]


@pytest.mark.parametrize(("text", "profile"), [(TYPO, "trivial"), ("Rename a to b", None)])
def test_the_option_and_the_rules_other_profile_keep_their_planner(scratch, agent, text, profile):
    scratch.repo().run("--until", "plan", text=text, profile=profile)

    assert agent.roles[-1] == "planner"


@pytest.mark.parametrize(
    ("text", "files"),
    [
        (TYPO, ["README.md"]),
        ("Fix the typos in `docs/use.md` and ./README.md.", ["docs/use.md", "README.md"]),
        ("Fix a typo in docs, ../outside, /etc/passwd and gone.md", []),
    ],
)
def test_the_plan_names_the_tracked_files_that_the_task_names(scratch, text, files):
    repo = scratch.repo({"README.md": "Helo\n", "docs/use.md": "Helo\n"})

    repo.run("--until", "plan", text=text, profile=None)

    assert planned_files(repo) == files


def test_a_rejected_plan_goes_to_the_planner(scratch, agent):
    repo = scratch.repo(pipeline={"approvals": ["plan"]})
    assert repo.run(text=TYPO, profile=None, code=3)["gate"]["shows"] == "plan"
    assert agent.roles == []

    repo.vibe("reject", "t", "-m", "Look in the docs too", code=3)

    assert agent.roles == ["planner"]
    assert "Look in the docs too" in agent.prompts("planner")[0]


def test_a_plan_that_the_coder_cannot_build_goes_to_the_planner(scratch, agent):
    agent.script(
        {TYPO: {"answer": {"status": "plan_inconsistent", "summary": "It is larger than it looks."}}}
    )

    report = scratch.repo().run(text=TYPO, profile=None)

    assert agent.roles == ["coder", "planner", "coder", "reviewer"]
    assert report["status"] == "ready"
