import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from vibegit.process.network import Network

SECRET = "made-up-credential"
confined_or_not = pytest.mark.parametrize(("sandbox", "succeeds"), [("on", False), ("off", True)])
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture
def connect():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"python -c 'import socket; socket.create_connection({listener.getsockname()!r}, 5)'".replace(
            "'127.0.0.1'", '"127.0.0.1"'
        )


@confined_or_not
def test_writing_outside_the_worktree(site, home, tmp_path, sandbox, succeeds):
    git = site.checkout / ".git"
    places = [home, tmp_path, site.checkout, site.worktree.parent, git, git / "hooks", git / "refs"]
    site.run("; ".join(f"touch {place}/left" for place in places), sandbox)
    assert [place for place in places if (place / "left").exists()] == (places if succeeds else [])


@on_linux
def test_the_system_is_read_only(site):
    assert site.run("test ! -w /usr && test ! -w /etc").ok


@on_linux
def test_a_command_has_no_capabilities(site):
    assert site.run("grep CapEff /proc/self/status").output == f"CapEff:\t{'0' * 16}\n"


def test_the_worktree_the_cache_and_named_paths_keep_what_is_written(site, home):
    state = site.write(home / ".agent/state", "old")
    assert site.run(f"touch new $PIP_CACHE_DIR $TMPDIR/new && echo new >{state}", writable=[state.parent]).ok
    assert (site.worktree / "new").exists()
    assert (site.cache / "pip").exists()
    assert state.read_text() == "new\n"


@confined_or_not
def test_reading_credential_files(site, home, monkeypatch, sandbox, succeeds):
    names = ".ssh/id_ed25519 .aws/credentials .config/gh/hosts.yml .cargo/credentials.toml .netrc .tool/token"
    files = [
        *(home / name for name in [*names.split(), "anything.txt", ".local/share/keyrings/login"]),
        *(
            site.checkout / name
            for name in (".env", ".env.local", ".git/vibe/logs/1.log", ".git/credentials")
        ),
    ]
    for file in files:
        site.write(file, f"{SECRET}\n")
    for folder in (".tool/bin", ".cargo/bin", ".local/bin"):
        site.write(home / folder / "program", "")
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{home / folder}:{home}")
    monkeypatch.setenv("NPM_CONFIG_PREFIX", str(home / ".local"))
    shown = site.run(f"cat {' '.join(map(str, files))}", sandbox).output
    assert shown.count(SECRET) == len(files) * succeeds


@on_linux
@confined_or_not
def test_seeing_a_key_in_the_environment_of_any_process(site, monkeypatch, sandbox, succeeds):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    assert site.run('test -z "$OPENAI_API_KEY"', sandbox).ok
    parent = (
        "import sys, threading; from vibegit.process.shell import *;"
        "shell = Shell(Security(sandbox=sys.argv[1]), Secrets({}), threading.Event(),"
        " cache=Path(sys.argv[2]), warn=print);"
        "print(shell.run(sys.argv[3], Path(sys.argv[4]), timeout=60).output)"
    )
    command = "cat /proc/$PPID/environ /proc/self/environ"
    mode = site.shell(sandbox).security.sandbox
    root = Path(__file__).parents[2]
    said = subprocess.check_output(
        [sys.executable, "-c", parent, mode, site.cache, command, site.worktree], cwd=root
    )
    assert b"VIBE_INSIDE" in said
    assert (SECRET.encode() in said) == succeeds


@confined_or_not
def test_seeing_other_processes(site, sandbox, succeeds):
    assert site.run(f"kill -s 0 {os.getpid()}", sandbox).ok == succeeds


@confined_or_not
def test_reaching_a_loopback_listener(site, connect, sandbox, succeeds):
    assert site.run(connect, sandbox).ok == succeeds


@confined_or_not
def test_reaching_a_socket_in_the_temp_folder(site, sandbox, succeeds):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/agent")
        listener.listen()
        script = f"import socket; socket.socket(socket.AF_UNIX).connect('{folder}/agent')"
        assert site.run(f'python -c "{script}"', sandbox).ok == succeeds


