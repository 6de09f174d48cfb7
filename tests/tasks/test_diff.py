"""`vibe diff`: paths, what changed since a request, and work in progress."""

import re
import signal

import pytest

from tests.support.edits import lines
from tests.support.scratch import Checkout, plan, until
from vibegit import Vibe

pytestmark = pytest.mark.slow

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def files(patch):
    return re.findall(r"^diff --git a/(\S+)", patch, re.M)


def changed_lines(patch):
    return re.findall(r"^[-+](?![-+]).*", patch, re.M)


def test_paths_are_gits_and_start_at_the_current_folder(scratch, agent):
    agent.script(hello={"write": dict.fromkeys(["top.py", "src/a.py", "src/b.txt"], "new\n")})
    repo = scratch.repo({"src/old": ""})
    repo.run(profile="trivial")
    inside = Checkout(repo.path / "src", agent)

    assert files(inside.vibe("diff").out) == ["src/a.py", "src/b.txt", "top.py"]
    assert files(inside.vibe("diff", "t", "*.py").out) == ["src/a.py"]
    assert files(inside.vibe("diff", "b.txt", "../top.py").out) == ["src/b.txt", "top.py"]
    assert files(Vibe(inside.path).diff("t", [".", ":!*.txt"])) == ["src/a.py"]
    assert "2 files changed" in repo.vibe("diff", "--stat", "src").out
    assert inside.refusal("diff", "t", "../..") == "bad_path"
    assert inside.refusal("diff", "typo.1") == "unknown_task"
    assert inside.refusal("diff", "--since-request") == "no_request"


def test_since_a_request_leaves_out_what_the_base_brought(scratch, agent):
    agent.script(
        hello={"write": {"a": lines(l1="task")}},
        fixer=[{"write": {"a": lines(l1="task", l5="second")}}, {"write": {"c": "third\n"}}],
    )
    repo = scratch.repo({"a": lines()}, pipeline={"approvals": ["merge"]})
    repo.run(code=3)
    repo.vibe("reject", "-m", "Line 5 too", code=3)
    repo.commit({"a": lines(l20="moved"), "b": "moved\n"})
    repo.git("switch", "--quiet", "vibe/t")
    repo.git("merge", "--quiet", "--no-edit", "trunk")
    repo.git("switch", "--quiet", "trunk")

    assert changed_lines(repo.vibe("diff", "--since-request").out) == ["-line 5", "+second"]

    repo.vibe("respin", "-m", "And c", code=3)

    assert changed_lines(Vibe(repo.path).diff(since_request=True)) == ["+third"]


@pytest.mark.parametrize(
    ("isolated", "ending"), [(True, signal.SIGTERM), (False, signal.SIGKILL)], ids=["own", "shared"]
)
def test_work_in_progress_is_shown_while_it_runs_and_after_it_is_interrupted(
    scratch, agent, isolated, ending
):
    def turn(name, text):
        wait = f"touch {agent.folder}/{name}; while [ ! -e {agent.folder}/end ]; do sleep 0.05; done"
        return [{"write": {name: text}, "sh": f"git init -q inner; {wait}"}, {"write": {"kept": "kept\n"}}]

    agent.script(planner=plan("one", "two"), one=turn("one", "half\n"), two=turn("two", f"key = {TOKEN}\n"))
    repo = scratch.repo(pipeline={"isolate_subtasks": isolated})
    running = repo.start("run", "Greet", "--id", "t", "--complexity", "simple")
    try:
        agent.wait("one")
        agent.wait("two")

        shown = repo.vibe("diff")

        assert files(shown.out) == ["one", "two"]
        assert TOKEN not in shown.out
        assert "unfinished" in shown.err
        assert repo.vibe("diff", "--committed").out == ""
        until(
            lambda: (
                "new/one" in repo.git("log", "--name-only", "--format=", "--glob=refs/vibe/turns/", "HEAD")
            )
        )
        running.signal(ending)
        running.wait()
    finally:
        agent.signal("end")

    assert files(repo.vibe("diff").out) == ["one"]  # a file with a secret is never saved

    repo.vibe("resume", "--until", "build")

    assert files(repo.vibe("diff", "--committed").out) == ["kept", "one"]
