"""The commit message of a task that ends as a pull request."""

import pytest

from tests.engine.test_commit_messages import CONVENTIONAL, hook, work

pytestmark = pytest.mark.slow


@pytest.fixture
def env(github):
    return github.env(github.token_for("maintainer"))


def test_a_refused_message_holds_the_pull_request_until_another_is_given(jobs, env):
    clone = jobs.configure(pipeline={"approvals": [], "sign_off": True}).checkout(env["GITHUB_TOKEN"])
    hook(clone, "commit-msg", CONVENTIONAL)
    sign_off = "Signed-off-by: " + clone.git("var", "GIT_AUTHOR_IDENT").rsplit(" ", 2)[0]

    assert "Start with a type" in clone.run("--pr", env=env)["reason"]
    messages = jobs.git.git("log", "-z", "--format=%B", "trunk..vibe/t").strip("\0").split("\0")
    assert {message.splitlines()[-1] for message in messages} == {sign_off}
    assert clone.report("merge", "t", env=env, code=1)["status"] == "ready"

    clone.vibe("merge", "t", "-m", "feat: greet", env=env)

    assert jobs.git.git("log", "-1", "--format=%B", "trunk") == f"feat: greet\n\nVibe-Task: t\n{sign_off}"
    assert jobs.pull.title == "feat: greet"


def test_a_respin_renews_the_title_and_the_squash_message(jobs, env):
    jobs.agent.script(hello=work("Greet once"), fixer=work("Greet twice\n\nOnce was too few.", "twice"))
    clone = jobs.configure(pipeline={"approvals": []}).checkout(env["GITHUB_TOKEN"])
    clone.run("--pr", env=env)
    assert jobs.pull.title == "Greet once"

    clone.vibe("respin", "t", "-m", "Twice", env=env)
    assert jobs.pull.title == "Greet twice"
    clone.vibe("merge", "t", env=env)

    message = jobs.git.git("log", "-1", "--format=%B", "trunk")
    assert message == "Greet twice (#1)\n\nOnce was too few.\n\nVibe-Task: t"
