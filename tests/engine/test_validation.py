"""Validation: on the base before any spend, and on the exact committed tree."""

import sys

import pytest

from tests.support.scratch import changes


def hook(repo, script):
    repo.write({".git/hooks/pre-commit": f"#!/bin/sh\n{script}\n"})
    (repo.path / ".git/hooks/pre-commit").chmod(0o755)


def test_red_goes_to_the_fixer_a_bounded_number_of_times_and_no_verdict_overrides_it(scratch, agent):
    repo = scratch.repo(validate=["test ! -e hello.txt || { echo no greetings; false; }"])

    report = repo.run("--merge", profile="trivial", code=3)

    assert agent.roles == ["planner", "coder", "fixer", "fixer"]
    assert "no greetings" in agent.prompts("fixer")[0]
    assert report["status"] == "blocked"
    assert report["phase"] == "validate"
    assert "That passes on the base" in report["reason"]


def test_accepting_red_lets_the_run_go_on_flagged_and_a_typed_merge_lands_it(scratch, agent):
    repo = scratch.repo(validate=["false"], pipeline={"max_validation_fixes": 0})
    blocked = repo.run("--merge", code=3)
    assert "The base was red too" in blocked["reason"]
    assert "base is red" in blocked["warnings"][0]
    assert "These were red on the base" in agent.prompts("coder")[0]

    report = repo.report("accept", "t", "-m", "The suite is known to be broken")

    assert report["status"] == "ready"
    assert agent.roles[-1] == "reviewer"
    assert "known to be broken" in report["flags"][0]
    assert "FLAG: Maintainer accepted a block at validate" in repo.vibe("merge", "t").out
    assert "Flagged:" in repo.git("log", "-1", "trunk")


def test_an_ignored_file_that_an_agent_wrote_cannot_turn_validation_green(scratch, agent):
    agent.script(
        hello={"write": {"hello.txt": "", "deps/patched": ""}}, fixer={"write": {"deps/patched": ""}}
    )
    repo = scratch.repo({".gitignore": "deps/\n"}, validate=["test ! -e hello.txt || test -e deps/patched"])

    assert repo.run(code=3)["status"] == "blocked"


def test_what_validation_and_reviewers_write_is_thrown_away_and_no_state_is_in_sight(scratch, agent):
    agent.script(reviewer={"write": {"README.md": "Scribbled", "notes.txt": ""}})
    check = (
        "test ! -e out/left && test ! -e .vibe/tasks && mkdir out && touch out/left && echo x >> README.md"
    )
    repo = scratch.repo({".gitignore": "out/\n", "README.md": "Clean\n"}, validate=[check])

    assert repo.run()["status"] == "ready"

    assert repo.git("diff", "--name-only", "trunk", "vibe/t", "--", ":!.vibe") == "hello.txt"


def test_a_pass_is_not_worked_out_again_and_the_base_is_tried_once(scratch, agent):
    log = scratch.folder / "runs"
    agent.script(reviewer=[changes("Hmm"), {}])
    repo = scratch.repo(validate=[f"ls *.txt 2>/dev/null | wc -l >> {log}"])

    repo.run("--until", "plan", task="other")
    repo.run("--merge")

    assert log.read_text().split() == ["0", "1"]


def test_with_no_commands_the_result_is_flagged_and_does_not_merge_by_itself(scratch):
    report = scratch.repo(validate=()).run("--merge")

    assert report["status"] == "ready"
    assert "unvalidated" in report["flags"][0]


@pytest.mark.parametrize(
    ("commands", "cause"),
    [
        ({"setup": ["echo no such package; false"]}, "no such package"),
        ({"validate": ["no-such-tool"]}, "cannot start"),
    ],
)
def test_commands_that_cannot_work_stop_the_run_before_any_spend(scratch, agent, commands, cause):
    repo = scratch.repo(commands=commands)

    assert cause in repo.vibe("run", "Greet", code=2).err

    assert agent.calls == []
    assert repo.git("for-each-ref", "--format=%(refname)") == "refs/heads/trunk"
    assert len(repo.git("worktree", "list").splitlines()) == 1


