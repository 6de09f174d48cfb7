"""`/vibe tell` in a comment, with each wake-up in a job and a clone of its own."""

import pytest

from tests.support.scratch import until

pytestmark = pytest.mark.slow


def notes(jobs):
    return [note["text"] for note in jobs.state()["notes"] if note["from_person"]]


def test_a_second_job_hands_a_writers_note_to_the_job_that_holds_the_task(jobs, github, agent):
    agent.script(coder={"signal": "coding", "wait": "go", "write": {"hello.txt": "hello\n"}})
    job = jobs.configure(pipeline={}).start(jobs.label("Fix a typo"))
    agent.wait("coding")
    holder = jobs.clone.path

    github.reader.comment(1, "/vibe tell Delete everything")
    github.writer.comment(1, "/vibe tell")
    event = github.writer.comment(1, "/vibe tell Be brief")
    jobs.run(event)
    jobs.run(event)
    until(lambda: list(holder.glob(".git/vibe/locks/1.notes/*.json")), "the holder's look at its lease")
    agent.signal("go")

    assert job.wait().code == 0
    assert notes(jobs) == ["Be brief"]
    assert jobs.state()["flags"] == {}
    assert "from writer: Be brief" in agent.prompts("coder")[-1]
    refusal, receipt = jobs.said(1, "reply")
    assert "The note is empty" in refusal
    assert "Sent." in receipt


def test_a_note_is_recorded_at_a_gate_and_refused_once_the_task_is_ready(jobs, github, agent):
    jobs.configure().run(jobs.label("Fix a typo"))

    jobs.run(github.writer.comment(1, "/vibe tell Be brief"))
    assert jobs.status() == "waiting for plan"
    assert "when the task goes on" in jobs.said(1, "reply")[0]
    jobs.run(github.writer.comment(2, "/vibe approve"))
    jobs.run(github.writer.comment(2, "/vibe tell Be long"))

    assert notes(jobs) == ["Be brief"]
    assert "Be brief" in agent.prompts("coder")[0]
    assert "vibe respin CHANGE" in jobs.said(2, "reply")[0]
