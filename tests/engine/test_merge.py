"""Landing a task on its base, and leaving the user's work alone."""

import pytest

from tests.support.scratch import Checkout


def work_in_progress(repo):
    commands = ("status --porcelain --ignored", "diff", "diff --cached", "stash list -p")
    return {command: repo.git(*command.split()) for command in commands}


def test_staged_unstaged_untracked_and_stashed_work_is_left_as_it_is(scratch):
    repo = scratch.repo({"a": "a\n", "b": "b\n", "c": "c\n"})
    repo.write({"c": "stashed\n"})
    repo.git("stash", "--quiet")
    repo.write({"a": "staged\n", "b": "unstaged\n", "new": "untracked\n"})
    repo.git("add", "a")
    repo.git("config", "merge.autoStash", "true")
    before = work_in_progress(repo)

    ran = repo.vibe("run", "Greet", "--id", "t", "--complexity", "trivial", "--merge")

    assert "uncommitted edits are not part of the task" in ran.err
    assert work_in_progress(repo) == before
    assert repo.git("diff", "--name-only", "trunk~", "trunk") == "hello.txt"


@pytest.mark.parametrize("name", ["README.md", "hello.txt", "ignored.txt"])
def test_work_in_the_way_is_a_refusal_that_names_the_file(scratch, agent, name):
    agent.script(hello={"write": dict.fromkeys(["README.md", "hello.txt", "ignored.txt"], "theirs\n")})
    repo = scratch.repo()
    repo.run()
    repo.write({name: "mine\n", ".git/info/exclude": "ignored.txt\n"})

    report = repo.report("merge", "t", code=1)

    assert report["status"] == "ready"
    assert name in report["reason"]
    assert (repo.path / name).read_text() == "mine\n"
    assert repo.git("rev-list", "--count", "trunk") == "1"


def test_a_conflict_leaves_the_task_ready_and_clean_keeps_its_branch(scratch):
    repo = scratch.repo()
    repo.run()
    base = repo.commit({"hello.txt": "howdy\n"})

    report = repo.report("merge", "t", code=1)
    cleaned = repo.report("clean")

    assert report["status"] == "ready"
    assert "hello.txt" in report["reason"]
    assert cleaned["removed"] == []
    assert list(cleaned["kept"]) == ["vibe/t"]
    assert repo.git("rev-parse", "trunk") == base
    assert repo.show("vibe/t", "hello.txt") == "hello"


def test_an_assisted_conflict_is_resolved_validated_and_reviewed_before_it_lands(scratch, agent):
    agent.script(resolver=[{}, {"sh": "grep '^h' hello.txt > both; mv both hello.txt"}])
    repo = scratch.repo(pipeline={"merge_strategy": "Assisted"})
    repo.run()
    repo.commit({"hello.txt": "howdy\n", "other.txt": ""})

    report = repo.report("merge", "t")

    assert [phase["phase"] for phase in report["phases"]] == ["merge", "resolve", "validate", "qa", "merge"]
    assert "markers are left in hello.txt" in agent.prompts("resolver")[1]
    assert repo.show("trunk", "hello.txt") == "howdy\nhello"
    assert "other.txt" not in agent.prompts("reviewer")[1]
    assert "<<<<<<<" not in repo.git("log", "--all", "--patch", "--", "hello.txt")


def test_a_candidate_that_is_red_on_the_new_base_does_not_land_and_can_be_fixed(scratch, agent):
    agent.script(fixer={"sh": "mv hello.txt greeting.md"})
    repo = scratch.repo(validate=["test ! -e hello.txt || test ! -e no-greetings"])
    repo.run()
    base = repo.commit({"no-greetings": ""})

    assert repo.report("merge", "t", code=1)["status"] == "blocked"
    assert repo.git("rev-parse", "trunk") == base

    repo.vibe("resume", "t")
    repo.vibe("merge", "t")
    assert repo.code_files("trunk") == ["README.md", "greeting.md", "no-greetings"]


def test_the_merge_method_keeps_the_history_and_still_no_state_reaches_the_tree(scratch):
    repo = scratch.repo(pipeline={"merge_method": "merge", "keep": "none", "auto_merge": True})

    repo.run()

    assert len(repo.git("log", "-1", "--format=%P", "trunk").split()) == 2
    assert repo.files("trunk") == ["README.md", "hello.txt"]
    assert "+hello" in repo.vibe("diff", "t").out


def test_the_base_is_the_one_that_was_named_and_main_is_never_assumed(scratch):
    repo = scratch.repo()
    repo.git("branch", "main")
    repo.git("branch", "release/2")
    trunk = repo.commit({"newer.txt": ""})
    repo.run(task="usual")
    repo.run("--base", "release/2", "--merge")

    assert repo.code_files("release/2") == ["README.md", "hello.txt"]
    assert repo.git("rev-parse", "trunk") == trunk
    repo.git("switch", "--quiet", "main")
    repo.vibe("merge", "usual")
    assert repo.code_files("trunk") == ["README.md", "hello.txt", "newer.txt"]
    assert repo.files("main") == ["README.md"]


def test_a_rewritten_base_gets_only_the_tasks_own_change(scratch):
    repo = scratch.repo()
    repo.commit({"regret.txt": ""})
    repo.run()
    repo.git("reset", "--quiet", "--hard", "HEAD~")

    repo.vibe("merge", "t")

    assert repo.code_files("trunk") == ["README.md", "hello.txt"]


