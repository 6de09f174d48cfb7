"""Gates, edits and questions."""

import json
import os
import pty
import subprocess

import pytest

from tests.support.scratch import plan

ALL_GATES = {"approvals": ["spec", "Plan", "merge"]}


def editor(old, new):
    return {"VISUAL": f"sed -i.bak 's/{old}/{new}/'"}


def gate(report):
    return report["gate"] and report["gate"]["gate"]


def test_each_gate_waits_in_turn_and_an_approval_names_what_was_shown(scratch, agent):
    repo = scratch.repo(pipeline=ALL_GATES)

    assert gate(repo.run("--merge", code=3)) == "spec"
    assert agent.roles == ["gatherer"]
    assert gate(repo.report("approve", "t", "-m", "Keep it short", code=3)) == "plan"
    assert gate(repo.report("approve", "t", code=3)) == "merge"
    repo.vibe("merge", "t", code=1)
    assert repo.report("approve", "t")["status"] == "done"

    first = json.loads(repo.stored("approvals.json"))[0]
    assert first["shown"]["content"] == repo.git("rev-parse", "vibe/t:.vibe/tasks/t/spec.md")
    assert first["by"] == "Maintainer <maintainer@example.com>"
    assert first["via"] == "cli"
    assert "Keep it short" in agent.prompts("planner")[0]


def test_a_gate_is_announced_once_and_no_command_gets_past_it(scratch, agent):
    repo = scratch.repo(pipeline={"approvals": ["spec", "plan"]})
    assert gate(repo.run(profile="trivial", code=3)) == "plan"
    tip = repo.git("rev-parse", "vibe/t")

    repo.vibe("resume", "t", code=3)
    assert repo.git("rev-parse", "vibe/t") == tip
    assert [event["kind"] for event in repo.events()].count("approval_requested") == 1

    for command in (("restart", "t", "build"), ("requeue", "t")):
        assert gate(repo.report(*command, code=3)) == "plan"
    assert agent.roles == ["planner"]


@pytest.mark.parametrize(("profile", "producer"), [("simple", "gatherer"), ("standard", "writer")])
def test_a_rejected_spec_goes_back_to_its_producer_and_waits_again_even_if_unchanged(
    scratch, agent, profile, producer
):
    repo = scratch.repo(pipeline={"approvals": ["spec"]})
    repo.run(profile=profile, code=3)
    before = len(agent.calls)

    report = repo.report("reject", "t", "-m", "Also say goodbye", code=3)

    assert gate(report) == "spec"
    assert agent.roles[before:] == [producer]
    assert "Also say goodbye" in agent.calls[-1]["prompt"]


def test_a_rejected_merge_is_a_high_issue_that_forces_a_fix_in_any_profile(scratch, agent):
    agent.script(fixer={"write": {"hello.txt": "Hello\n"}})
    repo = scratch.repo(pipeline={"approvals": ["merge"]})
    old = repo.run(profile="trivial", code=3)["gate"]["content"]

    report = repo.report("reject", "t", "-m", "Use a capital", code=3)

    assert agent.roles[-2:] == ["fixer", "reviewer"]
    assert "Use a capital (high)" in agent.prompts("fixer")[0]
    assert report["gate"]["content"] != old


def test_a_merge_approval_survives_a_clean_update_but_not_a_change_of_white_space(scratch, agent):
    agent.script(hello={"write": {"f.txt": "1\n2\n3\n4\nfive\n"}})
    repo = scratch.repo({"f.txt": "1\n2\n3\n4\n5\n"}, pipeline={"approvals": ["merge"]})
    repo.run(code=3)
    repo.vibe("approve", "t", "--no-resume")
    repo.commit({"f.txt": "0\n1\ntwo\n3\n4\n5\n"})
    repo.git("switch", "--quiet", "vibe/t")
    repo.git("merge", "--quiet", "--no-edit", "trunk")
    repo.git("switch", "--quiet", "trunk")
    assert repo.report("resume", "t")["status"] == "ready"

    repo.commit_on("vibe/t", {"f.txt": "0\n1\ntwo\n3\n4\n  five\n"})

    assert gate(repo.report("merge", "t", code=1)) == "merge"


def test_an_edited_plan_is_the_truth_and_needs_one_approval(scratch, agent):
    repo = scratch.repo(pipeline={"approvals": ["plan"]})
    repo.run(code=3)

    assert gate(repo.report("edit", "t", "plan", env=editor("hello", "howdy"))) == "plan"
    report = repo.report("approve", "t")

    assert report["status"] == "ready"
    assert repo.code_files("vibe/t") == ["README.md", "howdy.txt"]
    assert agent.roles.count("planner") == 1


