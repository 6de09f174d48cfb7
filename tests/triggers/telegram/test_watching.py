"""The chat, through `vibe watch` itself."""

import signal

import pytest

from tests.support.github.jobs import Jobs
from tests.support.scratch import until
from tests.support.telegram.standin import CHAT, MAINTAINER, TOKEN

SECRET = TOKEN.partition(":")[2]


def test_a_task_is_steered_to_its_end_across_a_restart_and_the_token_is_nowhere(
    shared, telegram, agent, scratch
):
    agent.script(planner=[{"answer": {"question": "Which language?"}}, {}])
    seen = scratch.folder / "environment.txt"
    shared("plan", validate=[f"env >> {seen}"]).run("--queue", profile="trivial")
    telegram.fail("getUpdates", 502)
    first = scratch.clone("first").vibe("watch", "--once")
    assert "answered 502" in first.err

    telegram.say("French", to=telegram.find("Which language?"))
    clone = scratch.clone("second")
    watcher = clone.start("watch", "--interval", "3600")  # so that only a command can wake it
    telegram.press(until(lambda: telegram.find("waits for approval")), "Approve")
    until(lambda: telegram.find("vibe/t: ready") and telegram.poller)
    watcher.signal(signal.SIGTERM)
    second = watcher.wait()

    assert second.code == 0
    assert agent.roles == ["planner", "planner", "coder", "reviewer"]
    assert "French" in agent.prompts("planner")[1]
    assert [post.topic for post in telegram.posts] == [*telegram.topics] * 5
    logs = [path.read_text() for path in (clone.path / ".git/vibe/logs").rglob("*.log")]
    stored = scratch.origin.git("log", "--all", "--patch")
    for text in (first.out, first.err, second.out, second.err, seen.read_text(), agent.calls, stored, logs):
        assert text
        assert SECRET not in str(text)


@pytest.mark.slow
def test_a_task_from_an_issue_takes_commands_from_the_chat_too(scratch, github, telegram, agent):
    agent.script(fixer={"write": {"hello.txt": "Louder\n"}})
    jobs = Jobs(scratch, github).configure(telegram={"chat": CHAT, "users": [MAINTAINER]})
    jobs.label("Fix a typo")
    watcher = jobs.checkout(github.token).start("watch", "--interval", "0.5", env=github.env() | telegram.env)

    gate = until(lambda: telegram.find("waits for approval"))
    telegram.press(gate, "Approve")
    until(lambda: telegram.find("vibe/1: ready") and not jobs.pull.draft)
    shipped = jobs.pull.head
    telegram.say("/respin Make it louder", topic=gate.topic)
    until(lambda: jobs.pull.head != shipped and jobs.said(2, "respin") and "is ready" in jobs.said(1)[0])
    until(jobs.is_watcher_idle)  # or a sync that was due anyway would show it
    telegram.say("/cancel", topic=gate.topic)
    until(lambda: "is cancelled" in jobs.said(1)[0])
    watcher.signal(signal.SIGTERM)

    assert watcher.wait().code == 0
    assert len(telegram.topics) == 1
    assert "Make it louder" in agent.prompts("fixer")[0]


@pytest.mark.slow
def test_two_watchers_share_the_bot_and_one_that_cannot_reach_it_still_works(
    shared, telegram, scratch, agent
):
    repo = shared("plan")
    for task in "abc":
        repo.run("--queue", task=task, profile="trivial")
    telegram.fail("*", 502, times=100)
    scratch.clone("cut-off").vibe("watch", "--once")
    assert agent.roles == ["planner"] * 3
    assert telegram.messages == {}
    telegram.faults.clear()

    watchers = [scratch.clone(name).start("watch", "--interval", "0.5") for name in ("one", "two")]
    until(lambda: sum(bool(post.buttons) for post in telegram.posts) == 3)
    for gate in [post for post in telegram.posts if post.buttons]:
        telegram.press(gate, "Approve")
    until(lambda: all(telegram.find(f"vibe/{task}: ready") for task in "abc"))
    for watcher in watchers:
        watcher.signal(signal.SIGTERM)
    ended = [watcher.wait() for watcher in watchers]

    assert [ran.code for ran in ended] == [0, 0]
    assert agent.roles.count("coder") == 3
    assert any("take turns" in ran.err for ran in ended)
    assert len(telegram.topics) == 3
    assert len(telegram.posts) == 9
