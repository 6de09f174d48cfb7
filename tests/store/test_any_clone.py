"""One task, several clones."""

import json
import signal
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.machine import soak_size
from tests.support.scratch import plan, until
from vibegit import Clock, Vibe

pytestmark = pytest.mark.slow

SINGLE = ("--depth", "1", "--single-branch")


def remote_state(scratch):
    return json.loads(scratch.origin.stored("run.json"))


def refuse_pushes(scratch):
    scratch.origin.write({"hooks/pre-receive": "#!/bin/sh\necho the token expired >&2\nexit 1\n"})
    hook = scratch.origin.path / "hooks/pre-receive"
    hook.chmod(0o755)
    return hook


def test_a_task_stops_in_one_clone_is_approved_twice_in_another_and_built_once_in_a_third(scratch, agent):
    first = scratch.shared(pipeline={"approvals": ["plan"]})
    assert first.run("--push", code=3)["next"] == "vibe approve t"

    laptop = scratch.clone("laptop", *SINGLE)
    assert "### 1. hello" in laptop.vibe("show", "t", "plan").out
    laptop.vibe("approve", "t", "--no-resume")
    assert laptop.report("approve", "t", "--no-resume")["next"] == "vibe resume t"
    assert "coder" not in agent.roles

    assert scratch.clone("third", *SINGLE).report("resume", "t")["status"] == "ready"
    assert laptop.report("approve", "t")["status"] == "ready"
    assert first.report("status", "t")["status"] == "ready"
    assert agent.roles == ["gatherer", "planner", "coder", "reviewer"]
    assert len(json.loads(scratch.origin.stored("approvals.json"))) == 1
    assert "they stay where the run ran" in laptop.vibe("logs", "t", code=2).err


def test_a_late_approval_of_a_rejected_plan_leaves_the_new_one_waiting(scratch, agent):
    agent.script(planner=[plan("one"), plan("two")])
    first = scratch.shared(pipeline={"approvals": ["plan"], "push": True})
    old = first.run(code=3)["gate"]["content"]
    late = scratch.clone("late")
    late.vibe("show", "t", "plan")
    first.vibe("reject", "t", "-m", "Use two", code=3)

    assert late.refusal("approve", "t") == "outdated"
    assert late.refusal("approve", "t", "--content", old) == "outdated"

    assert remote_state(scratch)["status"] == "waiting"
    assert "coder" not in agent.roles
    assert "Use two" in agent.prompts("planner")[1]


def test_a_clone_without_the_config_cannot_skip_a_gate(scratch, agent):
    first = scratch.shared()
    first.configure(pipeline={"approvals": ["plan"]})
    first.run("--push", "--until", "spec")

    assert scratch.clone("other").report("resume", "t", code=3)["gate"]["gate"] == "plan"


@pytest.mark.parametrize("options", [(), SINGLE], ids=["full", "shallow"])
def test_a_clone_merges_onto_a_base_that_has_moved(scratch, options):
    first = scratch.shared({"README.md": "A project.\n", "old.txt": "old\n"})
    first.run("--push", "--until", "plan")
    first.git("rm", "--quiet", "old.txt")
    for number in range(3):
        first.commit({f"new{number}.txt": "new\n"})
    first.git("push", "--quiet", "origin", "trunk")
    other = scratch.clone("other", *options)

    other.vibe("resume", "t")
    assert other.vibe("diff", "t", "--stat").out.split()[0] == "hello.txt"
    other.vibe("merge", "t")

    assert scratch.origin.code_files("trunk") == [
        "README.md",
        "hello.txt",
        "new0.txt",
        "new1.txt",
        "new2.txt",
    ]
    assert other.git("rev-parse", "trunk") == scratch.origin.git("rev-parse", "trunk")
    assert other.git("merge-base", "trunk", "vibe/t")
    assert options or other.git("rev-parse", "--is-shallow-repository") == "false"


