"""Tags, the second opinion, and memory."""

import json

import pytest

from tests.support.scratch import changes, plan

SMALL_PLAN = {
    "answer": plan("hello")["answer"] | {"spec": {"summary": "Greet.", "acceptance": ["It greets."]}}
}
SECOND = {"second_opinion": "script/other"}


def test_small_has_one_call_for_spec_and_plan_and_keeps_its_gates_and_verify(scratch, agent):
    agent.script(planner=SMALL_PLAN)
    repo = scratch.repo(pipeline={"approvals": ["spec"]})
    assert repo.run("--tag", "[Small]", profile="complex", code=3)["gate"]["gate"] == "spec"

    report = repo.report("approve", "t")

    assert agent.roles == ["planner", "coder", "reviewer", "verifier"]
    assert "keep the review shallow" in agent.prompts("reviewer")[0]
    assert report["flags"] == []
    assert report["tags"] == ["small"]


def test_under_small_a_rejected_spec_goes_to_the_planner_and_waits_again(scratch, agent):
    answers = ({"spec": {"summary": text}, "subtasks": [{"title": "hello"}]} for text in ("Shout.", "Wave."))
    agent.script(planner=[{"answer": answer} for answer in answers])
    repo = scratch.repo(pipeline={"approvals": ["spec"]})
    repo.run("--tag", "small", code=3)

    for _ in range(2):  # the second time, the same spec comes back
        assert repo.report("reject", "t", "-m", "Too loud", code=3)["gate"]["gate"] == "spec"

    assert agent.roles == ["planner"] * 3
    assert "Too loud" in agent.prompts("planner")[1]
    assert "Wave." in repo.stored("spec.md")


def test_under_small_a_persons_edit_of_the_spec_outlives_the_next_plan(scratch, agent):
    agent.script(planner=SMALL_PLAN)
    repo = scratch.repo()
    repo.run("--tag", "small", "--dry-run")
    repo.commit_on("vibe/t", {".vibe/tasks/t/spec.md": "Bow.\n"})

    repo.vibe("resume", "t")

    assert repo.stored("spec.md") == "Bow."
    assert agent.roles.count("planner") == 2


@pytest.mark.parametrize(
    ("tag", "profile", "dropped"),
    [
        ("vibe-skip-review", "standard", ["qa"]),
        ("SKIP-TEST", "standard", ["validate", "verify"]),
        ("skip-test", "simple", ["validate"]),
    ],
)
def test_a_check_that_a_tag_drops_is_an_event_and_a_flag(scratch, tag, profile, dropped):
    repo = scratch.repo(validate=["true" if "review" in tag else "no-such-runner"])

    report = repo.run("--tag", tag, "--merge", profile=profile)

    assert [flag.split()[-1] for flag in report["flags"]] == [f"{phase}." for phase in dropped]
    assert not {phase["phase"] for phase in report["phases"]} & set(dropped)
    assert [event["message"] for event in repo.events() if event["kind"] == "flag_raised"] == report["flags"]
    assert report["status"] == "ready"
    assert "FLAG: The tag" in repo.vibe("merge", "t").out


@pytest.mark.parametrize(("at_intake", "later"), [(False, True), (True, False)])
def test_tags_are_ignored_while_fast_path_is_off(scratch, agent, at_intake, later):
    repo = scratch.repo(pipeline={"fast_path": at_intake})
    repo.run("--tag", "skip-review", "--queue")
    repo.configure(pipeline={"fast_path": later})

    assert repo.report("resume", "t")["flags"] == []
    assert agent.roles[-1] == "reviewer"


def test_a_second_opinion_is_merged_in_and_the_stricter_verdict_wins(scratch, agent):
    objection = json.dumps(changes("Rude")["answer"])
    strict = f"[ $VIBE_MODEL = other ] && [ ! -e fixer.txt ] && echo '{objection}'"
    agent.script(reviewer={"sh": f"""{strict} || echo '{{"verdict": "approved"}}'""", "raw": ""})
    agent.script(fixer={"write": {"fixer.txt": ""}})
    repo = scratch.repo(model="script/usual", pipeline=SECOND)

    assert repo.run()["status"] == "ready"

    assert agent.roles[3:] == ["reviewer", "reviewer", "fixer", "reviewer", "reviewer"]
    assert "reviewer: approved" in repo.stored("qa_report_1.md")
    assert "From second-opinion" in repo.stored("qa_report_1.md")


def test_a_second_opinion_that_says_nothing_blocks_the_run(scratch, agent):
    agent.script(
        reviewer={"sh": """[ "$VIBE_MODEL" = other ] || echo '{"verdict": "approved"}'""", "raw": ""}
    )

    assert "inconclusive" in scratch.repo(pipeline=SECOND).run(code=3)["reason"]


def test_small_drops_the_second_opinion_and_says_so(scratch, agent):
    agent.script(planner=SMALL_PLAN)

    report = scratch.repo(pipeline=SECOND).run("--tag", "small")

    assert agent.roles.count("reviewer") == 1
    assert report["flags"] == ["The tag small dropped the second opinion."]


def test_prompts_get_the_related_entries_of_the_projects_memory(scratch, agent):
    agent.script(reviewer=[changes("Hmm"), {}])
    repo = scratch.repo()
    repo.write(
        {".vibe/memory/lessons.md": "\ufeff- Greetings end in a newline.\r\n- Migrations need a lock.\r\n"}
    )

    repo.run(profile=None)

    knows = {call["role"] for call in agent.calls if "Greetings end in a newline." in call["prompt"]}
    assert knows == set(agent.roles) - {"assessor"}
    assert "Migrations" not in str(agent.calls)
