"""Subtasks side by side, their retries, and what may be committed of them."""

import pytest

from tests.support.scratch import plan

LINES = "one\n.\n.\n.\nshared\n.\n.\n.\nlast\n"
GIVES_UP = {"answer": {"status": "failed", "summary": "No such API."}}


def statuses(report):
    return [(subtask["status"], subtask["attempts"]) for subtask in report["subtasks"]]


def after_checkpoint(scratch, title):
    """A shell line that waits until the subtask's work is on the branch."""
    return f"until git -C {scratch.folder}/project log --format=%s vibe/t | grep -q 'done: {title}'; do sleep .02; done"


def test_parallel_subtasks_work_at_once_in_worktrees_of_their_own(scratch, agent):
    agent.script(
        {
            "a": {"signal": "a", "wait": "b", "write": {"a.txt": "a"}},
            "b": {"signal": "b", "wait": "a", "write": {"b.txt": "b"}},
        },
        planner=plan("a", "b"),
    )
    repo = scratch.repo()

    assert statuses(repo.run()) == [("done", 1), ("done", 1)]

    folders = {call["cwd"] for call in agent.calls if call["role"] == "coder"}
    assert len(folders) == 2
    assert not any(folder.startswith(f"{repo.path}/") for folder in folders)
    assert repo.code_files("vibe/t") == ["README.md", "a.txt", "b.txt"]


def test_a_free_slot_is_filled_while_another_subtask_still_runs(scratch, agent):
    agent.script(
        {
            "slow": {"wait": "third", "write": {"slow.txt": ""}},
            "third": {"signal": "third", "write": {"3.txt": ""}},
        },
        planner=plan("slow", "quick", "third"),
    )

    assert statuses(scratch.repo(pipeline={"max_parallel_subtasks": 2}).run()) == [("done", 1)] * 3


def test_the_later_of_two_conflicting_subtasks_is_redone_on_the_new_tip(scratch, agent):
    edit_b = "sed -e 's/^shared.*/& b/' -e 's/last/LAST/' f.txt > new; mv new f.txt"
    agent.script(
        {
            "a": {"write": {"f.txt": LINES.replace("one", "ONE").replace("shared", "shared a")}},
            "b": {"sh": f"{after_checkpoint(scratch, 'a')}; {edit_b}"},
        },
        planner=plan("a", "b"),
    )
    repo = scratch.repo({"f.txt": LINES})

    assert statuses(repo.run()) == [("done", 1), ("done", 2)]

    assert repo.show("vibe/t", "f.txt") == "ONE\n.\n.\n.\nshared a b\n.\n.\n.\nLAST"
    assert "<<<<<<<" not in repo.git("log", "--patch", "vibe/t")
    assert "conflicts with work that was merged meanwhile, in f.txt" in agent.prompts("b")[1]


def test_subtasks_are_merged_with_the_users_merge_driver(scratch, agent):
    agent.script(
        {
            "a": {"signal": "a", "wait": "b", "write": {"list.txt": "a\n"}},
            "b": {"signal": "b", "wait": "a", "write": {"list.txt": "b\n"}},
        },
        planner=plan("a", "b"),
    )
    repo = scratch.repo({"list.txt": "", ".gitattributes": "list.txt merge=sorted\n"})
    repo.git("config", "merge.sorted.driver", "sort -o %A %A %B")

    assert statuses(repo.run()) == [("done", 1), ("done", 1)]
    assert repo.show("vibe/t", "list.txt") == "a\nb"


