"""Commands that leave out the task's id."""

import pytest

pytestmark = pytest.mark.slow


def test_a_whole_task_needs_no_id(scratch, agent):
    question = {"answer": {"question": "Which greeting?"}}
    agent.script(planner=[question, {}])
    repo = scratch.repo(pipeline={"approvals": ["plan"]})
    assert repo.refusal("status") == "unknown_task"
    repo.run(task="greeting", code=3)

    assert repo.refusal("answer", "greet") == "missing_argument"
    assert repo.refusal("answer", "greetx", "Hello") == "unknown_task"
    repo.vibe("answer", "Say hello", code=3)
    assert "hello" in repo.vibe("show", "plan").out
    assert {path.rpartition("-")[2] for path in repo.report("logs", "planner")["logs"]} == {"planner.log"}
    repo.vibe("approve")
    assert repo.refusal("restart", "greeting") == "missing_argument"
    assert repo.refusal("merge", "") == "unknown_task"

    assert repo.report("merge")["status"] == "done"


def test_with_several_tasks_nothing_is_done(scratch):
    repo = scratch.repo()
    repo.run(task="first", profile="trivial")
    repo.run("--queue", task="second")

    refusal = repo.report("merge", code=2)

    assert refusal["code"] == "ambiguous_task"
    assert {"first", "second"} <= set(refusal["error"].split())
    assert repo.git("rev-list", "--count", "trunk") == "1"
    assert repo.report("cancel")["task_id"] == "second"
    assert repo.refusal("merge") == "ambiguous_task"
    repo.run("--queue", task="third")
    assert repo.report("cancel")["task_id"] == "third"


def test_when_no_task_fits_it_says_so_and_reading_takes_the_last_merged(scratch, agent):
    repo = scratch.repo()
    for task in ("first", "second"):
        agent.script(hello={"write": {task: task}})
        repo.run(task=task, profile="trivial")

    assert repo.report("resume", code=2)["error"].startswith("No task is unfinished.")

    repo.vibe("merge", "second")
    repo.vibe("merge", "first")
    assert repo.report("status")["task_id"] == "first"
    assert repo.refusal("apply") == "ambiguous_task"


def test_someone_elses_task_is_read_but_not_changed(scratch):
    scratch.shared().run("--queue", "--push")
    other = scratch.clone("other")
    colleague = {"GIT_AUTHOR_EMAIL": "other@example.com"}

    assert other.report("status", env=colleague)["task_id"] == "t"
    assert other.refusal("cancel", env=colleague) == "ambiguous_task"
