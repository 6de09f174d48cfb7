"""The built-in agent through whole runs, over HTTP, with each model API."""

import pytest

from tests.support.model_server import Failure, ModelServer, use

FILES = {
    "add.py": "def add(a, b):\n    return a - b\n",
    "double.py": "def double(a):\n    return a\n",
    "check.py": "from add import add\nfrom double import double\nassert (add(1, 2), double(4)) == (3, 8)\n",
}
PLAN = {
    "phases": [{"parallel": True, "subtasks": [{"title": title} for title in ("Mend add", "Mend double")]}]
}
DONE = {"status": "done"}
KEY = "made-up-key-0123456789"


def model(request):
    turns = {
        "gatherer": [
            use("search", pattern="def "),
            {"summary": "Mend both.", "acceptance": ["check.py passes."]},
        ],
        "planner": [PLAN],
        "fixer": [
            use("edit", path="double.py", old_string="a + 2", new_string="a * 2"),
            use("shell", command="python check.py && echo all is well"),
            DONE,
        ],
        "reviewer": [use("read", path="double.py"), "Fine by me.", {"verdict": "approved"}],
        "coder": [use("edit", path="add.py", old_string="a - b", new_string="a + b"), DONE]
        if "<subtask>\n### 1." in request.prompt
        else [use("write", path="double.py", content="def double(a):\n    return a + 2\n"), DONE],
    }
    return turns[request.role][request.step - 1]


def configured(scratch, server, kind="anthropic", files=FILES, **config):
    provider = {"kind": kind, "base_url": server.url, "api_key_env": "LOCAL_KEY", "max_retries": 1}
    return scratch.repo(files, model="local/model", providers={"local": provider}, **config)


@pytest.mark.parametrize("kind", ["anthropic", "openai", "openai-responses"])
def test_parallel_subtasks_a_red_validation_a_fix_and_a_review_end_in_a_merge(scratch, kind):
    with ModelServer(model, key=KEY) as server:
        repo = configured(
            scratch,
            server,
            kind,
            validate=["python check.py"],
            prices={"local/model": {"input": 1, "output": 1}},
        )
        report = repo.run("--merge", env={"LOCAL_KEY": server.key})

    assert [phase["outcome"] for phase in report["phases"]][3:] == [
        "done",
        "red",
        "done",
        "green",
        "approved",
        "merged",
    ]
    assert (repo.path / "double.py").read_text() == "def double(a):\n    return a * 2\n"
    assert report["usage"]["cost_usd"] > 0
    assert "all is well" in repo.vibe("logs", "t", "fixer").out


def test_an_outage_with_three_subtasks_running_is_a_pause_that_keeps_done_work_and_uses_no_attempt(scratch):
    overloaded = True

    def flaky(request):
        if request.role == "planner":
            return {"phases": [{"parallel": True, "subtasks": [{"title": title} for title in "abc"]}]}
        if request.role == "reviewer":
            return {"verdict": "approved"}
        number = request.prompt.split("<subtask>\n### ")[1][0]
        if overloaded and number != "1":
            return Failure(529, headers={"retry-after": "0"})
        return [use("write", path=f"{number}.txt", content="x"), DONE][request.step - 1]

    with ModelServer(flaky, key=KEY) as server:
        repo, key = configured(scratch, server), {"LOCAL_KEY": server.key}
        paused = repo.run(profile="trivial", env=key, code=3)
        overloaded = False
        resumed = repo.report("resume", "t", env=key)

    assert paused["status"] == "paused"
    assert paused["resume_at"]
    assert [subtask["status"] for subtask in paused["subtasks"]] == ["done", "pending", "pending"]
    assert [subtask["attempts"] for subtask in paused["subtasks"]] == [1, 0, 0]
    assert [subtask["status"] for subtask in resumed["subtasks"]] == ["done"] * 3
    assert [subtask["attempts"] for subtask in resumed["subtasks"]] == [1] * 3


def test_at_a_token_limit_no_further_request_starts_within_a_call(scratch):
    with ModelServer(model, key=KEY) as server:
        report = configured(scratch, server).run("--max-tokens", "1", env={"LOCAL_KEY": server.key}, code=3)

    assert report["status"] == "paused"
    assert len(server.requests) == 1
    assert report["usage"]["output_tokens"] > 0


def test_a_wrong_key_fails_at_once_with_its_remedy(scratch):
    with ModelServer(lambda _: Failure(401), key=KEY) as server:
        report = configured(scratch, server).run(env={"LOCAL_KEY": server.key}, code=1)

    assert "LOCAL_KEY" in report["reason"]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("reply", "code", "text"),
    [(use("read_file", path="README.md"), 0, "used a tool"), ("Sure.", 1, "Fix: Choose")],
)
def test_doctor_can_check_that_the_model_calls_tools(scratch, reply, code, text):
    with ModelServer(lambda _: reply, key=KEY) as server:
        repo, key = configured(scratch, server), {"LOCAL_KEY": server.key}
        repo.vibe("doctor", env=key)
        assert server.requests == []
        assert text in repo.vibe("doctor", "--probe", env=key, code=code).out
