"""A watcher needs only a git remote."""

import os
import random
import signal
import time
from collections import Counter

import pytest

from tests.support.afterwards import Dial
from tests.support.machine import soak_size
from tests.support.scratch import changes, until
from vibegit import Vibe
from vibegit.errors import Paused

pytestmark = pytest.mark.slow


def queue(repo, *tasks):
    for task in tasks:
        repo.run("--queue", "--push", task=task, profile="trivial")


def statuses(repo):
    return {task["task_id"]: task["status"] for task in repo.report("list", "--fetch")}


def test_one_pass_runs_the_queued_tasks_side_by_side(scratch, agent):
    agent.script(planner=[{}, {"wait": "second"}, {"signal": "second"}])  # the first is the paused task's
    repo = scratch.shared()
    queue(repo, "a", "b", "c")
    repo.run("--until", "plan", "--push", task="paused")

    scratch.clone("watcher", "--depth", "1").vibe("watch", "--once", "--jobs", "2")

    assert statuses(repo) == {"a": "ready", "b": "ready", "c": "ready", "paused": "paused"}
    assert agent.roles.count("planner") == 4


def test_it_ends_cleanly_on_sigterm_and_its_successor_goes_on(scratch, agent):
    agent.script(coder=[{"signal": "coding", "wait": "never"}, {"write": {"a.txt": "a"}}])
    repo = scratch.shared()
    queue(repo, "a", "b")
    watcher = scratch.clone("first").start("watch", "--jobs", "1")
    agent.wait("coding")

    watcher.signal(signal.SIGTERM)

    assert watcher.wait().code == 0
    assert statuses(repo) == {"a": "interrupted", "b": "queued"}
    scratch.clone("second").vibe("watch", "--once")
    assert statuses(repo) == {"a": "ready", "b": "ready"}
    assert agent.roles.count("planner") == 2


def test_it_outlives_an_outage_and_acts_on_an_approval(scratch, agent):
    repo = scratch.shared(pipeline={"approvals": ["plan"]})
    clone, away = scratch.clone("watcher"), scratch.folder / "away"
    queue(repo, "a")
    scratch.origin.path.rename(away)
    assert "Could not fetch" in clone.vibe("watch", "--once", code=2).err
    watcher = clone.start("watch", "--interval", "0.2")
    until(lambda: "Could not fetch" in watcher.err)

    away.rename(scratch.origin.path)
    until(lambda: "is waiting" in watcher.out)
    until(lambda: repo.vibe("approve", "a", "--no-resume", code=None).code == 0)
    until(lambda: "is ready" in watcher.out)

    watcher.signal(signal.SIGTERM)
    assert watcher.wait().err.count("Could not fetch") == 1


def test_what_could_not_be_pushed_is_pushed_once_the_remote_is_back(scratch, agent):
    origin, away = scratch.origin.path, scratch.folder / "away"
    agent.script(reviewer={"sh": f"mv {origin} {away}"})
    repo, clone = scratch.shared(), scratch.clone("watcher")
    queue(repo, "a")
    clone.vibe("watch", "--once", code=2)
    away.rename(origin)
    for mirror in ("vibe/remote/lease/b", "remotes/origin/vibe/b"):  # as a killed fetch leaves them
        (clone.path / f".git/refs/{mirror}.lock").touch()
    agent.script(reviewer={})
    queue(repo, "b")

    clone.vibe("watch", "--once")

    assert statuses(repo) == {"a": "ready", "b": "ready"}
    assert agent.roles.count("reviewer") == 2


def test_a_run_that_keeps_killing_its_watcher_is_blocked(scratch, agent):
    agent.script(planner={"sh": "kill -9 $(cat ~/pid)"})
    repo, clone = scratch.shared(), scratch.clone("watcher")
    queue(repo, "a")
    codes = []
    for _ in range(6):
        watcher = clone.start("watch", "--once")
        (scratch.folder / "pid").write_text(str(watcher.process.pid))
        os.replace(scratch.folder / "pid", os.path.expanduser("~/pid"))  # noqa: PTH105, PTH111
        codes.append(watcher.wait().code)

    assert codes == [-9] * 4 + [0] * 2
    assert statuses(repo) == {"a": "blocked"}


