"""A base that fails because of this machine or the sandbox stops the run, and one that is red does not."""

import shlex
import socket
import sys
import tomllib

import pytest

from vibegit.process.sandbox import why_unavailable

pytestmark = pytest.mark.slow

CONNECT = "import socket, sys; socket.create_connection(('127.0.0.1', int(sys.argv[1])), 30)"


def python(script, *arguments):
    return shlex.join(["python", "-c", script, *map(str, arguments)])


def stopped(repo, **more):
    """What a run says that ends before any agent is called."""
    said = repo.vibe("run", "Greet", code=2, **more).err
    assert repo.agent.calls == []
    return said


def advice(said, key):
    """The line that the user is told to add."""
    [line] = [line for line in said.splitlines() if line.startswith(f"  {key} = ")]
    return tomllib.loads(line)


def baseline_warnings(repo, **more):
    return repo.run("--until", "spec", **more)["warnings"]


def hook(repo, script, name="pre-commit"):
    repo.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (repo.path / ".git/hooks" / name).chmod(0o755)


@pytest.fixture
def confined():
    if sys.platform != "linux" or why_unavailable():
        pytest.skip("needs bubblewrap")
    return {"sandbox": "required"}


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


def test_a_timeout_is_named_with_the_output_and_is_not_remembered(scratch):
    fast = scratch.folder / "fast"
    repo = scratch.repo(
        validate=[f"echo under way; test -e {fast} || sleep 600"], commands={"timeout_secs": 1}
    )

    said = stopped(repo)

    assert "under way" in said
    assert advice(said, "timeout_secs") == {"timeout_secs": 60}
    fast.touch()
    assert baseline_warnings(repo) == []


def test_a_hang_can_be_the_task(scratch):
    commands = {"timeout_secs": 1, "allow_red_base": True}
    repo = scratch.repo(validate=["test -e hello.txt || sleep 600"], commands=commands)

    assert repo.run(profile="trivial")["status"] == "ready"


@pytest.mark.parametrize(
    "command",
    [
        "echo Connection refused; echo No such file: data.csv; echo TOKEN is not set; false",
        "exit 124",
    ],
)
def test_words_and_exit_codes_alone_are_a_red_base_and_are_shown(scratch, confined, server, command):
    repo = scratch.repo(validate=[f"echo what it printed; {command}"], security=confined)

    ran = repo.vibe("run", "Greet", "--until", "spec")

    assert "\n| what it printed" in ran.err
    assert "The base is red" in ran.err + ran.out


# Each names something that the user has and the sandbox lacks, and fails for another reason.
NOISE = """
import socket, sys
print("warning: {home}/settings not found", "warning: notes.local not found", sep="\\n", file=sys.stderr)
print("warning: APP_STAGE is not set", file=sys.stderr)
socket.socket().connect_ex(("127.0.0.1", {port}))
"""
RED_SCRIPT = "sys.exit('the connection pool adds wrongly')"
RED_TEST = """
import unittest
class Pool(unittest.TestCase):
    def test_offline(self):
        print("Connection refused, as expected")
    def test_connection_count(self):
        self.assertEqual(1, 2, "MAX_SIZE is missing from the summary")
unittest.main()
"""


@pytest.mark.parametrize("red", [RED_SCRIPT, RED_TEST])
def test_a_real_failure_among_harmless_complaints_is_a_red_base(scratch, confined, home, server, red):
    (home / "settings").touch()
    check = NOISE.format(home=home, port=server.getsockname()[1]) + red
    files = {"check.py": check, ".gitignore": "*.local\n"}
    repo = scratch.repo(files, validate=["python check.py"], security=confined)
    repo.write({"notes.local": ""})

    ran = repo.vibe("run", "Greet", "--until", "spec", env={"APP_STAGE": "test", "MAX_SIZE": "3"})

    assert "On the base, before any change" in ran.err
    assert "not in its code" not in ran.err


