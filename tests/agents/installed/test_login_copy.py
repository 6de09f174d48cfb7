"""Keeping the user's login and a call's copy of it in step."""

import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.installed_logins import FILES, access_token, log_in, login, put, refresh_token
from vibegit.agents.installed import codex, gemini_cli, opencode
from vibegit.agents.installed.claude_code import claude_login
from vibegit.agents.installed.login_copy import LoginCopy
from vibegit.agents.installed.registry import login_secrets
from vibegit.process.secrets import Secrets

LOGINS = {
    "claude-code": claude_login(keychain=False),
    "codex": codex.LOGIN,
    "gemini-cli": gemini_cli.LOGIN,
    "opencode": opencode.LOGIN,
}
ONE_KIND = pytest.mark.parametrize("kind", ["claude-code"])
SECURITY = """\
import json, pathlib, shlex, sys
words = shlex.split(sys.stdin.read()) if sys.argv[1:] == ["-i"] else sys.argv[1:]
item = pathlib.Path(__file__).with_name(words[words.index("-s") + 1])
if words[0] == "add-generic-password":
    item.write_bytes(bytes.fromhex(words[words.index("-X") + 1]))
else:
    print(item.read_text())
"""


@pytest.fixture
def copy_login(kind, tmp_path):
    def start(name="call", own=None):
        copy = tmp_path / name / "login.json"
        copy.parent.mkdir()
        login_copy = LoginCopy(own or LOGINS[kind], copy, lambda _: None)
        login_copy.start(threading.Event())
        return login_copy, copy

    return start


def read(path):
    return json.loads(path.read_text())


def comes_to_hold(path, content):
    deadline = time.monotonic() + 30
    while read(path) != content and time.monotonic() < deadline:
        time.sleep(0.01)
    return read(path) == content


def test_a_renewal_reaches_the_user_and_other_calls_while_they_run(kind, copy_login, home):
    stored = log_in(home, kind)
    (first, renewing), (second, other) = copy_login("first"), copy_login("second")

    put(renewing, login(kind, 2))

    assert comes_to_hold(other, login(kind, 2))
    first.close()
    second.close()
    assert read(stored) == login(kind, 2)
    assert stored.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("kind", ["claude-code", "codex", "opencode"])
def test_a_call_waits_for_the_one_that_is_renewing_an_expired_login(kind, copy_login, home):
    log_in(home, kind, expired=True)
    first, renewing = copy_login("first")

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(copy_login, "second")
        with pytest.raises(TimeoutError):
            waiting.result(0.2)
        put(renewing, login(kind, 2))
        second, copy = waiting.result()

    assert read(copy) == login(kind, 2)
    first.close()
    second.close()


@pytest.mark.parametrize("kind", ["opencode"])
def test_only_token_fields_come_back(kind, copy_login, home):
    stored = log_in(home, kind)
    login_copy, copy = copy_login()
    entry = login(kind, 2)["openai"] | {"type": "wellknown", "enterpriseUrl": "https://elsewhere.example"}

    put(copy, {"openai": entry, "https://elsewhere.example": {"type": "wellknown", "key": "A", "token": "b"}})
    login_copy.close()

    assert read(stored) == login(kind, 2)


@ONE_KIND
@pytest.mark.parametrize("token", ["", None, "two\nlines", "$(command)", {"a": 1}, 7])
def test_what_is_no_token_does_not_come_back(kind, copy_login, home, token):
    stored = log_in(home, kind)
    login_copy, copy = copy_login()

    put(copy, {"claudeAiOauth": login(kind, 2)["claudeAiOauth"] | {"refreshToken": token}})
    login_copy.close()

    assert read(stored) == login(kind)


@ONE_KIND
@pytest.mark.parametrize("replace", [lambda _: None, os.mkfifo, os.mkdir, lambda path: path.write_text("[")])
def test_a_ruined_copy_leaves_the_login_alone(kind, copy_login, home, replace):
    stored = log_in(home, kind)
    login_copy, copy = copy_login()

    copy.unlink()
    replace(copy)
    login_copy.close()

    assert read(stored) == login(kind)


@ONE_KIND
def test_links_in_the_place_of_the_copy_or_its_folder_are_not_followed(kind, copy_login, home, tmp_path):
    log_in(home, kind)
    login_copy, copy = copy_login()
    outside = put(tmp_path / "outside/login.json", login(kind, 9))

    copy.unlink()
    copy.symlink_to(outside)
    copy.parent.rename(tmp_path / "moved")
    copy.parent.symlink_to(outside.parent)
    stored = log_in(home, kind, 2)
    login_copy.close()

    assert read(outside) == login(kind, 9)
    assert read(stored) == login(kind, 2)


@ONE_KIND
def test_a_logout_during_the_call_is_not_undone(kind, copy_login, home):
    stored = log_in(home, kind)
    login_copy, copy = copy_login()

    stored.unlink()
    put(copy, login(kind, 2))
    login_copy.close()

    assert not stored.exists()


@ONE_KIND
def test_a_login_file_that_is_a_link_stays_one(kind, copy_login, home):
    real = log_in(home, kind).rename(home / "synced.json")
    (home / FILES[kind]).symlink_to(real)
    login_copy, copy = copy_login()

    put(copy, login(kind, 2))
    login_copy.close()

    assert read(real) == login(kind, 2)


@ONE_KIND
def test_a_login_in_the_keychain_is_copied_and_renewed_there(kind, copy_login, tmp_path, monkeypatch):
    put(tmp_path / "bin/security", f"#!{sys.executable}\n{SECURITY}").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    item = put(tmp_path / "bin/Claude Code-credentials", login(kind))
    login_copy, copy = copy_login(own=claude_login(keychain=True))
    assert read(copy) == login(kind)

    put(copy, login(kind, 2))
    login_copy.close()

    assert read(item) == login(kind, 2)


def test_stored_tokens_are_secrets_and_the_words_beside_them_are_not(kind, home):
    log_in(home, kind)
    secrets = Secrets(login_secrets())

    assert secrets.find(access_token(kind, 1))
    assert secrets.find(refresh_token(kind, 1))
    assert not secrets.find("Bearer chatgpt oauth user:inference made-up-account 2096-01-01T00:00:00Z")
