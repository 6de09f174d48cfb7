"""A pushed task goes on from its last turn in any clone, and the remote gets nothing private."""

import shutil
import threading

import pytest

from tests.support.long_coder import (
    APPROVED,
    CONFINED,
    DONE,
    LIMIT,
    TURNS,
    Coder,
    coder_turns,
    is_coder,
    is_reviewer,
    on_remote,
    other_role,
    other_role_for_two_coders,
    refs,
    settings,
    shell,
    stored_text,
    write,
)
from tests.support.model_server import ModelServer, Reply, Silence, use
from tests.support.scratch import until

pytestmark = pytest.mark.slow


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


@pytest.mark.parametrize(
    ("command", "has_unpushed"), [("git log -p --all", False), ("git status; git diff", True)]
)
def test_git_that_reads_nothing_unpushed_lets_the_conversation_travel_until_it_is_deleted(
    scratch, command, has_unpushed
):
    with ModelServer(Coder([shell(command), LIMIT])) as server:
        repo = scratch.shared(**settings(server, **CONFINED))
        if has_unpushed:
            repo.git("branch", "embargo")
            repo.commit_on("embargo", {"fix.txt": "x\n"})
        repo.run("--push", profile="trivial", code=3)

    assert command in on_remote(scratch)
    repo.git("push", "--prune", "origin", "refs/none/*:refs/vibe/turns/t/*")  # as the guide says
    assert refs(scratch.origin) == []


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
        ("true", CONFINED, ("filter.crypt.clean", "cat")),
    ],
    ids=["the setting", "no sandbox", "a path from outside", "a filter"],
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


@pytest.mark.parametrize(
    "command", ["git log -p embargo", "git show embargo:fix.txt", "cd .\ngit log -p --all -- fix.txt"]
)
def test_an_unpushed_branch_stays_off_the_remote(scratch, command):
    with ModelServer(Coder([shell(command), LIMIT])) as server:
        repo = scratch.shared(**settings(server, **CONFINED))
        repo.git("branch", "embargo")
        repo.commit_on("embargo", {"fix.txt": "An undisclosed hole.\n"})
        repo.run("--push", profile="trivial", code=3)

    assert "An undisclosed hole." in stored_text(repo)
    assert "An undisclosed hole." not in on_remote(scratch)


def test_a_reviewers_scratch_files_stay_off_the_remote(scratch):
    outside = scratch.folder / "customers.csv"
    outside.write_text("A private customer.\n")

    def script(request):
        if is_coder(request):
            return [write("a.txt"), DONE][request.turn - 1]
        if not is_reviewer(request):
            return other_role(request)
        return [shell(f"cp {outside} try.csv"), LIMIT][request.turn - 1]

    with ModelServer(script) as server:
        repo = scratch.shared(**settings(server, pipeline={"push_conversations": False}))
        repo.run("--push", profile="trivial", code=3)

    assert "A private customer." in stored_text(repo)
    assert "A private customer." not in on_remote(scratch)


@pytest.mark.parametrize(
    "command", ["echo more >> a.vault; git diff > my.patch", "sort a.vault > sorted.tmp"]
)
def test_decrypted_text_in_a_scratch_file_stays_off_the_remote(scratch, command):
    with ModelServer(Coder([shell(command), LIMIT])) as server:
        repo = scratch.shared(**settings(server, **CONFINED))
        repo.git("crypt", "init")
        vault = "We buy the rival in March.\nThe price is nine million.\n"
        repo.commit({".gitattributes": "*.vault filter=git-crypt diff=git-crypt\n", "a.vault": vault})
        repo.git("push", "--quiet", "origin", "trunk")
        repo.run("--push", profile="trivial", code=3)

    assert "We buy the rival" not in "".join(
        scratch.origin.show(ref, path)
        for ref in refs(scratch.origin)
        for path in scratch.origin.files(ref)
        if not path.endswith(".vault")
    )


def test_a_finished_reviewers_conversation_is_not_pushed_when_the_panel_pauses(scratch):
    def script(request):
        if is_coder(request):
            return [write("a.txt"), DONE][request.turn - 1]
        if not is_reviewer(request):
            return other_role(request)
        if request.model == "second":
            until(lambda: "has reviewed" in repo.git("log", "--format=%s", "vibe/t"))
            return LIMIT
        return [Reply("A finished remark.", (use("read", path="a.txt"),)), APPROVED][request.turn - 1]

    with ModelServer(script) as server:
        repo = scratch.shared(**settings(server, pipeline={"second_opinion": "local/second"}, **CONFINED))
        repo.run("--push", profile="trivial", code=3)

    assert "A finished remark." not in on_remote(scratch)


def test_one_refused_ref_does_not_leave_the_others_on_the_remote_for_good(scratch):
    both = threading.Barrier(2)

    def script(request):
        if not is_coder(request):
            return other_role_for_two_coders(request)
        name = "big" if "omega" in request.prompt.partition("<subtask>")[2][:40] else "small"
        if request.turn == 1:
            return write(f"{name}.txt")
        both.wait(60)
        (scratch.origin.path / "open").touch()
        until(lambda: refs(scratch.origin))
        both.wait(60)
        return DONE

    with ModelServer(script) as server:
        repo = scratch.shared(**settings(server, pipeline={"lease_secs": 3}, **CONFINED))
        hook = scratch.origin.path / "hooks/update"
        hook.parent.mkdir()
        hook.write_text(
            f'#!/bin/sh\ncase $1 in {TURNS}*) [ -e open ] && ! git cat-file -e "$3:new/big.txt";; esac\n'
        )
        hook.chmod(0o755)
        report = repo.run("--push")

    assert report["status"] == "ready"
    assert refs(scratch.origin) == []


def test_a_failed_attempt_that_another_clone_finished_is_not_taken_up_by_the_next(scratch):
    stops = {"first": True, "second": True}

    def script(request):
        if not is_coder(request):
            return other_role(request)
        if "gave up" in request.prompt:
            return LIMIT if stops.pop("second", None) else [write("good.txt"), DONE][request.turn - 1]
        if request.turn == 2 and stops.pop("first", None):
            return LIMIT
        return [write("bad.txt"), {"status": "failed", "summary": "No."}][request.turn - 1]

    with ModelServer(script) as server:
        repo = scratch.shared(**settings(server, **CONFINED))
        repo.run("--push", profile="trivial", code=3)
        scratch.clone("other").vibe("resume", "t", code=3)
        before = len(server.requests)
        repo.vibe("resume", "t", code=None)

    first = server.requests[before]
    assert (first.turn, "gave up" in first.prompt) == (1, True)


def test_an_older_call_on_the_remote_does_not_outrank_the_one_that_replaced_it(scratch):
    asked, stops = [], {("old", 6): LIMIT, ("new", 3): Silence()}

    def script(request):
        if is_coder(request):
            return [write("a.txt"), DONE][request.turn - 1]
        if not is_reviewer(request):
            return other_role(request)
        key = ("new" if "hand.txt" in request.prompt else "old", request.turn)
        asked.append(key)
        read = use("read", path="README.md", offset=request.turn)
        return stops.pop(key, None) or (APPROVED if key == ("new", 3) else read)

    with ModelServer(script) as server:
        repo = scratch.shared({"README.md": "x\n" * 9}, **settings(server, **CONFINED))
        repo.run("--push", profile="trivial", code=3)
        repo.commit_on("vibe/t", {"hand.txt": "x\n"})
        run = repo.start("resume", "t")
        until(server.hanging.is_set)
        run.kill()
        repo.vibe("resume", "t")

    assert [turn for code, turn in asked if code == "new"] == [1, 2, 3, 3]