def test_a_check_that_cannot_start_can_be_the_task_and_the_stop_says_how(scratch, agent):
    agent.script(hello={"write": {"greet": "#!/bin/sh\n"}, "sh": "chmod +x greet"})
    repo = scratch.repo(validate=["./greet"])

    repo.configure(["./greet"], commands=advice(stopped(repo), "allow_red_base"))

    assert repo.run(profile="trivial")["status"] == "ready"


def test_a_fault_names_the_tests_that_fail(scratch, confined, server):
    test = RED_TEST.replace("self.assertEqual(1, 2,", f"connect(('127.0.0.1', {server.getsockname()[1]})) #")
    files = {"check.py": f"from socket import create_connection as connect\n{test}"}
    repo = scratch.repo(files, validate=["python check.py"], security=confined)

    said = repo.vibe("run", "Greet", code=2).err

    assert "has failing tests (" in said
    assert "Pool.test_connection_count), and exited" in said


def test_a_server_of_the_users_is_named_untouched_and_the_line_mends_it(scratch, confined, server):
    port = server.getsockname()[1]
    repo = scratch.repo(validate=[python(CONNECT, port)], security=confined)

    line = advice(stopped(repo), "allow_hosts")

    assert line == {"allow_hosts": [f"localhost:{port}"]}
    assert f'["localhost:{port}"]' in repo.vibe("doctor", code=None).out
    server.setblocking(False)
    with pytest.raises(BlockingIOError):
        server.accept()
    repo.configure([python(CONNECT, port)], security=confined | line)
    assert baseline_warnings(repo) == []


def test_a_port_that_is_closed_for_the_user_too_is_a_red_base(scratch, confined):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        repo = scratch.repo(validate=[python(CONNECT, closed.getsockname()[1])], security=confined)

        assert "base is red" in baseline_warnings(repo)[0]


def test_a_refused_host_is_added_to_those_that_are_listed(scratch, confined):
    fetch = python("import urllib.request as r; r.urlopen('https://api.vibegit.test/')")
    repo = scratch.repo(validate=[fetch], security=confined | {"allow_hosts": ["other.test"]})

    assert advice(stopped(repo), "allow_hosts") == {"allow_hosts": ["other.test", "api.vibegit.test:443"]}


def test_a_listed_server_that_has_stopped_is_noticed_though_the_base_passed_before(scratch, confined, server):
    port = server.getsockname()[1]
    security = confined | {"allow_hosts": [f"localhost:{port}"]}
    silent = f"import socket; s = socket.create_connection(('127.0.0.1', {port})); s.settimeout(0.5)\n"
    silent += "try: assert s.recv(1)\nexcept TimeoutError: pass"
    repo = scratch.repo(validate=[python(silent)], security=security)
    assert baseline_warnings(repo) == []
    paid = len(repo.agent.calls)
    server.close()

    said = repo.vibe("resume", "t", code=2).err

    assert "nothing listens there. Start that server" in said
    assert len(repo.agent.calls) == paid


def test_an_ignored_file_is_named_for_worktreeinclude(scratch):
    repo = scratch.repo({".gitignore": "*.local\n", "app/code": ""}, validate=["cd app && cat db.local"])
    repo.write({"app/db.local": ""})

    said = stopped(repo)

    assert ".worktreeinclude" in said
    assert "\n  /app/db.local\n" in said
    assert stopped(repo) == said  # its stand-in is gone


def test_a_file_of_variables_is_found_though_nothing_names_it(scratch):
    repo = scratch.repo({".gitignore": ".env\n"}, validate=[python("import os; os.environ['APP_STAGE']")])
    repo.write({".env": "\ufeffAPP_STAGE=test\r\n"})

    assert "\n  /.env\n" in stopped(repo)


def test_a_file_that_was_never_committed_is_named(scratch):
    repo = scratch.repo(validate=["cat data/rows.csv"])
    repo.write({"data/rows.csv": ""})

    assert "Only your checkout has data/rows.csv" in stopped(repo)


