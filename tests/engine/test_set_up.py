"""What set-up installs, what agents write and what is committed are kept apart."""

from tests.support.scratch import changes


def test_a_new_file_beside_a_generated_one_is_committed(scratch, agent):
    agent.script(hello={"write": {"gen/mine.py": "", "deps/patched": ""}})
    setup = ["mkdir -p gen deps && touch gen/version.py gen/x.log deps/library"]
    repo = scratch.repo(
        {".gitignore": "deps/\n*.log\n"}, validate=["ls gen/version.py gen/x.log"], commands={"setup": setup}
    )

    assert repo.run("--merge", profile="trivial")["status"] == "done"

    assert repo.code_files("trunk") == [".gitignore", "gen/mine.py"]


def test_too_many_loose_files_from_set_up_are_refused_before_any_spend(scratch, agent):
    repo = scratch.repo({".gitignore": "*.o\n"}, commands={"setup": ["seq -f %g.o 10001 | xargs touch"]})

    ran = repo.start("run", "Add a greeting").wait()

    assert ran.code == 2
    assert agent.roles == []
    assert "left 10,001 separate untracked files" in ran.err

    repo.configure(commands={"setup": ["mkdir out && seq -f out/%g.o 10001 | xargs touch"]})
    assert repo.run(profile="trivial")["status"] == "ready"


def test_a_copy_that_set_up_makes_of_the_sources_is_never_stale(scratch, agent):
    agent.script(hello={"write": {"src/a": "broken"}})
    repo = scratch.repo(
        {"src/a": "fine"},
        validate=["grep fine build/a"],
        commands={"setup": ["cp -r ./src/ build"]},
        pipeline={"max_validation_fixes": 0},
    )

    assert repo.run(profile="trivial", code=3)["phase"] == "validate"


def test_an_editable_install_and_a_build_folder_outlast_changes_to_the_sources(scratch, agent):
    log = scratch.folder / "installs"
    setup = [f"mkdir target deps && touch deps/a && pwd >> {log} && : pip install -e '.[test]'"]
    check = "mkdir -p deps/__pycache__ && mktemp -p target && mktemp -p deps/__pycache__"
    repo = scratch.repo({".gitignore": "deps/\n"}, validate=[check], commands={"setup": setup})

    assert repo.run(profile="trivial")["status"] == "ready"

    assert log.read_text().count("/check-") == 1


def test_a_check_that_changes_what_is_installed_does_not_affect_the_next(scratch, agent):
    agent.script(
        hello={"write": {"test.sh": "echo true > deps/runner"}},
        reviewer=[changes("That is no test"), {}],
        fixer={"write": {"test.sh": "false"}},
    )
    repo = scratch.repo(
        {".gitignore": "deps/\n", "test.sh": "true"},
        validate=["sh deps/runner"],
        commands={"setup": ["mkdir deps && echo 'sh test'.sh > deps/runner"]},
        pipeline={"max_validation_fixes": 0},
    )

    assert repo.run(code=3)["phase"] == "validate"


def test_what_an_agent_stages_itself_meets_the_same_rules(scratch, agent):
    agent.script(hello={"write": {"hello.txt": "", "__pycache__/a.pyc": ""}, "sh": "git add --all"})
    repo = scratch.repo(commands={"setup": ["touch installed"]})

    repo.run("--merge", profile="trivial")

    assert repo.code_files("trunk") == ["README.md", "hello.txt"]


def test_a_file_that_only_a_later_line_ending_rule_would_change_is_left_alone(scratch, agent):
    agent.script(hello={"sh": "touch -d 2001-01-01 old.txt && chmod +x run.txt"})
    repo = scratch.repo({"old.txt": "a\r\n", "run.txt": "a\n"})
    repo.commit({".gitattributes": "*.txt text\n"})

    repo.run(profile="trivial")

    assert repo.git("diff", "--name-only", "trunk", "vibe/t", "--", ":!.vibe") == "run.txt"
