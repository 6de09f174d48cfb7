import os
import random
import subprocess

import pytest

from tests.support.github.state import Protection

IDENTITY = {"GIT_CONFIG_COUNT": "2", "GIT_TERMINAL_PROMPT": "0"} | {
    "GIT_CONFIG_KEY_0": "user.name",
    "GIT_CONFIG_VALUE_0": "Writer",
    "GIT_CONFIG_KEY_1": "user.email",
    "GIT_CONFIG_VALUE_1": "writer@example.invalid",
}


class Clone:
    def __init__(self, github, forge, path):
        self.path, self.auth = path, forge.git_env(IDENTITY)
        assert self.git("clone", "--depth=1", github.clone_url, ".").returncode == 0

    def git(self, *arguments, auth=True):
        env = os.environ | IDENTITY | (self.auth if auth else {})
        return subprocess.run(["git", *arguments], cwd=self.path, env=env, capture_output=True, text=True)

    def push(self, name, data=b"", ref="refs/heads/vibe/1"):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(data)
        self.git("add", name)
        assert self.git("commit", "-m", "Change").returncode == 0
        return self.git("push", "origin", f"HEAD:{ref}")


@pytest.fixture
def clone(github, forge, tmp_path):
    return Clone(github, forge, tmp_path)


def test_git_works_with_the_variables_and_keeps_nothing(github, clone):
    assert clone.push("large", random.Random(1).randbytes(1_200_000)).returncode == 0
    assert "large" in github.repository.files("vibe/1")
    assert clone.git("fetch", auth=False).returncode != 0
    assert "extraheader" not in (clone.path / ".git" / "config").read_text()


def test_a_header_that_a_checkout_persisted_is_replaced(github, clone):
    clone.git("config", f"http.{github.url}/.extraheader", "AUTHORIZATION: basic eDp5")
    assert clone.push("a").returncode == 0


def test_a_revoked_token_stops_pushing(github, clone):
    github.revoke(after_pushes=2)
    assert clone.push("a").returncode == 0
    assert clone.push("b").returncode == 0
    assert clone.push("c").returncode != 0
    assert github.repository.files("vibe/1") == ["README.md", "a", "b"]


def test_one_commit_that_touches_a_workflow_blocks_the_jobs_later_pushes(clone):
    assert "without `workflows` permission" in clone.push(".github/workflows/ci.yml").stderr
    assert clone.push("a").returncode != 0


def test_a_protected_branch_takes_no_push(github, clone):
    github.protection = Protection(approvals=1)
    assert "GH006" in clone.push("a", ref="refs/heads/trunk").stderr


def test_the_jobs_push_moves_the_pull_request_and_starts_no_workflow(github, forge, clone):
    clone.push("a")
    number = github.writer.open_pull("vibe/1").number
    github.protection = Protection(dismiss_stale=True)
    github.maintainer.review(number, "approve")
    github.take_events()
    clone.push("b")
    assert forge.pull(number).head == clone.git("rev-parse", "HEAD").stdout.strip()
    assert github.pulls[0].reviews[0].state == "DISMISSED"
    assert github.events == []
