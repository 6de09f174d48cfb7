"""A whole run in which the agent copies its login into its work."""

import json
import subprocess

import pytest

from tests.support.installed_logins import COPIES, log_in, login, put, refresh_token

KIND = "claude-code"
ANSWER = {"subtasks": [{"title": "Work"}], "status": "done", "summary": "Did it", "verdict": "approved"}


def git(repo, *arguments):
    return subprocess.run(["git", *arguments], cwd=repo, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("version", [1, 2], ids=["stored", "renewed"])
def test_a_token_in_the_work_is_not_committed(sandbox, worktree, home, version):
    log_in(home, KIND)
    script = f"""
        case "$*" in *Bash,Edit,*) echo '{json.dumps(login(KIND, version))}' | tee {COPIES[KIND]} > login.json;; esac
        printf '%s\\n' '{json.dumps({"type": "result", "result": json.dumps(ANSWER)})}'
    """
    command = ["/bin/sh", str(put(home / "agent.sh", script))]
    provider = f'[providers.own]\nkind = "{KIND}"\ncommand = {json.dumps(command)}'
    put(worktree / ".vibe/config.toml", f'model = "own"\n[commands]\nvalidate = ["true"]\n{provider}')
    put(home / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
    git(worktree, "init", "-b", "main")
    git(worktree, "add", ".")
    git(worktree, "commit", "-m", "Start")

    subprocess.run(["vibe", "run", "Tidy up", "--complexity", "trivial"], cwd=worktree)

    history = git(worktree, "log", "--all", "--patch")
    assert "login.json holds a secret" in history
    assert refresh_token(KIND, version) not in history
