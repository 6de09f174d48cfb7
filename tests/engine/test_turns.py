"""A stop costs at most the request in flight: in this clone, and for a pushed task in any other."""

import json
import shutil
import signal

import pytest

from tests.support.long_coder import (
    DONE,
    LIMIT,
    coder_turns,
    delete_worktrees,
    is_coder,
    other_role,
    settings,
)
from tests.support.model_server import FORMATS, ModelServer, Reply, Silence, use
from tests.support.scratch import plan, until

SECRET = "made-up-secret-0123456789"
TURNS = "refs/vibe/turns/"
CONFINED = {"security": {"sandbox": "required"}}


class Coder:
    """Plays `turns`. Each of `stops` is given once, in place of the turn with that number."""

    def __init__(self, turns, stops=None):
        self.turns, self.stops, self.requests = turns, dict(stops or {}), []

    def __call__(self, request):
        if not is_coder(request):
            return other_role(request)
        self.requests.append(request)
        return self.stops.pop(request.turn, None) or self.turns[request.turn - 1]

    @property
    def asked(self):
        return [request.turn for request in self.requests]


def refs(repo):
    return repo.git("for-each-ref", "--format=%(refname)", TURNS).split()


def stored_text(repo):
    blobs = repo.git("rev-list", "--objects", "--filter=object:type=blob", "--no-object-names", *refs(repo))
    return "\n".join(repo.git("cat-file", "-p", oid) for oid in blobs.split())


def write(path, content="x\n"):
    return use("write", path=path, content=content)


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


def test_another_clone_goes_on_from_the_turn_and_the_remote_forgets_the_finished_call(scratch):
    coder = Coder(coder_turns(10), {9: LIMIT})
    with ModelServer(coder) as server:
        repo = scratch.shared(**settings(server, **CONFINED))
        repo.run("--push", profile="trivial", code=3)
        assert "notes/1.txt" not in scratch.origin.files("vibe/t")
        assert len(refs(scratch.origin)) == 1
        other = scratch.clone("other", "--depth=1")
        assert "notes/1.txt" in other.vibe("diff", "t", "--stat").out
        other.vibe("resume", "t")
        repo.vibe("push", "t")

    assert coder.asked == [*range(1, 10), 9, 10]
    assert other.show("vibe/t", "log") == "8"
    assert refs(scratch.origin) == refs(repo) == refs(other) == []


def test_a_task_that_is_pushed_later_takes_its_turns_along(scratch):
    coder = Coder([write("a.txt"), DONE], {2: LIMIT})
    with ModelServer(coder) as server:
        repo = scratch.shared(**settings(server))
        repo.run(profile="trivial", code=3)
        assert refs(scratch.origin) == []
        repo.vibe("push", "t", code=None)
        scratch.clone("other").vibe("resume", "t")

    assert coder.asked == [1, 2, 2]


def test_a_renewal_of_the_lease_pushes_the_turns_so_that_they_outlive_the_machine(scratch):
    coder = Coder([write("a.txt"), write("b.txt"), DONE], {3: Silence()})
    with ModelServer(coder) as server:
        repo = scratch.shared(**settings(server, pipeline={"lease_secs": 1.5}))
        run = repo.start("run", "Add a greeting", "--id", "t", "--complexity", "trivial", "--push")
        until(lambda: any("new/b.txt" in scratch.origin.files(ref) for ref in refs(scratch.origin)))
        until(server.hanging.is_set)
        run.kill()
        other = scratch.clone("other")
        other.vibe("resume", "t", "--take-over")

    assert coder.asked == [1, 2, 3, 3]
    assert other.code_files("vibe/t") == ["README.md", "a.txt", "b.txt"]


