import os
import sys

import pytest

from vibegit.process.environment import without_git_variables
from vibegit.process.network import Network

either_way = pytest.mark.parametrize("sandbox", ["on", "off"])
WHICH_CODE = "python -c 'import origin; print(origin.PLACE)'"


def seen(shell, site, **options):
    lines = shell.run("env", site.worktree, timeout=60, **options).output.splitlines()
    return dict(line.split("=", 1) for line in lines)


def test_every_repository_variable_of_git_goes_and_the_users_own_stay(site):
    own = {"GIT_CONFIG_COUNT": "0", "GIT_CONFIG_GLOBAL": "/g", "GIT_SSH_COMMAND": "ssh -4"}
    assert (
        without_git_variables(dict.fromkeys(site.git("rev-parse", "--local-env-vars").split(), "x") | own)
        == own
    )


@either_way
def test_commands_get_toolchain_settings_and_no_credentials(site, sandbox, monkeypatch):
    kept = {"LC_TIME": "C", "no_proxy": "localhost", "RUSTFLAGS": "-g", "NODE_EXTRA_CA_CERTS": "/ca.pem"}
    dropped = [
        *("OPENAI_API_KEY", "GITHUB_TOKEN", "SSH_AUTH_SOCK", "DATABASE_URL", "ODDLY_NAMED", "GIT_INDEX_FILE"),
        *("CARGO_REGISTRY_TOKEN", "npm_config__authToken", "POETRY_HTTP_BASIC_X_PASSWORD", "NODE_AUTH_TOKEN"),
        *("VIRTUAL_ENV", "CARGO_TARGET_DIR", "UV_PROJECT_ENVIRONMENT", "NODE_LLM"),
    ]
    for name, value in (kept | dict.fromkeys(dropped, "x")).items():
        monkeypatch.setenv(name, value)
    env = seen(site.shell(sandbox, key_names=["NODE_LLM"]), site, variables={"VIBE_ROLE": "coder"})
    assert not env.keys() & set(dropped)
    assert (
        env.items() >= (kept | {"VIBE_INSIDE": "1", "VIBE_ROLE": "coder", "PWD": str(site.worktree)}).items()
    )


def test_pass_env_and_a_programs_own_key_go_through(site, monkeypatch):
    for name in ("DB_PASSWORD", "OWN_KEY", "OTHER_KEY"):
        monkeypatch.setenv(name, name.lower() + "-1234")
    said = bytearray()
    site.shell(pass_env=["DB_PASSWORD"]).program(
        ["sh", "-c", "echo $DB_PASSWORD $OWN_KEY $OTHER_KEY"],
        site.worktree,
        stdin="",
        timeout=60,
        on_stdout=said.extend,
        keep_env=["OWN_KEY"],
    )
    assert said == b"db_password-1234 own_key-1234\n"


def test_urls_lose_their_passwords_except_a_proxy_that_is_needed(site, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:m4de-up-one@index.invalid/simple")
    monkeypatch.setenv("HTTPS_PROXY", "http://me:m4de-up-two@proxy.invalid")
    offline, online = seen(site.shell(), site), seen(site.shell(), site, network=Network.OPEN)
    assert offline["PIP_INDEX_URL"] == online["PIP_INDEX_URL"] == "https://index.invalid/simple"
    assert offline["HTTPS_PROXY"] == "http://proxy.invalid"
    assert online["HTTPS_PROXY"] == "http://me:[redacted]@proxy.invalid"


@either_way
def test_a_pythonpath_into_the_checkout_leads_to_the_worktree(site, sandbox, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(site.checkout / "src"))
    site.write(site.worktree / "src/origin.py", "PLACE = 'worktree'\n")
    assert site.run(WHICH_CODE, sandbox).output == "worktree\n"
    assert site.run(WHICH_CODE, sandbox, confined=False).output == "checkout\n"


@either_way
def test_an_editable_install_of_the_checkout_leads_to_the_worktree(site, sandbox, home, monkeypatch):
    venv = home / "venvs/project"
    assert site.run(f"{sys.executable} -m venv --without-pip {venv}", "off").ok
    site.write(next(venv.glob("lib/*/site-packages")) / "project.pth", f"{site.checkout / 'src'}\n")
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    site.write(site.worktree / "src/origin.py", "PLACE = 'worktree'\n")
    assert site.run(WHICH_CODE, sandbox).output == "worktree\n"
    assert site.run(WHICH_CODE, sandbox, confined=False).output == "checkout\n"


def test_the_worktrees_virtualenv_is_active_for_commands_but_not_for_hooks(site):
    for _ in range(2):  # set-up runs again, and then finds its own Python first
        assert site.run("python3 -m venv --without-pip .venv").ok
    prefix = "python -c 'import sys; print(sys.prefix)'"
    assert site.run(prefix).output.strip() == str(site.worktree / ".venv")
    assert site.run(prefix, confined=False).output.strip() == sys.prefix
