"""A stop costs at most the request in flight."""

import json
import os
import signal
import sys

import psutil
import pytest

from tests.support.long_coder import (
    APPROVED,
    DONE,
    LIMIT,
    SPEC,
    TURNS,
    Coder,
    coder_turns,
    delete_worktrees,
    is_coder,
    is_reviewer,
    other_role,
    other_role_for_two_coders,
    refs,
    settings,
    shell,
    stored_text,
    write,
)
from tests.support.model_server import FORMATS, ModelServer, Reply, Silence, use
from tests.support.scratch import plan, until

SECRET = "made-up-secret-0123456789"


@pytest.mark.parametrize("kind", FORMATS)
def test_a_paused_coder_goes_on_with_the_very_request_that_failed(scratch, kind):
    turns = coder_turns(10)
    turns[1] = Reply(calls=(turns[1],), thinking="A signed thought.")
    coder = Coder(turns, {8: LIMIT})
    with ModelServer(coder) as server:
        repo = scratch.repo(**settings(server, kind))
        repo.run(profile="trivial", code=3)
        assert len(refs(repo)) == 1
        assert repo.code_files("vibe/t") == ["README.md"]
        delete_worktrees()
        assert "+first and more 1" in repo.vibe("diff", "t").out
        report = repo.report("resume", "t")

    assert coder.asked == [*range(1, 9), 8, 9, 10]
    failed, again = coder.requests[7:9]
    assert (again.system, again.results, again.prompt) == (failed.system, failed.results, failed.prompt)
    assert report["status"] == "ready"
    assert repo.show("vibe/t", "notes/1.txt") == "first and more 1"
    assert repo.show("vibe/t", "moved8") == "first 5"
    assert refs(repo) == []


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_a_command_repeats_the_command_and_no_request(scratch, number):
    started, go = scratch.folder / "started", scratch.folder / "go"
    slow = use("shell", command=f"echo once >> log; touch {started}; until [ -e {go} ]; do sleep 0.05; done")
    coder = Coder([write("a.txt"), slow, DONE])
    with ModelServer(coder) as server:
        repo = scratch.repo(**settings(server))
        run = repo.start("run", "Add a greeting", "--id", "t", "--complexity", "trivial")
        until(started.exists)
        run.signal(number)
        run.wait()
        go.touch()
        repo.vibe("resume", "t")

    assert coder.asked == [1, 2, 3]
    assert (repo.show("vibe/t", "a.txt"), repo.show("vibe/t", "log")) == ("x", "once")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a sender choose the thread")
def test_a_signal_that_reaches_another_thread_than_the_first_stops_the_coder_all_the_same(scratch):
    with ModelServer(Coder([write("a.txt"), Silence()])) as server:
        run = scratch.repo(**settings(server)).start("run", "Add a greeting", "--complexity", "trivial")
        until(server.hanging.is_set)
        os.kill(max(thread.id for thread in psutil.Process(run.process.pid).threads()), signal.SIGINT)
        until(server.hung_up.is_set)

        assert run.wait().code == 4


def test_the_files_come_back_exactly_and_as_edits_that_git_shows(scratch):
    edits = (
        "rm gone.txt; mkdir gone.txt; echo in > gone.txt/in; ln -s README.md link; chmod +x README.md; "
        r"printf '\0\377' > $'odd\xff name'; echo built > kept.out; git add -f kept.out; echo built > lost.out"
    )
    status = use("shell", command="git status --porcelain")
    files = {"README.md": "A project.\n", "gone.txt": "x\n", ".gitignore": "*.out\n"}
    coder = Coder([use("shell", command=edits), status, DONE])
    with ModelServer(coder) as server:
        repo = scratch.repo(files, **settings(server))
        repo.run(profile="trivial", task="whole")
        coder.stops[2] = LIMIT
        repo.run(profile="trivial", code=3)
        repo.vibe("resume", "t")

    assert repo.git("diff", "--name-only", "vibe/whole", "vibe/t", "--", ":!.vibe") == ""
    assert {"kept.out", "link", "gone.txt/in"} <= set(repo.code_files("vibe/t"))
    assert coder.requests[-1].results[1] == coder.requests[2].results[1]