@pytest.mark.parametrize(
    ("turn", "reason"),
    [
        ({"answer": {"status": "Success"}}, "changed no file"),
        ({"raw": "I will now edit the file."}, "no whole JSON object"),
        (GIVES_UP, "No such API"),
        ({"write": {"half.txt": ""}, "exit": 3}, "exited with code 3"),
        ({"sh": "head -c 50000001 /dev/zero > huge.bin"}, "over the limit of 50 MB"),
    ],
)
def test_a_coder_that_delivers_nothing_fails_its_attempts_and_the_last_is_recovery(
    scratch, agent, turn, reason
):
    agent.script(hello=turn)
    repo = scratch.repo(pipeline={"max_subtask_attempts": 2})

    report = repo.run(code=1)

    assert report["status"] == "failed"
    assert statuses(report) == [("failed", 2)]
    assert "0 done, 1 failed" in report["reason"]
    last = agent.calls[-1]
    assert last["role"] == "coder_recovery"
    assert last["env"]["VIBE_ATTEMPT"] == "2"
    assert reason in last["prompt"]
    assert reason in repo.stored("memory/gotchas.md")
    assert repo.code_files("vibe/t") == ["README.md"]


def test_a_failure_skips_its_dependents_but_not_what_merely_follows(scratch, agent):
    subtasks = ("a", {"title": "b", "depends_on": ["A"]}, {"title": "c", "depends_on": [2]}, "d")
    agent.script({"a": [GIVES_UP, {"write": {"a.txt": ""}}]}, planner=plan(*subtasks, parallel=False))
    repo = scratch.repo(pipeline={"max_subtask_attempts": 1})

    report = repo.run("--merge")

    assert statuses(report) == [("failed", 1), ("skipped", 0), ("skipped", 0), ("done", 1)]
    assert report["subtasks"][2]["reason"] == 'It depends on "b", which was skipped.'
    assert report["status"] == "ready"
    assert len(report["flags"]) == 1

    again = repo.report("requeue", "t")
    assert statuses(again) == [("done", 1)] * 4
    assert again["flags"] == []
    assert again["status"] == "done"
    assert len(agent.prompts("d")) == 1


def test_resuming_a_failed_build_tries_its_subtasks_again(scratch, agent):
    agent.script(
        {"a": [GIVES_UP, {"write": {"a.txt": ""}}]}, planner=plan("a", {"title": "b", "depends_on": "a"})
    )
    repo = scratch.repo(pipeline={"max_subtask_attempts": 1})
    repo.run(code=1)

    assert statuses(repo.report("resume", "t", "-m", "Use the other API")) == [("done", 2), ("done", 1)]
    assert "Use the other API" in agent.prompts("a")[1]


def test_when_nothing_needs_changing_the_task_is_done(scratch, agent):
    agent.script(hello={"answer": {"status": "unchanged"}})
    repo = scratch.repo()

    report = repo.run()

    assert report["status"] == "done"
    assert report["merged"] is None
    assert "reviewer" in agent.roles
    assert repo.git("rev-list", "--count", "trunk") == "1"


def test_a_shared_worktree_is_committed_only_when_no_coder_runs(scratch, agent):
    agent.script(
        {
            "a": {"wait": "half", "write": {"a.txt": "a"}, "sh": f"touch {agent.folder}/a-ends"},
            "b": {"sh": f"echo half > b.txt; cd {agent.folder}; touch half; until [ -e a-ends ]; do sleep .02; done;"
                        " sleep .3; cd - >/dev/null; cat a.txt > b.txt"},
            "d": {"answer": {"status": "unchanged"}},
        },
        planner=plan("a", "b", {"title": "c", "depends_on": ["a"]}, "d"),
    )  # fmt: skip
    repo = scratch.repo(pipeline={"isolate_subtasks": False})

    assert statuses(repo.run()) == [("done", 1)] * 3 + [("unchanged", 1)]

    assert len({call["cwd"] for call in agent.calls if call["role"] == "coder"}) == 1
    assert repo.show("vibe/t", "b.txt") == "a"
    assert "half" not in repo.git("log", "--patch", "vibe/t", "--", "b.txt")


def test_an_unworkable_plan_is_made_again_at_most_twice_and_done_work_stays(scratch, agent):
    agent.script(
        {"b": {"answer": {"status": "plan_inconsistent", "summary": "There is no such module."}}},
        planner=plan("a", "b", parallel=False),
    )

    report = scratch.repo().run(code=3)

    assert report["status"] == "blocked"
    assert statuses(report) == [("done", 1), ("pending", 0)]
    assert agent.roles.count("planner") == 3
    assert len(agent.prompts("a")) == 1
    assert "There is no such module" in agent.prompts("planner")[1]


