"""The files that `.worktreeinclude` names reach the checks, and nothing else."""

import sys

import pytest

from vibegit.git import included_files
from vibegit.git.included_files import IncludedFiles
from vibegit.git.repository import Repository
from vibegit.process.secrets import Secrets

PASSWORD = "plum-orchard-4417"
IGNORED = ".env*\ncerts/\nnode_modules/\nbuild/\n*.local\n"


def found(checkout, listing):
    return IncludedFiles(Repository(checkout.path), listing, Secrets({}))


def project(scratch, **config):
    checkout = scratch.repo({".gitignore": IGNORED, ".worktreeinclude": ".env.test\n"}, **config)
    checkout.write({".env.test": f"DB_NAME=scratch\nDB_PASSWORD={PASSWORD}\n", ".env.live": "A=b\n"})
    return checkout


def test_only_files_that_are_named_and_ignored_count(scratch):
    checkout = scratch.repo({".gitignore": IGNORED, "tracked.pem": ""})
    wanted = {".env", "app/.env", "certs/deep/a.pem", "config/db.local"}
    others = {
        "untracked.pem",
        ".env.live",
        "certs/b.txt",
        "certs/no.pem",
        "node_modules/a/.env",
        "build/.env",
    }
    checkout.write(dict.fromkeys(wanted | others, ""))

    files = found(checkout, b"\xef\xbb\xbf.env\r\n\r\n# keys\r\n*.pem\r\n!no.pem\r\n!\r\n/config/\r\n")

    assert files.paths == wanted
    assert files.warnings == []


def test_links_packages_and_big_folders_are_skipped_with_a_warning(scratch, monkeypatch):
    monkeypatch.setattr(included_files, "_MAX_FILES", 1)
    checkout = scratch.repo({".gitignore": IGNORED})
    checkout.write(dict.fromkeys(["certs/a", "certs/b", "node_modules/a", "build/a"], ""))
    (checkout.path / ".env").symlink_to(".git/config")

    files = found(checkout, b".env\ncerts/\nnode_modules\nbuild/a\n")

    assert files.paths == {"build/a"}
    assert [warning.split()[2] for warning in files.warnings] == [".env,", "certs/,", "node_modules/,"]


def test_no_copy_goes_through_a_link_or_over_a_file(scratch, tmp_path):
    checkout = scratch.repo({".gitignore": IGNORED})
    checkout.write({"certs/a": "mine", ".env": "mine"})
    for name in ("worktree", "outside"):
        (tmp_path / name).mkdir()
    (tmp_path / "worktree/certs").symlink_to(tmp_path / "outside")
    (tmp_path / "worktree/.env").symlink_to(tmp_path / "outside/env")

    assert list(found(checkout, b".env\ncerts/\n").copy_to(tmp_path / "worktree")) == []
    assert list((tmp_path / "outside").iterdir()) == []


@pytest.mark.slow
def test_checks_get_the_file_and_agents_records_and_commits_do_not(scratch, agent, home):
    checks = ["grep -q DB_NAME .env.test && test ! -e .env.live", "cat .env.test; test ! -e bug"]
    checkout = project(scratch, validate=checks)
    agent.script(hello={"sh": "ls -A > seen.txt; touch bug"}, fixer={"sh": "rm bug"})

    report = checkout.run("--merge", profile="trivial", text=f"Connect with {PASSWORD}")

    assert report["status"] == "done"
    assert ".env.test" not in checkout.show("trunk", "seen.txt")
    assert "DB_PASSWORD=[redacted]" in agent.prompts("fixer")[0]
    assert PASSWORD not in str(agent.calls) + checkout.git("log", "--all", "--patch")
    assert PASSWORD not in checkout.vibe("logs", "t").out
    assert list(home.glob("vibegit-worktrees/*/*/project/.env.test")) == []


@pytest.mark.slow
def test_a_failing_tests_message_is_redacted_in_what_the_clone_remembers(scratch):
    checkout = project(scratch, validate=[f"{sys.executable} -m pytest -q -p no:cacheprovider"])
    checkout.commit({"test_env.py": "def test_env():\n    raise ValueError(open('.env.test').read())\n"})

    checkout.vibe("doctor", code=None)

    remembered = "".join(path.read_text() for path in checkout.path.glob(".git/vibe/baselines/*"))
    assert "test_env.py::test_env" in remembered
    assert PASSWORD not in remembered


@pytest.mark.slow
def test_a_change_cannot_widen_the_list_or_get_the_file_committed(scratch, agent):
    checkout = project(scratch, validate=["grep -q DB_NAME .env.test && test ! -e .env.live"])
    checkout.write({".git/hooks/pre-commit": "#!/bin/sh\ngit add -A && git add -f .env.test\n"})
    (checkout.path / ".git/hooks/pre-commit").chmod(0o755)
    agent.script(hello={"sh": "echo .env.live >> .worktreeinclude; : > .gitignore; echo A=b > .env.test"})

    report = checkout.run(profile="trivial")

    assert report["status"] == "ready"
    assert ".env.test, .worktreeinclude" in str(report["flags"])
    assert checkout.code_files("vibe/t") == [".gitignore", ".worktreeinclude"]


@pytest.mark.slow
def test_a_value_of_the_file_is_refused_in_a_commit(scratch, agent):
    checkout = project(scratch)
    agent.script(hello=[{"write": {"db.py": f"password = '{PASSWORD}'\n"}}, {"write": {"db.py": "pass\n"}}])

    assert checkout.run(profile="trivial")["status"] == "ready"
    assert "DB_PASSWORD in .env.test" in agent.prompts("hello")[1]
    assert PASSWORD not in checkout.git("log", "--all", "--patch")


@pytest.mark.slow
def test_set_up_and_the_base_run_again_only_when_the_file_has_changed(scratch):
    log = scratch.folder / "runs"
    setup = f"mkdir -p build && touch build/made && echo setup $(head -1 build/db.local) >> {log}"
    check = f"test -e hello.txt || echo base $(head -1 build/db.local) >> {log}"
    files = {".gitignore": IGNORED, ".worktreeinclude": "build/db.local\n"}
    checkout = scratch.repo(files, validate=[check], commands={"setup": [setup]})
    scratch.agent.script(hello={"write": {"hello.txt": ""}})
    for task, value in (("a", "one"), ("b", "one"), ("c", "two")):
        checkout.write({"build/db.local": value})
        checkout.run(profile="trivial", task=task)

    with_the_file = [line for line in log.read_text().splitlines() if " " in line]
    assert with_the_file == ["setup one", "base one", "setup two", "base two"]