def test_a_base_that_a_person_merged_into_the_branch_is_no_part_of_the_diff(scratch):
    repo = scratch.repo()
    repo.run()
    repo.commit({"other.txt": "other\n"})
    repo.git("switch", "--quiet", "vibe/t")
    repo.git("merge", "--quiet", "--no-edit", "trunk")
    repo.git("switch", "--quiet", "trunk")

    assert "other.txt" not in repo.vibe("diff", "t").out
    repo.vibe("merge", "t")
    assert repo.code_files("trunk") == ["README.md", "hello.txt", "other.txt"]


def test_a_new_file_is_not_stranded_in_a_folder_that_the_base_renamed(scratch, agent):
    agent.script(hello={"write": {"old/new.txt": ""}})
    repo = scratch.repo({"old/a.txt": "a\n"})
    repo.run()
    repo.git("mv", "old", "renamed")
    repo.git("commit", "--quiet", "--message", "Rename")

    assert "old/new.txt" in repo.report("merge", "t", code=1)["reason"]


def test_a_base_that_is_being_rebased_is_not_moved(scratch):
    repo = scratch.repo()
    repo.commit({"second.txt": ""})
    repo.run()
    repo.git("-c", "sequence.editor=echo break >>", "rebase", "--quiet", "--interactive", "HEAD~")

    assert "being rebased" in repo.report("merge", "t", code=1)["reason"]


def test_clean_removes_a_branch_only_while_the_base_holds_its_work(scratch, home):
    repo = scratch.repo()
    repo.run("--merge")
    merged = repo.git("rev-parse", "trunk")
    repo.git("reset", "--quiet", "--hard", "HEAD~")
    assert repo.report("clean")["kept"] == {"vibe/t": "trunk does not hold its work"}
    repo.git("reset", "--quiet", "--hard", merged)

    assert repo.report("clean")["removed"] == ["vibe/t"]

    assert repo.git("branch", "--format=%(refname:short)") == "trunk"
    assert len(repo.git("worktree", "list").splitlines()) == 1
    assert not list(home.rglob("README.md"))
    assert repo.report("status", "t")["status"] == "done"


def test_resolve_asks_the_resolver_for_this_merge_alone(scratch, agent):
    agent.script(resolver=[{"answer": {"status": "failed"}}, {"write": {"hello.txt": "howdy\nhello\n"}}])
    repo = scratch.repo()
    repo.run()
    repo.commit({"hello.txt": "howdy\n"})
    repo.vibe("merge", "t", "--resolve", code=1)

    repo.vibe("merge", "t", code=1)
    assert agent.roles.count("resolver") == 1

    repo.vibe("merge", "t", "--resolve")
    assert repo.show("trunk", "hello.txt") == "howdy\nhello"


@pytest.mark.parametrize(("kept", "removed"), [("task.py", "base.py"), ("base.py", "task.py")])
def test_of_two_renames_the_resolver_may_keep_either_name(scratch, agent, kept, removed):
    agent.script(hello={"sh": "mv old.py task.py; touch new.txt"}, resolver={"sh": f"rm {removed}"})
    repo = scratch.repo({"old.py": "one\ntwo\nthree\n"})
    repo.run()
    repo.git("mv", "old.py", "base.py")
    repo.git("commit", "--quiet", "--message", "Rename")

    repo.vibe("merge", "t", "--resolve")

    assert repo.code_files("trunk") == sorted([kept, "new.txt"])


def test_after_a_conflict_the_next_command_is_one_that_has_not_failed(scratch, agent):
    agent.script(resolver={"answer": {"status": "failed"}})
    repo = scratch.repo()
    repo.run()
    repo.commit({"hello.txt": "howdy\n"})

    assert repo.report("merge", "t", code=1)["next"] == "vibe merge t --resolve"
    assert repo.report("merge", "t", "--resolve", code=1)["next"] == "git switch vibe/t && git merge trunk"


def test_the_users_merge_driver_settles_a_conflict_with_the_base(scratch, agent):
    agent.script(hello={"write": {"deps.lock": "task\n"}})
    repo = scratch.repo({"deps.lock": "old\n", ".gitattributes": "*.lock merge=both\n"})
    repo.git("config", "merge.both.driver", "cat %B >> %A")
    repo.run()
    repo.commit({"deps.lock": "base\n"})

    repo.vibe("merge", "t")

    assert repo.show("trunk", "deps.lock") == "base\ntask"


def test_a_conflict_in_a_name_that_is_not_utf_8_can_be_resolved(scratch, agent):
    name = "caf\udce9.txt"
    agent.script(resolver={"sh": 'echo both > "$(ls caf*.txt)"'})
    agent.script(hello={"sh": 'echo task > "$(ls caf*.txt)"'})
    repo = scratch.repo({name: "old\n"})
    repo.run()
    repo.commit({name: "base\n"})

    repo.vibe("merge", "t", "--resolve")

    assert (repo.path / name).read_text() == "both\n"


def test_a_run_outlives_the_linked_worktree_that_it_was_started_in(scratch, agent):
    repo = scratch.repo()
    repo.git("add", ".vibe")
    repo.git("commit", "--quiet", "--message", "Configure")
    linked = Checkout(scratch.folder / "linked", agent)
    repo.git("worktree", "add", "--quiet", "-b", "side", linked.path)
    agent.script(planner={"sh": f"git -C {repo.path} worktree remove --force {linked.path}"})

    report = linked.run("--base", "trunk", "--merge")

    assert report["status"] == "done"
    assert (repo.path / "hello.txt").exists()