def test_a_changed_manifest_is_locked_and_set_up_again_and_what_setup_makes_is_not_committed(scratch, agent):
    log = scratch.folder / "setups"
    commands = {
        "setup": [f"mkdir -p deps; cp requirements.txt deps/; echo $PWD $(cat deps/*) >> {log}"],
        "lock": ["sort requirements.txt > pins"],
    }
    agent.script(hello={"write": {"requirements.txt": "b\na\n"}})
    repo = scratch.repo(
        {"requirements.txt": "a\n"}, validate=["cmp requirements.txt deps/*"], commands=commands
    )

    assert repo.run()["status"] == "ready"

    assert repo.code_files("vibe/t") == ["pins", "requirements.txt"]
    assert repo.show("vibe/t", "pins") == "a\nb"
    setups = log.read_text().splitlines()  # how many spare worktrees were ready in time varies
    assert len(setups) == len(set(setups))
    assert sum(setup.endswith(" b a") for setup in setups) == 2


def test_changes_to_protected_paths_are_left_out_and_kept_as_a_patch(scratch, agent):
    protected = [
        ".github/workflows/ci.yml",
        ".vibe/agents/reviewer.toml",
        "sub/.Claude/settings.json",
        "keys/a",
    ]
    agent.script(hello={"write": dict.fromkeys([*protected, "hello.txt"], "x\n")})
    repo = scratch.repo(security={"protected_paths": ["keys/", "!.vibe"]})

    report = repo.run()

    assert not set(protected) & set(repo.git("log", "--name-only", "--format=", "vibe/t").split())
    assert "hello.txt" in repo.files("vibe/t")
    assert "vibe diff t --protected | git apply" in report["flags"][0]
    (scratch.folder / "patch").write_text(repo.vibe("diff", "t", "--protected").out)
    repo.git("apply", scratch.folder / "patch")
    assert all((repo.path / path).read_text() == "x\n" for path in protected)


def test_an_agents_own_commits_nested_repositories_and_odd_names_become_plain_files(scratch, agent):
    line = (
        "echo a > a.txt; git add a.txt; git commit -qm mine; git init -q vendor; echo b > vendor/b.txt;"
        " mkdir __pycache__; touch __pycache__/x.pyc ':(top)*' ./-rf; ln -s a.txt link; chmod +x README.md"
    )
    agent.script(hello={"sh": line})
    repo = scratch.repo()

    repo.run("--merge")

    assert repo.code_files("trunk") == ["-rf", ":(top)*", "README.md", "a.txt", "link", "vendor/b.txt"]
    assert (repo.path / "link").is_symlink()
    assert repo.git("ls-tree", "trunk", "README.md").startswith("100755")


def test_a_secret_reaches_no_commit_no_log_and_no_command(scratch, agent):
    secret = "made-up-9f8e7d6c5b4a3210"
    (scratch.folder / "leak").write_text(secret)
    agent.script(
        gatherer={"answer": {"summary": f"Use {secret}", "acceptance": ["It works."]}},
        hello=[{"write": {"app.py": f"KEY = '{secret}'\n"}}, {"write": {"app.py": "KEY = None\n"}}],
        fixer=[{"write": {"a.ps1": "\0".join(secret)}}, {"write": {".claude/db": f"\0{secret}"}}, {}],
    )
    repo = scratch.repo(validate=[f'test -z "$SERVICE_API_KEY" && cat {scratch.folder}/leak; false'])

    ran = repo.vibe("run", f"Call it with {secret}", "--id", "t", env={"SERVICE_API_KEY": secret}, code=3)

    assert "SERVICE_API_KEY" in agent.prompts("hello")[1]
    assert repo.show("vibe/t", "app.py") == "KEY = None"
    assert not [path for path in repo.files("vibe/t") if path.endswith((".ps1", ".patch"))]
    everything = repo.git("log", "--all", "--patch") + repo.vibe("logs", "t").out + ran.out + ran.err
    assert secret not in everything + str(agent.calls)