@pytest.mark.parametrize(
    ("command", "config", "git_config"),
    [
        ("true", {"pipeline": {"push_conversations": False}, **CONFINED}, ()),
        ("true", {"security": {"sandbox": "off"}}, ()),
        ("true", {"security": {"sandbox": "required", "allow_read": ["/usr/share"]}}, ()),
        ("git log --all", CONFINED, ()),
        ("true", CONFINED, ("filter.crypt.clean", "cat")),
    ],
    ids=["the setting", "no sandbox", "a path from outside", "unpushed branches", "a filter"],
)
def test_only_the_files_travel_where_the_conversation_may_hold_more_than_the_remote(
    scratch, command, config, git_config
):
    def script(request):
        if not is_coder(request):
            return other_role(request)
        if "begun before" in "".join(request.said):
            return DONE
        return [write("a.txt"), Reply("A private remark.", (use("shell", command=command),)), LIMIT][
            request.turn - 1
        ]

    with ModelServer(script) as server:
        repo = scratch.shared(**settings(server, **config))
        if git_config:
            repo.git("config", *git_config)
        repo.run("--push", profile="trivial", code=3)
        other = scratch.clone("other")
        assert "A private remark." in stored_text(repo)
        assert "A private remark." not in stored_text(scratch.origin)
        other.vibe("resume", "t")

    assert "a.txt" in other.code_files("vibe/t")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git-crypt"), reason="needs git-crypt")
def test_encrypted_files_travel_encrypted_and_without_the_conversation_that_read_them(scratch):
    def script(request):
        if not is_coder(request):
            return other_role(request)
        if "begun before" in "".join(request.said):
            return DONE
        return [use("read", path="a.vault"), write("b.vault", "brand-new\n"), LIMIT][request.turn - 1]

    key = scratch.folder / "key"
    with ModelServer(script) as server:
        repo = scratch.shared(**settings(server, **CONFINED))
        repo.git("crypt", "init")
        repo.git("crypt", "export-key", key)
        repo.commit({".gitattributes": "*.vault filter=git-crypt\n", "a.vault": "north-wind\n"})
        repo.run("--push", profile="trivial", code=3)
        [ref] = refs(scratch.origin)
        assert scratch.origin.files(ref) == ["call.json", "new/b.vault"]
        assert scratch.origin.git("grep", "--count", "GITCRYPT", ref) == f"{ref}:new/b.vault:1"
        other = scratch.clone("other")
        other.git("fetch", "origin", "vibe/t:vibe/t")
        other.git("reset", "--hard", repo.git("rev-parse", "HEAD"))
        other.git("crypt", "unlock", key)
        other.vibe("resume", "t")

    assert other.git("cat-file", "--filters", "vibe/t:b.vault") == "brand-new"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_an_lfs_file_travels_as_a_pointer_and_comes_back_whole(scratch):
    coder = Coder([write("a.bin", "large\n"), use("read", path="a.bin"), DONE], {2: LIMIT})
    with ModelServer(coder) as server:
        repo = scratch.shared({".gitattributes": "*.bin filter=lfs -text\n"}, **settings(server))
        repo.git("lfs", "install", "--skip-repo")
        repo.run("--push", profile="trivial", code=3)
        assert "oid sha256:" in scratch.origin.show(refs(scratch.origin)[0], "new/a.bin")
        scratch.clone("other").vibe("resume", "t")

    assert coder.asked == [1, 2, 2, 3]
    assert "large" in coder.requests[-1].results[-1]


def test_a_remote_that_refuses_the_turns_is_reported_and_loses_nothing_here(scratch):
    coder = Coder([write("a.txt"), DONE], {2: LIMIT})
    with ModelServer(coder) as server:
        repo = scratch.shared(**settings(server))
        scratch.origin.git("config", "receive.hideRefs", TURNS)
        paused = repo.vibe("run", "Add a greeting", "--id", "t", "--complexity", "trivial", "--push", code=3)
        repo.vibe("resume", "t")

    assert "Another clone may repeat" in paused.err
    assert coder.asked == [1, 2, 2]


@pytest.mark.parametrize("isolated", [True, False])
def test_a_program_finds_its_edits_after_a_question_in_another_clone(scratch, agent, isolated):
    agent.script(
        coder=[
            {"sh": "echo half > half.txt", "answer": {"question": "Tabs?"}},
            {"sh": "cp half.txt rest.txt"},
        ]
    )
    scratch.shared(pipeline={"isolate_subtasks": isolated}).run("--push", code=3)
    assert "Tabs?" not in stored_text(scratch.origin)
    other = scratch.clone("other")
    other.vibe("answer", "t", "No, spaces")

    assert other.code_files("vibe/t") == ["README.md", "half.txt", "rest.txt"]
    assert "No, spaces" in agent.prompts("coder")[1]
    assert refs(scratch.origin) == []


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