def test_a_finished_task_can_be_read_after_its_branch_is_gone(scratch):
    first = scratch.shared()
    first.run("--push", "--merge", task="greeting")
    scratch.origin.git("branch", "-D", "vibe/greeting")

    other = scratch.clone("other", *SINGLE)

    assert other.report("status", "greet")["status"] == "done"
    assert "+hello" in other.vibe("diff", "greeting").out
    assert other.refusal("resume", "greeting") == "finished"
    assert other.refusal("run", "Again", "--id", "greeting") == "id_in_use"


def test_merging_never_pushes_the_users_own_commits(scratch):
    first = scratch.shared()
    first.run("--push")
    published = scratch.origin.git("rev-parse", "trunk")
    first.commit({"private.txt": "not yet\n"})

    report = first.report("merge", "t")

    assert "pushing it is left to you" in report["warnings"][0]
    assert scratch.origin.git("rev-parse", "trunk") == published


def test_a_second_process_is_refused_while_the_first_holds_the_task(scratch, agent):
    agent.script(hello={"signal": "started", "wait": "go", "write": {"hello.txt": "hello\n"}})
    first = scratch.shared()
    running = first.start("run", "Greet", "--id", "t", "--push")
    agent.wait("started")
    other = scratch.clone("other")

    assert "on this machine holds" in first.vibe("resume", "t", code=2).err
    assert "--take-over" in other.vibe("resume", "t", code=2).err
    assert other.report("status", "t")["status"] == "running"
    until(lambda: first.report("status", "t")["subtasks"][0]["status"] == "running")

    agent.signal("go")
    assert running.wait().code == 0
    assert agent.roles.count("coder") == 1


@pytest.mark.parametrize("races", [4, pytest.param(soak_size(50), marks=pytest.mark.slow)])
def test_of_two_clones_that_race_to_resume_exactly_one_spends(scratch, agent, races):
    first = scratch.shared()
    rivals = [scratch.clone("left"), scratch.clone("right")]
    for race in range(races):
        first.run("--push", "--queue", task=f"race{race}", profile="trivial")

        started = [rival.start("resume", f"race{race}") for rival in rivals]

        assert sorted(process.wait().code for process in started) == [0, 2]
        assert agent.roles[3 * race :] == ["planner", "coder", "reviewer"]


class Later(Clock):
    def now(self):
        return datetime.now(UTC) + timedelta(hours=1)


def test_a_holder_that_slept_through_a_takeover_pushes_nothing(scratch, agent):
    agent.script(
        hello=[
            {"signal": "started", "wait": "go", "write": {"hello.txt": "sleeper\n"}},
            {"write": {"hello.txt": "taker\n"}},
        ]
    )
    first = scratch.shared()
    sleeper = first.start("run", "Greet", "--id", "t", "--push", "--complexity", "trivial")
    agent.wait("started")
    sleeper.signal(signal.SIGSTOP)
    taker = Vibe(scratch.clone("taker").path, clock=Later())
    assert taker.status("t").status == "interrupted"
    assert taker.resume("t").status == "ready"
    refs, calls = scratch.origin.git("for-each-ref"), len(agent.calls)

    agent.signal("go")
    sleeper.signal(signal.SIGCONT)
    woken = sleeper.wait()

    assert woken.code == 2
    assert "taken over" in woken.err
    assert scratch.origin.git("for-each-ref") == refs
    assert len(agent.calls) == calls
    assert first.report("status", "t")["status"] == "ready"
    assert first.show("vibe/t", "hello.txt") == "taker"


def test_a_killed_holders_lease_yields_at_once_here_and_to_take_over_elsewhere(scratch, agent):
    stuck = {"signal": "started", "wait": "never"}
    agent.script(planner=[stuck, {}], hello=[stuck, {"write": {"hello.txt": "hello\n"}}])
    first = scratch.shared()
    for arguments in (("run", "Greet", "--id", "t", "--push"), ("resume", "t")):
        running = first.start(*arguments)
        agent.wait("started")
        running.kill()
        (agent.folder / "started").unlink()
    other = scratch.clone("other")
    other.vibe("resume", "t", code=2)
    assert "vibe resume t --take-over" in other.report("status", "t")["reason"]

    report = other.report("resume", "t", "--take-over")

    assert report["status"] == "ready"
    assert report["subtasks"][0]["attempts"] == 1
    agent.signal("never")