def test_a_hidden_file_is_named_and_the_line_shows_just_that_read_only(scratch, confined, home):
    (home / "app settings").touch()
    (home / "other").touch()
    check = ['cat "$HOME/app settings" && test ! -e ~/other && test ! -w "$HOME/app settings"']
    repo = scratch.repo(validate=check, security=confined)

    line = advice(stopped(repo), "allow_read")

    assert line == {"allow_read": ["~/app settings"]}
    repo.configure(check, security=confined | line)
    assert baseline_warnings(repo) == []


def test_a_scrubbed_variable_is_named_and_the_line_mends_it(scratch):
    check, env = ['test "${APP_STAGE?}"'], {"APP_STAGE": "staging-7"}
    repo = scratch.repo(validate=check)

    said = stopped(repo, env=env)

    assert "staging-7" not in said
    repo.configure(check, security=advice(said, "pass_env"))
    assert baseline_warnings(repo, env=env) == []


def test_a_program_that_a_script_misses_is_named(scratch):
    repo = scratch.repo(validate=["no-such-tool || exit 2"])

    assert "no-such-tool is not installed" in stopped(repo)


def test_a_fault_that_comes_during_the_run_fails_the_task_with_no_fixer(scratch, agent):
    down = scratch.folder / "down"
    agent.script(hello={"write": {"hello.txt": "", str(down): ""}})
    repo = scratch.repo(validate=[f"test ! -e {down} || no-such-tool"])

    report = repo.run(profile="trivial", code=None)

    assert report["status"] == "failed"
    assert "no-such-tool is not installed" in report["reason"]
    down.unlink()
    assert repo.report("resume", "t")["status"] == "ready"
    assert "fixer" not in agent.roles


def test_a_moved_base_with_a_fault_pays_no_fixer(scratch, agent):
    repo = scratch.repo({"check.sh": "", ".gitignore": "*.local\n"}, validate=["sh check.sh"])
    repo.run(profile="trivial")
    repo.write({"db.local": ""})
    repo.commit({"check.sh": "cat db.local"})

    report = repo.report("merge", "t", code=None)

    assert report["status"] == "failed"
    assert ".worktreeinclude" in report["reason"]
    assert "fixer" not in agent.roles


def test_a_red_merge_is_compared_with_the_moved_base(scratch):
    repo = scratch.repo(validate=["test ! -e broken"], pipeline={"max_validation_fixes": 0})
    repo.run(profile="trivial")
    repo.commit({"broken": ""})

    assert "The base was red too" in repo.report("merge", "t", code=None)["reason"]


def test_a_hook_whose_tool_is_missing_stops_the_run_though_it_only_looks_at_staged_files(scratch):
    repo = scratch.repo()
    repo.commit({"code.py": ""})
    hook(repo, "git diff --cached --quiet || no-such-linter")

    said = stopped(repo)

    assert "the pre-commit hook" in said
    assert "no-such-linter is not installed" in said


def test_a_message_hook_whose_tool_is_missing_stops_the_run(scratch):
    repo = scratch.repo()
    same_for_all = 'test "${0##*/}" = pre-commit || no-such-linter "$1"'  # as a hook manager's are
    for name in ("pre-commit", "commit-msg"):
        hook(repo, same_for_all, name)

    said = stopped(repo)

    assert "the commit-msg hook" in said
    assert "no-such-linter is not installed" in said


def test_a_hook_that_always_fails_is_flagged_and_pays_no_fixer(scratch, agent):
    repo = scratch.repo()
    hook(repo, "echo Log in first; exit 1")

    report = repo.run("--merge", profile="trivial")

    assert report["status"] == "ready"
    assert "the pre-commit hook" in report["flags"][0]
    assert "fixer" not in agent.roles


def test_set_up_that_cannot_look_up_its_hosts_names_them(scratch):
    npm = "npm error network request failed, reason: getaddrinfo ENOTFOUND packages.example"
    git = "fatal: unable to access the repository: Could not resolve host: code.example"
    repo = scratch.repo(commands={"setup": [f"echo '{npm}'; echo '{git}'; exit 1"]})

    said = stopped(repo)

    [cause] = [line for line in said.splitlines() if line.startswith("It could not look up")]
    assert "packages.example" in cause
    assert "code.example" in cause
    assert "Install what is missing" not in said