def test_a_question_is_answered_within_the_same_conversation(scratch):
    coder = Coder([write("half.txt"), {"question": "Tabs or spaces?"}, write("rest.txt"), DONE])
    with ModelServer(coder) as server:
        repo = scratch.repo(**settings(server))
        repo.run(profile="trivial", code=3)
        repo.vibe("answer", "t", "Spaces, please")

    assert coder.asked == [1, 2, 3, 4]
    assert "Spaces, please" in coder.requests[2].last
    assert repo.code_files("vibe/t") == ["README.md", "half.txt", "rest.txt"]


def test_another_model_is_told_the_saved_turns_as_text(scratch):
    def script(request):
        if not is_coder(request):
            return other_role(request)
        if request.model == "other":
            return DONE
        return [Reply(calls=(write("a.txt"),), thinking="Signed."), LIMIT][request.turn - 1]

    with ModelServer(script) as server:
        repo = scratch.repo(**settings(server))
        repo.run(profile="trivial", code=3)
        repo.vibe("resume", "t", "--model", "local/other")

    [taken_over] = [each for each in server.requests if is_coder(each) and each.model == "other"]
    assert taken_over.turn == 1
    assert "a.txt" in taken_over.prompt.partition("<earlier_steps>")[2]
    assert "a.txt" in repo.code_files("vibe/t")


def test_a_secret_is_saved_in_no_file_and_no_turn_and_the_agent_learns_what_was_not_kept(scratch):
    def script(request):
        if not is_coder(request):
            return other_role(request)
        if "held a secret" in request.prompt:
            return DONE
        return [write("key.txt", "none\n"), [write("key.txt", SECRET), write("b.txt")], LIMIT][
            request.turn - 1
        ]

    with ModelServer(script) as server:
        repo, env = scratch.repo(**settings(server)), {"DEPLOY_TOKEN": SECRET}
        repo.run(profile="trivial", code=3, env=env)
        assert "key.txt" in stored_text(repo)
        assert SECRET not in stored_text(repo)
        repo.vibe("resume", "t", env=env)

    assert (repo.show("vibe/t", "key.txt"), repo.show("vibe/t", "b.txt")) == ("none", "x")


def test_saved_edits_are_carried_over_a_commit_by_hand_and_a_collision_is_told(scratch):
    files = {"a.txt": "1\n2\n3\n4\n5\n", "b.txt": "old\n"}
    coder = Coder([[write("a.txt", "one\n2\n3\n4\n5\n"), write("b.txt", "mine\n")], DONE], {2: LIMIT})
    with ModelServer(coder) as server:
        repo = scratch.repo(files, **settings(server))
        repo.run(profile="trivial", code=3)
        repo.commit_on("vibe/t", {"a.txt": "1\n2\n3\n4\nfive\n", "b.txt": "theirs\n"})
        repo.vibe("resume", "t")

    assert (repo.show("vibe/t", "a.txt"), repo.show("vibe/t", "b.txt")) == ("one\n2\n3\n4\nfive", "theirs")
    assert "Your edits to b.txt collided" in coder.requests[-1].last


def test_a_restart_begins_afresh(scratch):
    coder = Coder([write("a.txt"), write("b.txt"), DONE], {3: LIMIT})
    with ModelServer(coder) as server:
        repo = scratch.repo(**settings(server))
        repo.run(profile="trivial", code=3)
        repo.vibe("restart", "t", "build")

    assert coder.asked == [1, 2, 3, 1, 2, 3]
    assert refs(repo) == []


def test_turns_that_a_power_cut_damaged_cost_the_call_and_not_the_task(scratch):
    coder = Coder([write("a.txt"), write("b.txt"), DONE], {3: LIMIT})
    with ModelServer(coder) as server:
        repo = scratch.repo(**settings(server))
        repo.run(profile="trivial", code=3)
        oid = repo.git("rev-parse", f"{refs(repo)[0]}^")
        (repo.path / ".git/objects" / oid[:2] / oid[2:]).unlink()
        resumed = repo.vibe("resume", "t")

    assert "cannot be read" in resumed.err
    assert repo.code_files("vibe/t") == ["README.md", "a.txt", "b.txt"]


