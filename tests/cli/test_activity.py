"""What each agent is doing now: on the terminal of the run, and in `vibe status`, but never on the remote."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from tests.support.model_server import Failure, ModelServer, use
from tests.support.scratch import until
from tests.support.terminal import on_a_terminal
from vibegit import Vibe

KEY = "made-up-key-0123456789"
ANSWER = {"status": "done", "verdict": "approved", "subtasks": [{"title": "one"}, {"title": "two"}]}
PLAN = {"phases": [{"parallel": True, "subtasks": ANSWER["subtasks"]}]}


def test_status_shows_each_agent_redacted_and_the_remote_gets_none_of_it(scratch, monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", KEY)
    repo = scratch.shared(pipeline={"push": True, "lease_secs": 3})
    meeting = Barrier(3, timeout=60)

    def agent(call, prompt):
        if subtask := call.variables.get("VIBE_SUBTASK"):
            call.doing(f"edit private-{subtask}.py \x1b[2J{'.' * 160}{KEY}")
            (call.worktree / subtask).write_text("Done.\n")
            meeting.wait()
            meeting.wait()
        return json.dumps(PLAN if call.role == "planner" else ANSWER)

    def lease():
        return scratch.origin.git("rev-parse", "refs/vibe/lease/t")

    with ThreadPoolExecutor() as pool:
        run = pool.submit(Vibe(repo.path, agent=agent).run, "Add two files", id="t", complexity="trivial")
        meeting.wait()
        text, report, before = repo.vibe("status", "t").out, repo.report("status", "t"), lease()
        until(lambda: lease() != before, "a renewal")
        meeting.wait()
        assert run.result().agents == ()

    assert sorted(agent["name"] for agent in report["agents"]) == ["coder (one)", "coder (two)"]
    assert "coder (two): edit private-two.py \\x1b[2J" in text
    assert KEY[:8] not in text + json.dumps(report)
    assert "private-" not in scratch.origin.git("log", "--all", "--patch")


def test_the_terminal_shows_the_tool_and_a_note_and_a_killed_run_shows_no_agent(scratch):
    def model(request):
        if "<subtask>\n" in request.prompt:
            return use("shell", command="sleep 60")
        return {"subtasks": [{"title": "hello"}]}

    with ModelServer(model) as server:
        provider = {"kind": "anthropic", "base_url": server.url}
        repo = scratch.repo(model="local/model", providers={"local": provider})
        with on_a_terminal(repo, "run", "Greet", "--id", "t", "--complexity", "trivial") as (_, output, _):
            until(lambda: "coder (hello): shell sleep 60" in output())
            repo.vibe("tell", "t", "Be brief")
            until(lambda: "Waits for a coder: Be brief" in output())

    report = repo.report("status", "t")
    assert report["status"] == "interrupted"
    assert report["agents"] == []


def test_status_tells_two_reviewers_apart_and_shows_their_wait_for_an_overloaded_provider(scratch):
    def model(request):
        if "<diff>\n" in request.prompt:
            return Failure(529, "Overloaded", "overloaded_error", headers={"retry-after": "50"})
        if "<subtask>\n" in request.prompt and not request.results:
            return use("write", path="hello.txt", content="hello\n")
        return {"status": "done", "subtasks": [{"title": "hello"}]}

    def doing():
        return {agent.name: agent.doing for agent in Vibe(repo.path).status("t").agents}

    with ModelServer(model) as server:
        provider = {"kind": "anthropic", "base_url": server.url}
        pipeline = {"second_opinion": "local/other"}
        repo = scratch.repo(model="local/model", providers={"local": provider}, pipeline=pipeline)
        run = repo.start("run", "Greet", "--id", "t", "--complexity", "trivial")
        until(lambda: run.err.count("tries again") == 2)
        until(lambda: all(" s to try " in text for text in doing().values()))

        assert doing() == {
            "reviewer": "waiting 50 s to try local/model again",
            "second-opinion": "waiting 50 s to try local/other again",
        }
        run.kill()