def test_a_command_that_hangs_is_red(scratch):
    repo = scratch.repo(
        validate=["test ! -e hello.txt || sleep 600"],
        commands={"timeout_secs": 2},
        pipeline={"max_validation_fixes": 0},
    )

    assert repo.run(code=3)["status"] == "blocked"
    assert "timeout_secs" in repo.stored("run.json")


def test_the_pre_commit_hook_sees_the_tasks_diff_and_its_complaint_goes_to_the_fixer(scratch, agent):
    agent.script(hello={"write": {"hello.txt": "darn\n"}}, fixer={"write": {"hello.txt": "dear\n"}})
    repo = scratch.repo({"README.md": "darn\n"})
    hook(repo, "if git diff --cached | grep '^+darn'; then echo mind your words; exit 1; fi")

    assert repo.run("--merge")["status"] == "done"

    assert "That passes on the base" in agent.prompts("fixer")[0]
    assert all("mind your words" in prompt for prompt in agent.prompts("fixer"))


def test_the_pre_commit_hooks_reformatting_is_kept_and_its_litter_is_not(scratch, agent):
    repo = scratch.repo(validate=["test ! -e hello.txt || grep HELLO hello.txt"])
    hook(
        repo,
        "touch hook.log; grep -q HELLO hello.txt || { echo HELLO > hello.txt; git add hello.txt; exit 1; }",
    )

    repo.run("--merge")

    assert repo.show("trunk", "hello.txt") == "HELLO"
    assert "fixer" not in agent.roles
    assert repo.code_files("trunk") == ["README.md", "hello.txt"]


def test_what_the_pre_commit_hook_generates_and_deletes_lands(scratch):
    repo = scratch.repo({".gitignore": "*.gen\n", "stale.txt": ""})
    hook(repo, "ls *.txt > index.md; touch a.gen; git add -f index.md a.gen; git rm -q stale.txt")

    assert repo.run("--merge")["status"] == "done"
    assert repo.code_files("trunk") == [".gitignore", "a.gen", "hello.txt", "index.md"]


def test_a_generated_file_lands_if_the_hook_fails_until_it_is_added(scratch, agent):
    repo = scratch.repo()
    hook(repo, "ls *.txt > index.md; git ls-files --error-unmatch index.md")

    assert repo.run("--merge")["status"] == "done"
    assert repo.show("trunk", "index.md") == "hello.txt"
    assert "fixer" not in agent.roles


def test_an_environment_that_imports_the_users_checkout_is_called_out(scratch):
    repo = scratch.repo()
    tool = scratch.folder / "venv/bin/python"
    tool.parent.mkdir(parents=True)
    tool.symlink_to(sys.executable)
    packages = scratch.folder / "venv/lib/python3.11/site-packages"
    packages.mkdir(parents=True)
    (packages / "project.pth").write_text(f"{repo.path}/src\n")
    repo.configure([f"{tool} -c pass"])

    assert "may test your checkout" in repo.run("--until", "spec")["flags"][0]


@pytest.mark.parametrize("base_moves", [False, True])
def test_what_the_pre_commit_hook_changes_in_a_protected_path_is_flagged_and_saved(scratch, base_moves):
    repo = scratch.repo({"CODEOWNERS": "old\n"})
    hook(repo, "echo new > CODEOWNERS; mkdir .claude; touch .claude/litter")

    report = repo.run("--merge")
    assert report["status"] == "ready"
    assert "left out: CODEOWNERS." in report["flags"][0]
    if base_moves:
        repo.commit({"later.txt": ""})
    repo.vibe("merge", "t")

    repo.write({"saved.patch": repo.vibe("diff", "t", "--protected").out})
    repo.git("apply", "saved.patch")
    assert (repo.path / "CODEOWNERS").read_text() == "new\n"


def test_vibe_check_is_red_if_the_pre_commit_hook_would_change_a_protected_path(scratch):
    repo = scratch.repo({"CODEOWNERS": "old\n"})
    repo.commit({"a.txt": ""})
    hook(repo, "echo new > CODEOWNERS")

    assert "CODEOWNERS" in repo.report("check", "HEAD~..HEAD", "--no-review", code=1)["reason"]