def test_set_up_has_the_network(site, connect):
    assert site.run(connect, network=Network.OPEN).ok


def test_allow_network_gives_every_command_the_network(site, connect):
    assert site.shell("on", allow_network=True).run(connect, site.worktree, timeout=60).ok


def test_an_agent_program_has_the_network(site, connect):
    argv = ["sh", "-c", connect]
    assert (
        site.shell("on").program(argv, site.worktree, stdin="", timeout=60, on_stdout=print, confined=True).ok
    )


def test_a_command_can_serve_on_its_own_loopback(site):
    script = "import socket as s; l = s.create_server(('127.0.0.1', 0)); s.create_connection(l.getsockname())"
    assert site.run(f'python -c "{script}"').ok


@confined_or_not
def test_reading_credentials_in_git_config(site, home, sandbox, succeeds):
    included = site.write(home / "shared.config", f"[http]\n\textraheader = {SECRET}\n[x]\n\ty = kept\n")
    site.git("config", "--global", "include.path", included)
    site.git("config", "--global", f"url.https://me:{SECRET}@host.invalid/.insteadOf", "gh:")
    site.git("config", "--global", "credential.helper", f"!echo password={SECRET}")
    site.git("config", "--global", "user.name", "Kept")
    listed = site.run("cd && git config --list", sandbox).output
    assert "x.y=kept" in listed
    assert "user.name=Kept" in listed
    assert listed.count(SECRET) == 3 * succeeds


def test_registry_settings_apply_without_their_tokens(site, home):
    files = {
        ".npmrc": f"registry=https://mirror.invalid/\n//a/:_authToken={SECRET}\n//b/:_authToken=${{NPM_TOKEN}}\n",
        ".yarnrc": f'registry "https://mirror.invalid/"\n"//a/:_authToken" "{SECRET}"\n',
        ".yarnrc.yml": f"npmRegistryServer: https://mirror.invalid/\nnpmAuthToken: {SECRET}\n",
        ".config/pip/pip.conf": f"[global]\n# was {SECRET}\nindex-url = https://me:p@{SECRET}@mirror.invalid/\n",
        ".cargo/config.toml": f'[registries.x]\nindex = "https://mirror.invalid/"\ntoken = "{SECRET}"\n',
    }
    for name, text in files.items():
        site.write(home / name, text)
    shown = site.run(f"cd && cat {' '.join(files)}").output
    assert shown.count("https://mirror.invalid/") == len(files)
    assert "${NPM_TOKEN}" in shown
    assert SECRET not in shown


def test_programs_under_home_work_through_links_and_with_their_libraries(site, home, monkeypatch):
    site.write(home / "apps/tool/lib/words", "from lib\n")
    site.write(home / "apps/tool/bin/tool", f"#!/bin/sh\ncat {home}/current/lib/words\n", 0o755)
    (home / "current").symlink_to("apps/tool")
    (home / "bin").mkdir()
    (home / "bin/linked").symlink_to(home / "current/bin/tool")
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("SSL_CERT_FILE", str(site.write(home / "ca.pem", "bundle\n")))
    assert site.run("linked && cat $SSL_CERT_FILE").output == "from lib\nbundle\n"
    assert not site.run(f"touch {home}/apps/tool/bin/tool").ok


def test_links_that_one_command_leaves_show_nothing_to_the_next(site, home):
    store = site.write(home / ".ssh/id", SECRET).parent
    site.write(home / ".cache/pre-commit/db.db", "index")
    places = f".venv/bin {site.cache}/cargo-registry $PIP_CACHE_DIR $PRE_COMMIT_HOME"
    assert site.run(
        f"mkdir .venv; touch .venv/pyvenv.cfg; for p in {places}; do rm -rf $p; ln -s {store} $p; done"
    ).ok
    assert SECRET not in site.run(f"cat {store}/id ~/.cargo/registry/id").output
    assert [path.name for path in store.iterdir()] == ["id"]


def test_a_missing_home_is_replaced(site, monkeypatch):
    monkeypatch.setenv("HOME", "/no/such/home")
    assert site.run("touch ~/file").ok
