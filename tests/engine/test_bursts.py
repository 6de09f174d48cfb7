"""Bursts of `vibe run --merge`, while the user commits and switches branches in the checkout."""

import random
import subprocess
import time

import pytest

from tests.support.machine import soak_size

WORK_IN_PROGRESS = " M README.md\n?? draft.txt\n"


class User:
    """Repeats a git command that meets a lock, as a person would."""

    def __init__(self, repo):
        self.repo = repo
        self.random = random.Random(1)
        self.commits = []

    def git(self, *arguments):
        for _ in range(2_000):
            done = subprocess.run(["git", *arguments], cwd=self.repo.path, capture_output=True, text=True)
            if done.returncode == 0:
                return done.stdout
            assert "lock" in done.stderr, done.stderr
            time.sleep(0.01)
        raise AssertionError(f"git {arguments[0]} never got its lock")

    def act(self):
        action = self.random.choice(["commit", "commit", "trunk", "trunk", "side", "new branch"])
        if action == "commit":
            name = f"mine-{len(self.commits)}.txt"
            self.repo.write({name: "mine\n"})
            self.git("add", name)
            self.git("commit", "--quiet", "--message", name)
            self.commits.append(name)
        elif action == "new branch":
            if self.branch() != "fresh":
                self.git("branch", "--force", "fresh")
            self.git("switch", "--quiet", "fresh")
        else:
            self.git("switch", "--quiet", action)
        time.sleep(self.random.uniform(0, 0.1))

    def branch(self):
        return self.git("branch", "--show-current").strip()


@pytest.mark.parametrize(("bursts", "size"), [(1, 3), pytest.param(soak_size(20), 8, marks=pytest.mark.slow)])
def test_every_task_lands_and_the_checkout_is_as_the_user_left_it(scratch, agent, bursts, size):
    agent.script(hello={"sh": 'echo hello > "$VIBE_TASK.txt"'})
    repo = scratch.repo()
    repo.git("add", ".vibe")
    repo.git("commit", "--quiet", "--message", "Configure")
    repo.git("branch", "side")
    repo.write({"README.md": "Half done.\n", "draft.txt": ""})
    user = User(repo)
    tasks = []

    for burst in range(bursts):
        ids = [f"task-{burst}-{number}" for number in range(size)]
        command = ["run", "Greet", "--complexity", "trivial", "--base", "trunk", "--merge", "--id"]
        runs = [repo.start(*command, task) for task in ids]
        while any(run.process.is_alive() for run in runs):
            user.act()
        for run in runs:
            ran = run.wait()
            assert ran.code == 0, ran.err
        tasks += ids

        assert user.git("status", "--porcelain") == WORK_IN_PROGRESS
        assert [name for name in repo.files("trunk") if name.startswith("task-")] == sorted(
            f"{task}.txt" for task in tasks
        )

    own = repo.git("log", "--all", "--reflog", "--grep=^mine-", "--format=%s", "--name-only").split()
    assert sorted(own) == sorted(user.commits * 2), "a commit of the user's holds more than its own file"
