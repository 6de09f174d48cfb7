"""Against a real llama.cpp server. A tiny model will do: this checks the protocol and the guards."""

import json
import subprocess
from dataclasses import replace

import pytest

from tests.support.machine import MACHINE_ENV
from vibegit.agents.builtin.client import PROBE, ModelClient
from vibegit.agents.builtin.messages import Result, Results
from vibegit.errors import ProviderRefused

URL = MACHINE_ENV.get("VIBE_TEST_LLAMA_URL", "").rstrip("/").removesuffix("/v1")
PROVIDER = {"base_url": f"{URL}/v1", "max_output_tokens": 100}
EXIT_CODES = {"ready": 0, "done": 0, "failed": 1, "waiting": 3, "paused": 3, "blocked": 3}

pytestmark = [pytest.mark.optin, pytest.mark.skipif(not URL, reason="VIBE_TEST_LLAMA_URL is not set")]


def test_a_streamed_tool_call_arrives_and_its_result_is_accepted(rig, kind):
    call = rig.call(provider=PROVIDER)
    client = ModelClient(call)
    reply = client.complete(PROBE)
    assert [(made.name, made.arguments) for made in reply.calls] == [("read_file", {"path": "README.md"})]
    results = Results((Result(reply.calls[0], "# A title"),))
    client.complete(replace(PROBE, history=(*PROBE.history, reply, results)))
    assert rig.spent[1].cache_read_tokens > 0


def test_a_prompt_that_overflows_the_server_is_recognised(rig, kind):
    with pytest.raises(ProviderRefused, match="does not fit"):
        rig.ask("Count: " + "1 2 3 4 5 " * 30_000, provider=PROVIDER)


def test_a_whole_run_ends_in_an_honest_status(rig):
    def run(*command):
        return subprocess.run(command, cwd=rig.worktree, capture_output=True, text=True, timeout=1_500)

    rig.put("README.md", "# Helo\n")
    rig.put(
        ".vibe/config.toml",
        f"""
        model = "local/tiny"
        providers.local = {{ kind = "openai", base_url = "{URL}/v1", max_output_tokens = 100 }}
        commands.validate = ["grep -q Hello README.md"]
        pipeline = {{ max_subtask_attempts = 1, max_phase_retries = 0 }}
        """,
    )
    for git in ("init -b main", "config user.name Test", "config user.email test@example.com", "add ."):
        run("git", *git.split()).check_returncode()
    run("git", "commit", "-m", "Start").check_returncode()

    finished = run("vibe", "run", "Fix the typo in README.md: Helo should be Hello", "--merge", "--json")

    assert "Traceback" not in finished.stderr
    report = json.loads(finished.stdout)
    assert "status" in report, report
    print(report["status"], report["phase"], report["reason"], report["usage"])
    assert finished.returncode == EXIT_CODES[report["status"]]
    assert report["usage"]["output_tokens"] > 0
    assert report["reason"] or report["status"] in ("ready", "done")
    assert (report["status"] == "done") == ("Hello" in run("git", "show", "main:README.md").stdout)
