"""A whole command against a host that takes a token, and whose model refuses the task."""

import pytest
import tomli_w

from tests.support.model_server import ModelServer, Reply, in_order
from vibegit.project import user_config

TOKEN = "made-up-7f3a9c1e5b"


@pytest.mark.slow
def test_a_token_from_the_user_s_config_logs_in_and_a_refusal_is_paid_for_once(scratch):
    script = in_order(Reply("No.", stop="refusal"), {"subtasks": [{"title": f"Greet {TOKEN}"}]})
    with ModelServer(script) as server:
        host = {"kind": "anthropic", "base_url": server.url, "token_command": ["./token"]}
        repo = scratch.repo(model="host/m")
        config = repo.path / ".vibe/config.toml"
        own = config.read_text()
        config.write_text(own + tomli_w.dumps({"providers": {"host": host}}))
        assert "cannot be set by a repository" in repo.vibe("run", "Greet", code=2).err

        config.write_text(own)
        user_config.path().parent.mkdir(parents=True, exist_ok=True)
        user_config.path().write_text(tomli_w.dumps({"providers": {"host": host}}))
        program = user_config.path().with_name("token")
        program.write_text('#!/bin/sh\necho "$LOGIN"\n')
        program.chmod(0o755)
        report = repo.run("--dry-run", profile="trivial", env={"LOGIN": TOKEN}, code=None)

        assert (report["status"], report["resume_at"]) == ("paused", None)
        assert "cyber: It may enable harm." in report["reason"]
        assert [request.headers["authorization"] for request in server.requests] == [f"Bearer {TOKEN}"]

        repo.vibe("resume", "t", env={"LOGIN": TOKEN}, code=None)

    history = repo.git("log", "--all", "--patch")
    assert "Greet [redacted]" in history
    assert TOKEN not in history
