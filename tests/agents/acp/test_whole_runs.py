"""`vibe run` from the task to a merge, with a real ACP agent in every role."""

import json
import re

import pytest

from tests.support.acp_programs import settings
from tests.support.installed_model import Say, in_turn
from tests.support.installed_programs import KEY, KINDS, read_file, run_command

pytestmark = pytest.mark.optin

ANSWERS = {
    "gatherer": {"summary": "A greeting", "requirements": ["Greet"], "acceptance": ["hello.txt says hello"]},
    "planner": {"subtasks": [{"title": "Write hello.txt", "files": ["hello.txt"], "covers": [1]}]},
    "coder": {"status": "done", "summary": "Wrote hello.txt"},
    "reviewer": {"verdict": "approved"},
}


@pytest.mark.parametrize("kind", KINDS)
def test_it_takes_a_task_to_a_merge(kind, model, scratch):
    roles = []

    def team(request):
        if not request.tools:  # it wants a title for its session
            return Say("A greeting")
        roles.append(role := re.search(f"You are the ({'|'.join(ANSWERS)})", request.text)[1])
        work = {
            "coder": [run_command(kind, "echo hello > hello.txt")],
            "reviewer": [read_file(kind, "hello.txt")],
        }
        return in_turn(*work.get(role, []), Say(json.dumps(ANSWERS[role])))(request)

    model.script = team
    provider = {"kind": "acp", **settings(kind, model)}
    repo = scratch.repo(model="mine", providers={"mine": provider}, security={"sandbox": "required"})

    report = repo.run("--merge")

    assert report["status"] == "done"
    assert roles == ["gatherer", "planner", "coder", "coder", "reviewer", "reviewer"]
    assert repo.show("trunk", "hello.txt") == "hello"
    assert KEY not in repo.git("log", "--all", "--patch")
