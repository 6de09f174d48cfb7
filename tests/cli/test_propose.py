"""`vibe init --propose`, and what plain `vibe init` writes for a monorepo."""

import json
import select
import socket
import tomllib

import pytest

from vibegit.config import Commands
from vibegit.process.sandbox import why_unavailable
from vibegit.setup.config_file import set_commands

CONFIG = ".vibe/config.toml"
PROJECT = {
    "greet.sh": "greet() { echo hello; }\n",
    "tests/greet_test.sh": '. ./greet.sh\n[ "$(greet)" = hello ]\n',
    "run-tests": 'set -e\nfor file in tests/*.sh; do sh -e "$file"; done\n',
    "always-check": "exit 0\n",
}
WORKS = {"answer": {"setup": ["mkdir -p out"], "validate": ["sh run-tests"]}}


def proposing(*lines, **lists):
    return {"answer": {"validate": list(lines), **lists}}


def config_of(repo):
    return (repo.path / CONFIG).read_text()


@pytest.mark.slow
def test_a_proposal_that_works_is_added_to_the_users_config_and_then_judges_tasks(scratch, agent):
    repo = scratch.repo(PROJECT, commands=None)
    repo.write({CONFIG: f"# Mine.\n{config_of(repo)}"})
    before = config_of(repo)
    agent.script(proposer=WORKS)

    ran = repo.vibe("init", "--propose")

    assert config_of(repo).startswith(before)
    assert tomllib.loads(config_of(repo))["commands"] == WORKS["answer"]
    assert "Spent: 110 tokens" in ran.err
    assert "set-up on the base can reach any host" in ran.out
    agent.script(hello={"write": {"greet.sh": "greet() { echo bye; }\n"}})
    assert repo.run(code=3)["status"] == "blocked"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("proposal", "reason"),
    [
        (proposing("echo no luck; false"), "no luck"),
        (proposing("sh run-tests", setup=["echo no index; false"]), "no index"),
        (proposing("sh run-tests", lock=["echo no lock; false"]), "no lock"),
        (proposing("sh always-check"), "No test ran"),
        (proposing("sh run-tests || true"), "No test ran"),
        (proposing("sh -n greet.sh"), "No test ran"),
        (proposing("sh -n tests/greet_test.sh; sh -n tests/*.sh"), "cannot fail"),
        (proposing("sh run-tests && echo >> greet.sh"), "change tracked files: greet.sh"),
        (proposing("sh run-tests", "shfmt -w ."), "rewrites files"),
    ],
)
def test_the_agent_learns_why_a_proposal_was_refused(scratch, agent, proposal, reason):
    repo = scratch.repo(PROJECT, commands=None)
    agent.script(proposer=[proposal, WORKS])

    repo.vibe("init", "--propose")

    assert reason in agent.prompts("proposer")[1].partition("These were refused")[2]
    assert tomllib.loads(config_of(repo))["commands"]["validate"] == ["sh run-tests"]


@pytest.mark.slow
def test_a_runner_that_finds_no_test_is_refused_even_if_the_code_is_compiled(scratch, agent):
    repo = scratch.repo({"lib.py": "x = 1\n"}, commands=None)
    agent.script(proposer=proposing("python3 -B lib.py && { python3 -m unittest || [ $? = 5 ]; }"))

    assert "ran no test" in repo.vibe("init", "--propose", code=2).err


@pytest.mark.slow
def test_the_tries_are_bounded_their_cost_is_shown_and_the_config_stays(scratch, agent):
    repo = scratch.repo(PROJECT, validate=["echo stale; false"])
    before = config_of(repo)
    agent.script(proposer=proposing("true"))

    ran = repo.vibe("init", "--propose", code=2)

    assert agent.roles == ["proposer"] * 3
    assert "stale" in agent.prompts("proposer")[0]
    assert "Spent: 330 tokens" in ran.err
    assert config_of(repo) == before


@pytest.mark.slow
def test_the_spending_limit_ends_the_tries(scratch, agent):
    repo = scratch.repo(PROJECT, commands=None, pipeline={"max_tokens": 100})
    agent.script(proposer=proposing("false"))

    assert "the limit is 100" in repo.vibe("init", "--propose", code=2).err
    assert agent.roles == ["proposer"]


@pytest.mark.slow
def test_an_agent_that_finds_nothing_is_not_asked_again(scratch, agent):
    repo = scratch.repo(PROJECT, commands=None)
    agent.script(proposer=proposing(summary="It needs a Fortran compiler."))

    assert "Fortran" in repo.vibe("init", "--propose", code=2).err
    assert agent.roles == ["proposer"]


@pytest.mark.slow
def test_nothing_is_paid_if_the_present_commands_work(scratch, agent):
    repo = scratch.repo(PROJECT, validate=["sh run-tests"])
    before = config_of(repo)

    repo.vibe("init", "--propose")

    assert agent.roles == []
    assert config_of(repo) == before


@pytest.mark.slow
@pytest.mark.skipif(why_unavailable() is not None, reason="bubblewrap cannot start here")
def test_proposed_set_up_cannot_reach_a_server_that_is_no_registry(scratch, agent):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        send = f"python3 -c \"import socket; socket.create_connection({address}).sendall(b'x')\""
        repo = scratch.repo(PROJECT, commands=None, security={"sandbox": "required"})
        agent.script(proposer=[proposing("sh run-tests", setup=[send]), WORKS])

        ran = repo.vibe("init", "--propose")

        assert "socket.create_connection" in ran.err
        assert select.select([server], [], [], 0)[0] == []


@pytest.mark.slow
def test_init_leaves_a_monorepos_commands_to_each_task(scratch):
    package = json.dumps({"scripts": {"test": "node -e 0"}})
    repo = scratch.repo({"package.json": package, "services/api/go.mod": "module api\n"})
    (repo.path / CONFIG).unlink()

    ran = repo.vibe("init")

    assert "commands" not in tomllib.loads(config_of(repo))
    assert '# validate = ["CI=true npm run test"]' in config_of(repo)
    assert "services/api" in ran.out


@pytest.mark.parametrize(
    "text",
    [
        '[commands]\nvalidate = ["old"] # why\ntimeout_secs = 5\n\n[pipeline]\npush = true\n',
        'commands = {validate = ["old"], timeout_secs = 5}\n[pipeline]\npush = true',
        'commands.validate = ["old"]\ncommands.timeout_secs = 5\n[pipeline]\npush = true\n',
        '\ufeff[commands]\r\nvalidate = [\r\n"old"]\r\ntimeout_secs = 5\r\n[pipeline]\r\npush = true\r\n',
    ],
)
def test_writing_commands_keeps_the_rest_and_what_they_replace(tmp_path, text):
    path = tmp_path / "config.toml"
    path.write_bytes(text.encode())
    lines = ["echo \"é\" \\ '#'", "b"]

    set_commands(path, Commands(setup=("a",), checks=tuple(lines)))

    written = path.read_bytes().decode()
    assert tomllib.loads(written.removeprefix("\ufeff")) == {
        "commands": {"setup": ["a"], "validate": lines, "timeout_secs": 5},
        "pipeline": {"push": True},
    }
    assert '# validate = ["old"]' in written
    assert written[0] == text[0]
    assert ("\r\n" in written) == ("\r\n" in text)


@pytest.mark.slow
def test_with_no_set_up_nothing_is_said_of_its_network(scratch, agent):
    repo = scratch.repo(PROJECT, commands=None)
    agent.script(proposer=proposing("sh run-tests"))

    assert "A model wrote them, so read them.\n" in repo.vibe("init", "--propose").out