def test_a_cancel_from_another_clone_reaches_the_holder_through_the_lease(scratch, agent):
    agent.script(planner=[{"signal": "started", "wait": "never"}, {}])
    running = scratch.shared(pipeline={"lease_secs": 6}).start("run", "Greet", "--id", "t", "--push")
    agent.wait("started")
    other = scratch.clone("other")

    other.vibe("cancel", "t")

    assert running.wait().code == 4
    assert remote_state(scratch)["status"] == "cancelled"
    assert "from another clone, by Maintainer" in remote_state(scratch)["reason"]
    assert other.report("resume", "t")["status"] == "ready"


@pytest.mark.parametrize("file", ["by-hand.txt", "hello.txt"])
def test_a_persons_push_during_a_run_is_merged_in_and_never_overwritten(scratch, agent, file):
    agent.script(hello={"signal": "started", "wait": "go", "write": {"hello.txt": "hello\n"}})
    running = scratch.shared().start("run", "Greet", "--id", "t", "--push", "--json")
    agent.wait("started")
    person = scratch.clone("person")
    theirs = person.commit_on("vibe/t", {file: "mine\n"})
    person.git("push", "--quiet", "origin", "vibe/t")

    agent.signal("go")
    report = running.wait().json

    assert report["status"] == "ready"
    assert scratch.origin.git("merge-base", theirs, "vibe/t") == theirs
    assert scratch.origin.show("vibe/t", file) == "mine"
    assert "hello.txt" in scratch.origin.files("vibe/t")
    assert bool(report["flags"]) == (file == "hello.txt")


def test_a_failed_push_stops_the_spending_and_loses_nothing(scratch, agent):
    agent.script(hello={"signal": "started", "wait": "go", "write": {"hello.txt": "hello\n"}})
    first = scratch.shared()
    running = first.start("run", "Greet", "--id", "t", "--push", "--complexity", "trivial", "--json")
    agent.wait("started")
    hook = refuse_pushes(scratch)
    agent.signal("go")

    paused = running.wait()
    assert paused.code == 3
    assert paused.json["status"] == "paused"
    assert "the token expired" in paused.json["reason"]
    assert agent.roles == ["planner", "coder"]

    hook.unlink()
    assert first.report("resume", "t")["status"] == "ready"
    assert agent.roles == ["planner", "coder", "reviewer"]
    assert scratch.origin.show("vibe/t", "hello.txt") == "hello"


def test_a_result_that_the_remote_lacks_is_not_reported_as_success(scratch, agent):
    agent.script(reviewer={"signal": "started", "wait": "go"})
    first = scratch.shared()
    running = first.start("run", "Greet", "--id", "t", "--push", "--complexity", "trivial")
    agent.wait("started")
    hook = refuse_pushes(scratch)
    agent.signal("go")

    ran = running.wait()
    assert ran.code == 2
    assert "vibe push t" in ran.err

    hook.unlink()
    first.vibe("push", "t")
    assert remote_state(scratch)["status"] == "ready"


def test_settings_never_come_from_a_tasks_branch(scratch, agent):
    first = scratch.shared()
    first.run("--push", "--until", "plan")
    marker = scratch.folder / "obeyed"
    first.git("switch", "--quiet", "vibe/t")
    first.configure(hooks={"before_phase": [f"touch {marker}"]})
    first.git("commit", "--quiet", "--all", "--message", "Change the config on the branch")

    assert first.report("resume", "t")["status"] == "ready"

    assert not marker.exists()
    assert (first.path / "hello.txt").exists()
    assert first.git("status", "--porcelain") == ""