def test_a_plan_edited_by_commit_as_windows_saves_it_keeps_the_subtasks_that_it_leaves_alone(scratch, agent):
    agent.script({"b": {"sh": "echo b >> b.txt"}}, planner=plan("a", "b"))
    repo = scratch.repo(pipeline={"approvals": ["plan"]})
    repo.run(code=3)
    repo.vibe("approve", "t", "--no-resume")
    repo.vibe("resume", "t", "--until", "build")
    text = repo.stored("plan.md") + "\n\nDo it better.\n\n### c\n- depends on: A\n"
    repo.commit_on("vibe/t", {".vibe/tasks/t/plan.md": "\ufeff" + text.replace("\n", "\r\n")})

    assert gate(repo.report("resume", "t", code=3)) == "plan"
    repo.vibe("approve", "t")

    assert [len(agent.prompts(title)) for title in "abc"] == [1, 2, 1]


def test_an_edited_spec_reopens_later_gates_and_the_plan_is_brought_in_line(scratch, agent):
    repo = scratch.repo(pipeline={"approvals": ["plan"]})
    repo.run(code=3)
    repo.vibe("approve", "t", "--no-resume")

    repo.vibe("edit", "t", "spec", env=editor("It greets.", "It bows."))

    assert json.loads(repo.stored("spec.json"))["requirements"] == ["It bows."]
    assert gate(repo.report("resume", "t", code=3)) == "plan"
    assert "It bows." in agent.prompts("planner")[1]


def test_an_unusable_edit_changes_nothing_and_is_not_lost(scratch):
    repo = scratch.repo()
    repo.run("--dry-run")
    tip = repo.git("rev-parse", "vibe/t")

    error = repo.vibe(
        "edit",
        "t",
        "plan",
        env=editor("### 1. hello", "My thoughts") | {"TMPDIR": str(scratch.folder)},
        code=2,
    ).err

    assert "no subtask" in error
    assert "Set EDITOR" in repo.vibe("edit", "t", "plan", code=2).err
    assert "My thoughts" in (scratch.folder / error.split("Your text is in ")[1].strip()).read_text()
    assert repo.git("rev-parse", "vibe/t") == tip


@pytest.mark.parametrize("asker", ["planner", "hello", "reviewer"])
def test_any_role_may_ask_and_gets_its_answer(scratch, agent, asker):
    then = {"write": {"hello.txt": ""}} if asker == "hello" else {}
    agent.script({asker: [{"answer": {"question": "Which language?"}}, then]})
    repo = scratch.repo()
    waiting = repo.run(profile="trivial", code=3)
    assert waiting["question"] == "Which language?"
    assert waiting["next"] == 'vibe answer t "TEXT"'
    repo.vibe("resume", "t", code=3)

    report = repo.report("answer", "t", "French, please")

    assert report["status"] == "ready"
    assert report["subtasks"][0]["attempts"] == 1
    assert len(agent.calls) == 4
    assert "French, please" in agent.prompts(asker)[1]
    assert any(event["kind"] == "question_answered" for event in repo.events())


def test_on_a_terminal_a_gate_shows_the_document_and_asks_in_place(scratch, agent):
    agent.script(planner=[plan("first \x1b]0;title\x07"), plan("second")])
    repo = scratch.repo(pipeline={"approvals": ["plan"]})
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"r\nThink again\na\n")
    arguments = ["vibe", "run", "Greet", "--id", "t", "--complexity", "trivial"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)

    with subprocess.Popen(
        arguments, cwd=repo.path, env={**os.environ, "TERM": "xterm"}, **streams
    ) as process:
        os.close(terminal)
        screen = read_all(keyboard)

    assert process.returncode == 0
    assert all(part in screen for part in (b"### 1. first \\x1b]0;title", b"### 1. second", b"[a]pprove"))
    assert b"\x1b]0;" not in screen
    assert [one["verdict"] for one in json.loads(repo.stored("approvals.json"))] == ["rejected", "approved"]


def read_all(descriptor):
    screen = b""
    try:
        while piece := os.read(descriptor, 65_536):
            screen += piece
    except OSError:  # how Linux says that the other end is closed
        pass
    os.close(descriptor)
    return screen


def test_the_history_files_decisions_under_their_gate(scratch):
    repo = scratch.repo(pipeline={"approvals": ["plan"]})
    repo.run(code=3)
    repo.vibe("reject", "t", "-m", "Again", code=3)
    repo.vibe("approve", "t")

    assert [one["phase"] for one in repo.events() if "approval" in one["kind"]] == ["plan gate"] * 4