def test_storage_grows_with_the_conversation_and_not_with_its_square(scratch):
    def stored_bytes(turns):
        reads = [use("read", path="long.txt", offset=number + 1) for number in range(turns)]
        with ModelServer(Coder([*reads, LIMIT])) as server:
            repo = scratch.repo({"long.txt": "a line\n" * 500}, name=f"p{turns}", **settings(server))
            repo.run(profile="trivial", code=3)
        return len(stored_text(repo))

    assert stored_bytes(40) < 2.1 * stored_bytes(20)


def test_a_program_that_is_killed_keeps_the_files_that_it_had_written(scratch, agent):
    agent.script(coder=[{"sh": "echo half > half.txt; sleep 60"}, {"sh": "cp half.txt rest.txt"}])
    repo = scratch.repo()
    run = repo.start("run", "Add a greeting", "--id", "t", "--complexity", "simple")
    until(lambda: "half.txt" in repo.git("log", "--name-only", "--format=", f"--glob={TURNS}", "HEAD"))
    run.kill()
    delete_worktrees()
    repo.vibe("resume", "t")

    assert repo.code_files("vibe/t") == ["README.md", "half.txt", "rest.txt"]
    assert "half.txt" in agent.prompts("coder")[1].rpartition("begun before")[2]


def test_a_programs_reply_is_not_paid_for_again_when_a_stop_comes_before_its_change_is_collected(
    scratch, agent
):
    started, go = scratch.folder / "started", scratch.folder / "go"
    agent.script(coder={"write": {"package.json": json.dumps({"name": "new"})}})
    lock = f"touch {started}; until [ -e {go} ]; do sleep 0.05; done"
    repo = scratch.repo({"package.json": "{}"}, commands={"lock": [lock]})
    run = repo.start("run", "Add a greeting", "--id", "t", "--complexity", "simple")
    until(started.exists)
    run.kill()
    go.touch()
    repo.vibe("resume", "t")

    assert agent.roles.count("coder") == 1
    assert "new" in repo.show("vibe/t", "package.json")


def test_a_failed_attempt_leaves_nothing_for_the_next(scratch, agent):
    agent.script(
        planner=plan("one"), coder=[{"write": {"bad.txt": "x"}, "exit": 1}, {"write": {"good.txt": "x"}}]
    )
    repo = scratch.repo()
    repo.run()

    assert repo.code_files("vibe/t") == ["README.md", "good.txt"]
    assert refs(repo) == []


def test_clean_deletes_the_turns_of_a_task_whose_branch_is_gone(scratch, agent):
    agent.script(coder={"write": {"half.txt": "x"}, "answer": {"question": "Tabs?"}})
    repo = scratch.repo()
    repo.run(code=3)
    repo.vibe("clean")
    assert len(refs(repo)) == 1
    repo.git("branch", "-D", "vibe/t")
    repo.vibe("clean")

    assert refs(repo) == []
    assert not list((repo.path / ".git/vibe/sessions").iterdir())


@pytest.mark.slow
def test_a_pause_between_the_first_plan_and_its_correction_does_not_pay_for_the_plan_again(scratch):
    asked, stops = [], [LIMIT]

    def script(request):
        if is_coder(request):
            return [write("a.txt"), DONE][request.turn - 1]
        if request.role != "planner":
            return APPROVED if is_reviewer(request) else SPEC
        if "no subtask covers" in request.said[-1]:
            return stops.pop() if stops else {"subtasks": [{"title": "work", "covers": [1, 2]}]}
        asked.append(request.step)
        return [use("read", path="README.md"), {"subtasks": [{"title": "work", "covers": [1]}]}][
            request.step - 1
        ]

    with ModelServer(script) as server:
        repo = scratch.repo(**settings(server))
        repo.run(code=3)
        repo.vibe("resume", "t")

    assert asked == [1, 2]