def test_a_pause_is_resumed_when_it_is_due(scratch):
    repo, dial, calls = scratch.shared(), Dial(), []
    queue(repo, "a")
    dial.minutes = 30
    later, dial.minutes = dial.now(), 0

    def limited(call, prompt):
        calls.append(dial.minutes)
        raise Paused("Rate limited.", later)

    for dial.minutes in (0, 29, 30):
        Vibe(repo.path, agent=limited, clock=dial).watch_once()

    assert calls == [0, 30]


def test_a_merged_task_that_had_a_setback_leaves_its_lessons_on_a_branch(scratch, agent):
    agent.script(
        reviewer=[changes("No newline"), {}],
        fixer={"write": {"hello.txt": "Hello\n"}},
        reflector={"answer": {"summary": "A slip.", "lessons": ["End files with a newline."]}},
        coder=[{"write": {"hello.txt": "Hello"}}, {"write": {"other.txt": "Other\n"}}],
    )
    repo = scratch.shared(pipeline={"auto_merge": True})
    for task in ("a", "b"):
        repo.run("--queue", "--push", task=task)

    scratch.clone("watcher").vibe("watch", "--once", "--jobs", "1")

    assert statuses(repo) == {"a": "done", "b": "done"}
    assert agent.roles.count("reflector") == 1
    assert "- End files with a newline." in scratch.origin.show("vibe-brain/a", ".vibe/memory/task-a.md")
    assert ".vibe/memory/task-a.md" not in scratch.origin.files("trunk")


def test_it_takes_no_unpushed_task_but_one_that_was_queued(scratch, agent):
    agent.script(planner=[{"exit": 1}, {}])
    repo = scratch.shared(pipeline={"max_phase_retries": 0})
    repo.run(task="mine", profile="trivial", code=1)
    repo.run("--queue", task="queued", profile="trivial")

    repo.vibe("watch", "--once")

    assert statuses(repo) == {"mine": "failed", "queued": "ready"}
    assert scratch.origin.git("for-each-ref", "refs/heads/vibe", "refs/vibe") == ""


@pytest.mark.parametrize("tasks", [6, pytest.param(soak_size(100), marks=pytest.mark.slow)])
def test_three_watchers_finish_each_task_once_while_one_is_killed_again_and_again(scratch, agent, tasks):
    repo, dice = scratch.shared(), random.Random(7)
    names = [f"t{number}" for number in range(tasks)]
    queue(repo, *names)
    clones = [scratch.clone(f"watcher-{number}") for number in range(3)]
    steady = [clone.start("watch", "--interval", "1") for clone in clones[1:]]

    def finished():
        return len(scratch.origin.git("for-each-ref", "refs/vibe/archive").splitlines()) == tasks

    kills = 0
    while not finished():
        victim = clones[0].start("watch", "--interval", "1", "--jobs", "1")
        # It gets something done first, since a run that never does is blocked.
        until(lambda victim=victim: victim.err.count("vibe/t") >= 3 or finished())
        time.sleep(dice.uniform(0, 0.5))
        os.killpg(victim.process.pid, signal.SIGKILL)
        victim.wait()
        kills += 1
    for watcher in steady:
        watcher.signal(signal.SIGTERM)
        assert watcher.wait().code == 0

    assert statuses(repo) == dict.fromkeys(names, "ready")
    saved = Counter(
        (task, event["role"])
        for task in names
        for event in repo.events(task)
        if event["kind"] == "agent_usage"
    )
    assert saved == {(task, role): 1 for task in names for role in ("planner", "coder", "reviewer")}
    lost = len(agent.calls) - 3 * tasks
    assert lost <= kills  # only what was in flight
    scratch.origin.git("fsck", "--strict")
    print(f"{tasks} tasks, {kills} kills, {lost} calls repeated")
