"""`vibe apply`: the change goes into the checkout, uncommitted, whole or not at all."""

import os

import pytest

from tests.support.edits import everything, lines, status
from vibegit import Vibe

pytestmark = pytest.mark.slow


def ready(scratch):
    scratch.agent.script(hello={"write": {"a": lines(l1="task"), "new/file": "new\n"}})
    repo = scratch.repo({"a": lines(), "b": "b\n"})
    repo.run(profile="trivial")
    return repo


def test_modes_links_and_deletions_arrive_around_other_work(scratch, agent):
    edits = "chmod +x run && ln -s a link && rm gone swap && mkdir swap && echo inner > swap/inner"
    agent.script(hello={"write": {"a": lines(l1="task")}, "sh": edits})
    repo = scratch.repo({"a": lines(), "run": "true\n", "gone": "gone\n", "swap": "a file\n"})
    repo.run(profile="trivial")
    repo.commit({"a": lines(l10="moved")})
    repo.write({"a": lines(l10="moved", l20="mine")})
    index = (repo.path / ".git/index").read_bytes()

    applied = Vibe(repo.path).apply()

    assert applied.files == ("a", "gone", "link", "run", "swap", "swap/inner")
    assert len(applied.unverified) == 1
    assert (repo.path / ".git/index").read_bytes() == index
    assert (repo.path / "a").read_text() == lines(l1="task", l10="moved", l20="mine")
    assert os.access(repo.path / "run", os.X_OK)
    assert (repo.path / "link").is_symlink()
    assert not (repo.path / "gone").exists()

    assert Vibe(repo.path).apply().files == ()
    repo.vibe("merge")

    assert status(repo) == {"a": ".M"}
    assert repo.show("trunk", "a") + "\n" == lines(l1="task", l10="moved")


def test_nothing_is_written_over_the_users_work(scratch):
    repo = ready(scratch)
    repo.write({".git/info/exclude": "file\nnew\n"})
    for path in ("new", "new/file", "a"):
        repo.write({path: "mine\n"})
        before = everything(repo)

        assert path in repo.report("apply", "t", code=2)["error"]
        assert everything(repo) == before

        repo.git("clean", "-qfdx", "new")

    repo.vibe("apply", "t", "--markers", code=1)
    assert {"mine", "task"} <= set((repo.path / "a").read_text().splitlines())


def test_a_file_outside_a_sparse_checkout_is_not_dropped_silently(scratch):
    repo = ready(scratch)
    repo.git("sparse-checkout", "set", "--cone", ".vibe")
    before = everything(repo)

    assert "new/file" in repo.report("apply", "t", code=2)["error"]
    assert everything(repo) == before


def test_a_respin_is_applied_over_the_first_version(scratch, agent):
    repo = ready(scratch)
    assert repo.report("apply", "t")["unverified"] == []
    repo.write({"a": lines(l1="task", l20="mine")})
    agent.script(fixer={"write": {"a": lines(l1="better")}, "sh": "rm -r new"})
    repo.vibe("respin", "t", "-m", "Do better")

    repo.vibe("apply", "t")

    assert (repo.path / "a").read_text() == lines(l1="better", l20="mine")
    assert status(repo) == {"a": ".M"}


def test_a_merge_after_committing_it_by_hand_only_ends_the_task(scratch):
    repo = ready(scratch)
    repo.vibe("apply", "t")
    tip = repo.commit({"a": lines(l1="task"), "new/file": "new\nand polished\n"})

    assert repo.report("merge", "t")["status"] == "done"
    assert repo.git("rev-parse", "trunk") == tip


def test_an_unfinished_task_says_what_is_unverified(scratch):
    repo = scratch.repo()
    repo.run("--until", "plan")
    assert repo.refusal("apply", "t") == "no_change"
    repo.vibe("resume", "t", "--until", "build")

    said = repo.vibe("apply", "t").out

    assert "checks have not run" in said
    assert "No review" in said
    assert status(repo) == {"hello.txt": "??"}
