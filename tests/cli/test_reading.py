"""The commands that only read, and shell completion."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.scratch import Checkout

FIELDS = {"task_id", "run_id", "branch", "status", "phase", "reason", "next", "flags", "seconds", "usage"}


@pytest.fixture
def repo(scratch, agent):
    repo = scratch.repo()
    agent.script(coder={"write": {"hello.txt": "hello\n"}})
    repo.run(task="greet")
    return repo


def on_a_terminal(repo, *arguments, **env):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "vibegit", *arguments]
    with subprocess.Popen(command, cwd=repo.path, env=os.environ | env, stdout=theirs):
        os.close(theirs)
        output = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while piece := os.read(ours, 65_536):
                output += piece
    os.close(ours)
    return output.decode()


def test_each_command_prints_plain_text_into_a_pipe_or_json_and_moves_no_ref(repo):
    refs = repo.git("for-each-ref")
    expected = {
        ("status", "gr"): ("Next: vibe merge greet", "subtasks"),
        ("show", "gr", "spec"): ("It greets.", "text"),
        ("diff", "gr"): ("+hello", "diff"),
        ("history", "gr"): ("phase_finished", "events"),
        ("logs", "gr", "planner"): ("planner", "logs"),
    }
    for arguments, (text, field) in expected.items():
        out, report = repo.vibe(*arguments).out, repo.report(*arguments)
        assert text in out
        assert "\x1b" not in out
        assert report.keys() >= FIELDS
        assert report[field]
    assert repo.vibe("list").out.splitlines()[1].split()[:3] == ["greet", "ready", "merge"]
    assert repo.report("list")[0].keys() >= FIELDS
    assert repo.git("for-each-ref") == refs


def test_a_piped_diff_applies(repo):
    subprocess.run(["git", "apply"], input=repo.vibe("diff", "greet").out.encode(), cwd=repo.path, check=True)

    assert (repo.path / "hello.txt").read_text() == "hello\n"


def test_an_unknown_task_document_or_log_gets_a_suggestion(repo):
    assert "Did you mean greet?" in repo.vibe("status", "gret", code=2).err
    assert "Did you mean plan?" in repo.vibe("show", "greet", "paln", code=2).err
    assert "planner" in repo.report("logs", "greet", "nothing", code=2)["error"]


def test_an_empty_list_says_how_to_start(scratch):
    repo = scratch.repo()

    assert "vibe run" in repo.vibe("list").out
    assert repo.report("list") == []


def test_list_warns_of_conflicts_in_colour_unless_no_color_is_set(repo, agent):
    agent.script(coder={"write": {"hello.txt": "hi\n"}})
    repo.run(task="other", profile="trivial")
    warning = "It would conflict with task other in hello.txt."

    other, greet = repo.report("list")
    assert greet["warnings"] == [warning]
    assert other["conflicts"] == [{"task": "greet", "paths": ["hello.txt"]}]
    assert f"\x1b[33mWarning for greet: {warning}" in on_a_terminal(repo, "list")
    plain = on_a_terminal(repo, "list", NO_COLOR="1")
    assert warning in plain
    assert "\x1b" not in plain


def test_completion_offers_task_ids_and_their_documents(scratch, repo):
    def offered(line, where=repo):
        env = {"_VIBE_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return where.vibe(env=env).out.split()

    repo.git("branch", "vibe/my-own")
    repo.commit_on("vibe/greet", {".vibe/tasks/greet/$(id) *.md": ""})

    assert offered("vibe status ") == ["greet"]
    assert offered("vibe approve g") == ["greet"]
    assert offered("vibe show gr q") == ["qa", "qa_report_1"]
    assert {"plan", "spec", "task"} <= set(offered("vibe show greet "))
    assert "*" not in offered("vibe show greet ")
    assert offered("vibe show nothing ") == []
    assert offered("vibe status ", Checkout(scratch.folder, scratch.agent)) == []
