"""The private servers of `commands.services`."""

import os
import shlex
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.scratch import until
from vibegit.config import Commands, Service

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")

# Slow to start. It tells each client how many there have been.
COUNTER = """
import itertools, socket, sys, time
time.sleep(0.1)
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("counting", flush=True)
for number in itertools.count(1):
    with server.accept()[0] as client:
        client.sendall(b"%d" % number)
"""
ASK = "import socket, sys; print(socket.create_connection(('127.0.0.1', int(sys.argv[1]))).recv(9).decode())"


def python(script, *arguments):
    return shlex.join(["python", "-IS", "-c", script, *map(str, arguments)])


def running(word):
    processes = psutil.process_iter(["cmdline"])
    return [one for one in processes if word in (one.info["cmdline"] or ())]


@pytest.fixture
def port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return unused.getsockname()[1]


@pytest.mark.parametrize("sandbox", ["on", "off"])
def test_commands_side_by_side_each_get_a_new_server(site, port, sandbox):
    shell, services = site.shell(sandbox), [Service(run=python(COUNTER, port))]

    def ask(_):
        return shell.run(python(ASK, port), site.worktree, timeout=60, services=services).output

    assert list(ThreadPoolExecutor(3).map(ask, range(3))) == ["1\n"] * 3


def test_in_the_sandbox_it_may_have_the_port_of_the_users_server_and_its_output_is_logged(site, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as users:
        port = users.getsockname()[1]
        services = [Service(run=python(COUNTER, port))]

        finished = site.run(python(ASK, port), services=services, log=tmp_path / "log")

    assert finished.output == "1\n"
    assert (tmp_path / "log").read_text().endswith("\ncounting\n")


def test_they_start_in_order_and_share_a_folder_that_is_deleted(site):
    first = Service(
        run="sleep 0.1; echo a > $VIBE_SERVICES_DIR/a; sleep 600", ready="test -s $VIBE_SERVICES_DIR/a"
    )
    second = Service(run="cd $VIBE_SERVICES_DIR && cp a b")

    finished = site.run("cat $VIBE_SERVICES_DIR/b; echo $VIBE_SERVICES_DIR; exit 7", services=[first, second])

    content, folder = finished.output.split()
    assert content == "a"
    assert finished.exit_code == 7
    assert not os.access(folder, os.F_OK)


@pytest.mark.parametrize(
    ("service", "cause"),
    [
        (
            Service(run="echo bad option; exit 3"),
            "exited with 3 before it was ready. It printed:\nbad option",
        ),
        (Service(run="sleep 600", ready_secs=0.1), "it never listened"),
        (Service(run="sleep 600", ready="false", ready_secs=0.1), "its `ready` never passed"),
        (Service(run="sleep 600", ready="test -d /"), "another server answers"),
    ],
)
def test_one_that_does_not_come_up_is_blamed_and_the_command_does_not_run(site, service, cause):
    finished = site.run("touch ran", "off", services=[service])

    assert finished.service_failed
    assert not finished.ok
    assert cause in finished.output
    assert not (site.worktree / "ran").exists()


def test_an_agents_command_runs_all_the_same(site):
    finished = site.run("echo ran", "off", services=[Service(run="exit 3")], needs_services=False)

    assert finished.ok
    assert finished.output.startswith("ran\n\nvibe: The service `exit 3` exited with 3")


def test_one_that_dies_under_the_command_is_blamed(site):
    service = Service(run="echo $$ > pid; until test -e go; do sleep 0.01; done; exit 9", ready="test -s pid")

    command = "touch go; while kill -0 $(cat pid); do sleep 0.01; done; false"

    assert "exited with 9 while the command ran" in site.run(command, "off", services=[service]).output


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["on", "off"])
@pytest.mark.parametrize("command", ["true", "sleep 600"])
def test_even_a_detached_one_is_stopped_after_an_exit_or_a_timeout(site, port, tmp_path, sandbox, command):
    service = Service(run=f"setsid {python(COUNTER, port, tmp_path)} &")
    timeout = 60 if command == "true" else 3

    finished = site.run(f"{python(ASK, port)}; {command}", sandbox, services=[service], timeout=timeout)

    assert finished.output.startswith("1\n")
    until(lambda: not running(str(tmp_path)), "the service's end")


def test_one_with_a_port_of_its_own_passes_it_on_and_takes_no_turn(site):
    service = Service(
        run=python(COUNTER) + " $VIBE_SERVICE_PORT", env={"AT": "${VIBE_SERVICE_PORT}", "B": "$B"}
    )
    shell = site.shell("off")

    def ask(name):
        both = f"touch {name}; until test -e a -a -e b; do sleep 0.01; done"
        command = f"{both}; {python(ASK)} $AT; echo $B"
        return shell.run(command, site.worktree, timeout=60, services=[service]).output

    assert list(ThreadPoolExecutor(2).map(ask, "ab")) == ["1\n$B\n"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["required", "off"])
def test_even_a_detached_one_ends_when_vibe_is_killed(scratch, site, port, tmp_path, sandbox):
    site.shell("on")
    commands = {"services": [f"setsid {python(COUNTER, port, tmp_path)} &"]}
    repo = scratch.repo(name="app", validate=["sleep 600"], commands=commands, security={"sandbox": sandbox})
    vibe = repo.start("run", "Greet")
    until(lambda: running(str(tmp_path)), "the service")

    vibe.kill()

    until(lambda: not running(str(tmp_path)), "the service's end")


@pytest.mark.slow
def test_a_service_that_fails_on_the_base_stops_the_run(scratch, agent):
    repo = scratch.repo(commands={"services": ["no-such-server"]})

    said = repo.vibe("run", "Greet", code=2).err

    assert "The service `no-such-server` exited with 127" in said
    assert "no-such-server is not installed" in said
    assert agent.calls == []


@pytest.mark.slow
def test_a_service_that_the_change_breaks_goes_to_the_fixer(scratch, agent):
    agent.script(hello={"write": {"serve.sh": "echo typo; exit 1"}}, fixer={"write": {"serve.sh": "true"}})
    repo = scratch.repo({"serve.sh": ""}, commands={"services": ["sh serve.sh"]})

    assert repo.run(profile="trivial")["status"] == "ready"
    assert "The service `sh serve.sh` exited with 1" in agent.prompts("fixer")[0]


def test_a_line_is_short_for_a_table():
    assert Commands(services=["serve", {"run": "serve"}]).services == (Service(run="serve"),) * 2


@pytest.mark.parametrize("table", ['services = ["true"]', "timeout_secs = 5"])
def test_other_keys_leave_detection_on(scratch, table):
    from vibegit.git.repository import Repository
    from vibegit.project.project import Project

    repo = scratch.repo({"go.mod": "module example.test/app\n", "app_test.go": "package app\n"})
    repo.write({".vibe/config.toml": f"[commands]\n{table}\n"})

    commands = Project(Repository(repo.path), None).commands(repo.git("rev-parse", "HEAD"))

    assert any(check.startswith("go test") for check in commands.checks)
    assert commands.services or commands.timeout_secs == 5
