"""The Python API drives the same tasks as the command line."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.support.afterwards import Dial
from vibegit import AgentError, Status, TaskHeld, Usage, Vibe, VibeError
from vibegit.errors import Paused

ANSWERS = {
    "planner": {"subtasks": [{"title": "hello"}]},
    "coder": {"status": "done"},
    "reviewer": {"verdict": "approved"},
}


def play(call, prompt):
    if call.role == "coder":
        (call.worktree / f"{call.variables['VIBE_TASK']}.txt").write_text("hello\n")
    call.spend(Usage(input_tokens=5))
    return json.dumps(ANSWERS[call.role])


def test_a_rejection_and_an_answer_reach_the_planner_and_the_command_line_finishes_the_task(scratch, agent):
    agent.script(planner=[{}, {"answer": {"question": "Which language?"}}, {}])
    repo = scratch.repo(pipeline={"approvals": ["plan"]})
    vibe = Vibe(repo.path)

    assert vibe.run("Greet", id="t", complexity="trivial").gate.shows == "plan"
    assert vibe.reject("t", "Too terse").question == "Which language?"
    gate = vibe.answer("t", "Welsh").gate
    with pytest.raises(VibeError):
        vibe.approve("t", content="0" * 40)
    vibe.approve("t", content=gate.content, resume=False)
    repo.vibe("resume", "t")

    assert all(words in agent.prompts("planner")[-1] for words in ("Too terse", "Welsh"))
    assert vibe.status("t").status == Status.READY
    assert "+hello" in vibe.diff("t")
    assert [decision["via"] for decision in json.loads(repo.stored("approvals.json"))] == ["api", "api"]


def test_verify_passes_until_the_code_changes(scratch):
    repo = scratch.repo()
    vibe = Vibe(repo.path)
    vibe.run("Greet", id="t", complexity="standard")

    verified = vibe.verify("t")
    repo.commit_on("vibe/t", {"hello.txt": "changed\n"})

    assert verified.faults == ()
    assert verified.evidence.criteria[0].status == "proven"
    assert "no longer the code that was checked" in vibe.verify("t").faults[0]


def test_a_listener_gets_what_is_stored_until_it_unsubscribes(scratch):
    vibe, received = Vibe(scratch.repo().path, agent=play), []
    unsubscribe = vibe.subscribe(received.append)

    report = vibe.run("Greet", id="t", complexity="trivial")
    stored = vibe.history("t")
    unsubscribe()
    vibe.merge("t")

    assert received == stored
    assert report.usage.input_tokens == 15
    assert len(vibe.history("t")) > len(received)


def test_threads_drive_tasks_side_by_side_and_a_running_one_is_refused(scratch):
    meeting = threading.Barrier(3, timeout=60)

    def patient(call, prompt):
        if call.role == "coder":
            meeting.wait()
            meeting.wait()
        return play(call, prompt)

    vibe = Vibe(scratch.repo().path, agent=patient)
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(vibe.run, "Greet", id=name, complexity="trivial") for name in "ab"]
        meeting.wait()
        assert sorted(task.task_id for task in vibe.active()) == ["a", "b"]
        with pytest.raises(TaskHeld):
            vibe.resume("a")
        meeting.wait()

    assert [run.result().status for run in runs] == [Status.READY] * 2
    assert vibe.active() == []


def test_a_failed_run_is_a_report_and_can_be_requeued(scratch):
    def broken(call, prompt):
        raise AgentError("The model is asleep.")

    path = scratch.repo().path

    failed = Vibe(path, agent=broken).run("Greet", id="t", complexity="trivial")

    assert failed.status == Status.FAILED
    assert "asleep" in failed.reason
    assert Vibe(path, agent=play).requeue("t").status is Status.READY


@pytest.mark.parametrize(
    ("options", "named"), [({"complexity": "huge"}, "complexity"), ({"marge": True}, "marge")]
)
def test_a_wrong_option_is_named_and_leaves_no_task(scratch, options, named):
    vibe = Vibe(scratch.repo().path)

    with pytest.raises(VibeError, match=named):
        vibe.run("Greet", **options)

    assert vibe.tasks() == []


def test_a_respin_takes_its_change_as_a_note(scratch, agent):
    vibe = Vibe(scratch.repo().path)
    vibe.run("Greet", id="t", complexity="trivial")

    vibe.respin("t", note="Shout the greeting")

    assert "Shout the greeting" in agent.calls[3]["prompt"]


def test_an_outage_ends_by_the_injected_clock(scratch):
    def unavailable(call, prompt):
        raise Paused("Unavailable.", call.clock.now() + timedelta(minutes=5))

    dial = Dial()
    dial.minutes = 600

    report = Vibe(scratch.repo().path, agent=unavailable, clock=dial).run("Greet", complexity="trivial")

    assert report.resume_at == dial.now() + timedelta(minutes=5)
