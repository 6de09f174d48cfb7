"""A change that deletes every file of the folder that the user is in."""

import subprocess
import sys

import pytest

from tests.support.scratch import Checkout

pytestmark = pytest.mark.slow


def git_spares_its_folder(repo):
    return tuple(map(int, repo.git("version").split()[2].split(".")[:2])) >= (2, 35)


@pytest.mark.parametrize("verb", ["apply", "merge"])
def test_the_folder_stays_under_the_users_shell(scratch, agent, verb):
    agent.script(hello={"sh": "rm -r old other && echo new > top"})
    repo = scratch.repo({"old/deep/a": "a\n", "other/b": "b\n", "top": "top\n"})
    if not git_spares_its_folder(repo):
        pytest.skip("git removes its current folder before 2.35")
    inside = Checkout(repo.path / "old/deep", agent)
    repo.run(profile="trivial")

    inside.vibe(verb)

    assert list(inside.path.iterdir()) == []
    assert not (repo.path / "other").exists()
    assert (repo.path / "top").read_text() == "new\n"


def test_a_deleted_current_folder_is_named(tmp_path):
    (folder := tmp_path / "gone").mkdir()
    line = 'rmdir "$PWD" && exec "$0" -m vibegit status'

    done = subprocess.run(["sh", "-c", line, sys.executable], cwd=folder, capture_output=True, text=True)

    assert done.returncode == 2
    assert "The current folder has been deleted" in done.stderr