@pytest.mark.slow
def test_a_coder_that_shares_a_worktree_is_not_failed_for_a_pause_before_its_answer(scratch):
    stops = [LIMIT]

    def script(request):
        if not is_coder(request):
            return other_role_for_two_coders(request)
        name = "omega" if "omega" in request.prompt.partition("<subtask>")[2][:40] else "alpha"
        if "changed no file" in request.prompt:
            return {"status": "unchanged", "summary": "It is there."}
        if request.turn == 1:
            return write(f"{name}.txt")
        return stops.pop() if name == "omega" and stops else DONE

    with ModelServer(script) as server:
        repo = scratch.repo(**settings(server, pipeline={"isolate_subtasks": False}))
        repo.run(code=3)
        repo.vibe("resume", "t")

    assert [each["message"] for each in repo.events() if "tried again" in each["message"]] == []


@pytest.mark.slow
@pytest.mark.parametrize("moves", [False, True])
def test_a_paused_resolver_keeps_its_turns_when_the_base_gains_another_file(scratch, moves):
    asked, stops = [], {2: LIMIT}

    def script(request):
        if "<conflicts>" in request.prompt:
            asked.append(request.turn)
            return stops.pop(request.turn, None) or [shell("echo both > m.txt"), DONE][request.turn - 1]
        if is_coder(request):
            return [shell("echo task > m.txt"), DONE][request.turn - 1]
        return other_role(request)

    with ModelServer(script) as server:
        repo = scratch.repo({"m.txt": "old\n"}, **settings(server, pipeline={"merge_strategy": "assisted"}))
        repo.run(profile="trivial")
        repo.commit({"m.txt": "base\n"})
        assert repo.report("merge", "t", code=None)["status"] == "paused"
        if moves:
            repo.commit({"other.txt": "x\n"})
        repo.vibe("resume", "t")

    assert asked == [1, 2, 2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("git stash -u", "git stash pop"),
        ("git init -q lib; echo x > lib/a.txt", "true"),
    ],
    ids=["a stash", "a nested repository"],
)
def test_a_pause_ends_with_the_same_tree_as_no_pause(scratch, before, after):
    coder = Coder([write("b.txt"), shell(before), shell(after), DONE])
    with ModelServer(coder) as server:
        repo = scratch.repo(**settings(server))
        repo.run(profile="trivial", task="whole")
        coder.stops[3] = LIMIT
        repo.run(profile="trivial", code=3)
        repo.vibe("resume", "t", code=None)

    assert repo.code_files("vibe/t") == repo.code_files("vibe/whole")
    assert coder.asked[4:] == [1, 2, 3, 3, 4]


@pytest.mark.slow
def test_a_saved_file_that_a_power_cut_damaged_costs_the_call_and_not_the_task(scratch):
    coder = Coder([write("a.txt", "only here\n"), DONE], {2: LIMIT})
    with ModelServer(coder) as server:
        repo = scratch.repo(**settings(server))
        repo.run(profile="trivial", code=3)
        oid = repo.git("rev-parse", f"{refs(repo)[0]}:new/a.txt")
        (repo.path / ".git/objects" / oid[:2] / oid[2:]).unlink()
        repo.vibe("resume", "t")

    assert repo.show("vibe/t", "a.txt") == "only here"


@pytest.mark.slow
def test_a_fixers_edits_for_an_old_plan_do_not_reach_a_fixer_of_the_new_one(scratch):
    seen = []

    def script(request):
        if is_coder(request) and "<qa_report>" in request.prompt:
            if "Old fault" in request.prompt.partition("<qa_report>")[2]:
                return [write("old-fix.txt"), LIMIT][request.turn - 1]
            return [write("new-fix.txt"), DONE][request.turn - 1]
        if is_coder(request):
            return [write(f"c{len(server.requests)}.txt"), DONE][request.turn - 1]
        if not is_reviewer(request):
            return other_role(request) if request.role == "planner" else SPEC
        seen.append(1)
        titles = {1: "Old fault", 2: "New fault"}
        if title := titles.get(len(seen)):
            return {"verdict": "changes_requested", "issues": [{"title": title}]}
        return APPROVED

    with ModelServer(script) as server:
        repo = scratch.repo(**settings(server))
        repo.run(code=3)
        plan = repo.stored("plan.md").replace("work", "something else")
        repo.commit_on("vibe/t", {".vibe/tasks/t/plan.md": plan + "\n"})
        repo.vibe("resume", "t")

    assert "new-fix.txt" in repo.code_files("vibe/t")
    assert "old-fix.txt" not in repo.code_files("vibe/t")
