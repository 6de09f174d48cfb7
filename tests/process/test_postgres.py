"""Tasks on a project whose tests need a real PostgreSQL: the user's own, or that of the guide's recipe."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import tomllib
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.model_server import ModelServer, use
from tests.support.scratch import until
from vibegit.process.sandbox import why_unavailable

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")]

GUIDE = Path(__file__).parents[2] / "docs/guides/services.md"
TABLES = ("apples", "pears", "plums")
QUERY = "psql -XAtq -v ON_ERROR_STOP=1"
LIST_TABLES = "select string_agg(tablename, ',' order by 1) from pg_tables where schemaname = 'public'"
FILES = {
    "schema/start.sql": "create table start (n int);\n",
    # It rolls back, as tests on a shared server must.
    "check.sh": f"{{ echo 'begin;'; cat schema/*.sql; echo 'rollback;'; }} | {QUERY}\n",
}


@pytest.fixture(autouse=True)
def programs(home, monkeypatch):
    folders = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    if not (initdb := shutil.which("initdb", path=os.pathsep.join(folders))):
        pytest.skip("needs PostgreSQL")
    if obstacle := why_unavailable():
        pytest.skip(str(obstacle))
    return Path(initdb).parent


@pytest.fixture
def recipe():
    """The guide's first example."""
    example = re.search(r"```toml\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)[1]
    return tomllib.loads(example)["commands"]


@pytest.fixture
def temporary(monkeypatch):
    """Where vibe makes the services' folders. A socket's path must be short."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("TMPDIR", folder)
        yield Path(folder)


def servers(folder):
    """The processes of each PostgreSQL with its data in that folder."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name() == "postgres" and str(folder) in process.cwd():
                found.append(process)
    return found


def assert_nothing_is_left(folder):
    until(lambda: not servers(folder), "the servers' end")
    until(lambda: not list(folder.glob("vibe-*")), "the end of their data")


@pytest.fixture
def users_server(programs):
    """The variables that lead to it. PostgreSQL refuses to run as root."""
    user = "nobody" if os.geteuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = str(unused.getsockname()[1])
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            argv = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(argv, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "app", "-A", "trust", "--no-sync")
        run("pg_ctl", "-o", f"-p {port} -k {folder} -h 127.0.0.1", "start")
        try:
            yield {"PGHOST": "127.0.0.1", "PGPORT": port, "PGUSER": "app", "PGDATABASE": "postgres"}
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


class Team:
    """Three coders, who each create a table from their shell. They wait for each other, so they are parallel."""

    def __init__(self, afterwards):
        self.afterwards = afterwards
        self.saw = {}
        self._together = threading.Barrier(len(TABLES), timeout=120)

    def __call__(self, request):
        role = request.role
        if role == "coder":
            return self._code(request, TABLES[int(re.search(r"<subtask>\n### (\d)", request.prompt)[1]) - 1])
        return {
            "gatherer": {"summary": "Add three tables.", "acceptance": ["They can be created."]},
            "planner": {"phases": [{"parallel": True, "subtasks": [{"title": name} for name in TABLES]}]},
            "reviewer": {"verdict": "approved"},
        }[role]

    def _code(self, request, table):
        if request.turn == 1:
            return use("write", path=f"schema/{table}.sql", content=f"create table {table}_v2 (n int);\n")
        if request.turn == 2:
            self._together.wait()
            return use("shell", command=f"{QUERY} -c 'create table {table} ()' && {self.afterwards}")
        self.saw[table] = request.last
        return {"status": "done"}


def project(scratch, server, **tables):
    provider = {"kind": "anthropic", "base_url": server.url}
    config = {"model": "local/model", "providers": {"local": provider}, "validate": ["sh check.sh"]}
    return scratch.repo(FILES, **config, **tables)


def assert_landed(repo, report):
    assert report["status"] == "ready"
    assert {f"schema/{table}.sql" for table in TABLES} < set(repo.files("vibe/t"))


def test_three_subtasks_use_the_users_server_and_reach_nothing_else(scratch, users_server):
    with socket.create_server(("127.0.0.1", 0)) as other:
        unlisted = f"127.0.0.1:{other.getsockname()[1]}"
        # With no route, only vibe's proxy leads anywhere.
        routes = "echo routes: $(tail -n +2 /proc/net/route | wc -l)"
        fetch = f"import urllib.request as r; r.urlopen('http://{unlisted}/')"
        team = Team(f"{routes}; no_proxy= NO_PROXY= python -c {shlex.quote(fetch)}")
        with ModelServer(team) as server:
            repo = project(scratch, server, security={"sandbox": "required"})
            config = repo.path / ".vibe/config.toml"

            for setting in ("pass_env", "allow_hosts"):
                said = repo.vibe("run", "Add tables", code=2, env=users_server).err
                [advice] = re.findall(rf"^  {setting} = .*", said, re.MULTILINE)
                config.write_text(config.read_text().replace("[security]\n", f"[security]\n{advice}\n"))
            assert server.requests == []
            report = repo.run(env=users_server)

    assert_landed(repo, report)
    tables = subprocess.check_output([*QUERY.split(), "-c", LIST_TABLES], env=os.environ | users_server)
    assert sorted(tables.decode().strip().split(",")) == list(TABLES)
    for output in team.saw.values():
        assert "routes: 0\n" in output
        assert f"The sandbox refused a connection to {unlisted}" in output.replace("localhost", "127.0.0.1")


@pytest.mark.parametrize("sandbox", ["required", "off"])
def test_three_subtasks_each_get_a_private_server(scratch, home, recipe, temporary, sandbox):
    team = Team(
        f'touch waiting; until rm go 2>&-; do sleep 0.05; done; rm waiting; {QUERY} -c "{LIST_TABLES}"'
    )
    with ModelServer(team) as server:
        repo = project(scratch, server, commands=recipe, security={"sandbox": sandbox})
        vibe = repo.start("run", "Add tables", "--id", "t", "--complexity", "simple", "--json")

        def waiting():
            return [file.parent for file in home.glob("vibegit-worktrees/*/*/*/waiting")]

        until(lambda: len(waiting()) == len(TABLES), "three tables at once")
        assert len({process.cwd() for process in servers(temporary)}) == len(TABLES)
        for worktree in waiting():
            (worktree / "go").touch()
        report = vibe.wait().json

    assert_landed(repo, report)
    for table in TABLES:
        assert re.findall("|".join(TABLES), team.saw[table]) == [table]
    assert_nothing_is_left(temporary)


@pytest.mark.parametrize("sandbox", ["required", "off"])
def test_no_server_outlives_a_kill_or_a_timeout(scratch, recipe, temporary, sandbox):
    busy = [f"{QUERY} -c 'select pg_sleep(600)'"]
    repo = scratch.repo(validate=busy, commands=recipe, security={"sandbox": sandbox})

    def is_busy():
        with suppress(psutil.Error):
            return any("SELECT" in " ".join(process.cmdline()) for process in servers(temporary))

    vibe = repo.start("run", "Add tables")
    until(is_busy, "the query")
    vibe.kill()
    assert_nothing_is_left(temporary)

    commands = recipe | {"timeout_secs": 15, "allow_red_base": True}
    repo.configure(busy, commands=commands, security={"sandbox": sandbox})
    vibe = repo.start("run", "Add tables", "--until", "spec")
    until(is_busy, "the query")
    assert "it ran longer than commands.timeout_secs" in vibe.wait().err
    assert_nothing_is_left(temporary)
