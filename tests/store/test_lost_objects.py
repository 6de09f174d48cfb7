"""A task whose git objects are missing or corrupt hides no other, and can be restored."""

import signal

import pytest

from tests.support.scratch import until
from vibegit.cli.dashboard.board import Board
from vibegit.cli.session import open_project

STATE = "vibe/t:.vibe/tasks/t/run.json"
DAMAGE = [
    pytest.param(STATE, None, id="lost state"),
    pytest.param(STATE, b"garbage", id="corrupt state"),
    pytest.param("vibe/t:.vibe/tasks/t", None, id="lost folder"),
    pytest.param("vibe/t", None, id="lost commit"),
    pytest.param("vibe/t", b"", id="empty commit"),
]


def damage(repo, revision, content=None):
    oid = repo.git("rev-parse", revision)
    path = repo.path / ".git/objects" / oid[:2] / oid[2:]
    path.unlink()
    if content is not None:
        path.write_bytes(content)


@pytest.mark.parametrize(("revision", "content"), DAMAGE)
def test_it_hides_no_other_task(scratch, revision, content):
    repo = scratch.shared()
    repo.run("--until", "plan", profile="trivial")
    scratch.clone("other").run("--queue", "--push", task="other", profile="trivial")
    damage(repo, revision, content)

    repo.vibe("watch", "--once")

    listed = {task["task_id"]: task for task in repo.report("list")}
    assert listed["other"]["status"] == "ready"
    assert listed["t"]["next"] == "vibe restore t"
    assert "vibe/other" in repo.report("clean")["kept"]
    assert "other" in [row.report.task_id for row in Board(open_project(repo.path)).read()]


@pytest.mark.parametrize(
    ("revision", "content"), [*DAMAGE, pytest.param("vibe/t~2", None, id="lost history")]
)
def test_a_local_task_goes_back_to_its_last_whole_checkpoint(scratch, agent, revision, content):
    repo = scratch.repo()
    repo.run(profile="trivial")
    damage(repo, revision, content)

    repo.vibe("restore", "t")

    repo.git("rev-list", "--objects", "--all")
    repo.vibe("resume", "t", code=None)  # unless it is still ready
    assert repo.report("merge", "t")["status"] == "done"
    assert repo.code_files("trunk") == ["README.md", "hello.txt"]
    assert agent.roles == ["planner", "coder", "reviewer"]


def test_a_lost_file_is_made_again_and_a_persons_commit_stays(scratch, agent):
    repo = scratch.repo()
    repo.run(profile="trivial")
    repo.commit_on("vibe/t", {"mine.txt": "mine\n"})
    damage(repo, "vibe/t:hello.txt")
    assert "vibe restore" in repo.vibe("restart", "t", "validate", code=2).err

    repo.vibe("restore", "t")

    repo.vibe("resume", "t", "--merge")
    assert repo.code_files("trunk") == ["README.md", "hello.txt", "mine.txt"]
    assert agent.roles == ["planner", "coder", "reviewer", "coder", "reviewer"]


@pytest.mark.parametrize(("revision", "content"), [DAMAGE[1], DAMAGE[2]])
def test_a_pushed_task_gets_its_objects_back_from_the_remote(scratch, revision, content):
    repo = scratch.shared()
    repo.run("--until", "plan", "--push", profile="trivial")
    tip = repo.git("rev-parse", "vibe/t")
    damage(repo, revision, content)

    repo.vibe("restore", "t")

    assert repo.git("rev-parse", "vibe/t") == tip
    repo.git("fsck", "--no-dangling")


def test_a_whole_task_is_left_alone_though_its_clone_is_shallow(scratch):
    scratch.shared().run("--until", "plan", "--push", profile="trivial")
    shallow = scratch.clone("shallow", "--depth", "1", "--no-single-branch")

    assert "is not damaged" in shallow.vibe("restore", "t", code=2).err


def test_a_watcher_takes_up_a_task_once_it_is_repaired(scratch):
    repo = scratch.shared()
    repo.run("--queue", "--push", profile="trivial")
    damage(repo, STATE)
    watcher = repo.start("watch", "--interval", "0.2")
    until(lambda: "vibe restore t" in watcher.err)

    repo.vibe("restore", "t")

    until(lambda: "is ready" in watcher.out)
    watcher.signal(signal.SIGTERM)
    assert watcher.wait().code == 0
