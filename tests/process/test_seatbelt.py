"""What vibe asks of `sandbox-exec`, on any system.

A stand-in notes its arguments and runs the command unconfined. On a Mac, the other files here try the real one.
"""

import json
import re
import sys
from pathlib import Path

import pytest

from vibegit.process.network import Network, loopback
from vibegit.process.sandbox import backends, seatbelt

SECRET = "made-up-credential"
STAND_IN = """
import json, os, sys
end = sys.argv.index("--")
with open({record!r}, "w") as record:
    json.dump(sys.argv[1:end], record)
os.execv(sys.argv[end + 1], sys.argv[end + 1 :])
"""
NETSTAT = """\
Active Internet connections (including servers)
Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN
tcp46      0      0  *.3000                 *.*                    LISTEN
tcp6       0      0  ::1.6379               *.*                    LISTEN
tcp4       0      0  127.0.0.1.50123        127.0.0.1.5432         ESTABLISHED
"""


class Asked:
    def __init__(self, options):
        _, self.text, *definitions = options
        self.paths = dict(word.removeprefix("-D").split("=", 1) for word in definitions)

    def allows(self, operation, path):
        """By the last rule for that operation on a folder around the path. Only reading is open otherwise."""
        verdict = operation == "file-read*"
        for action, operations, name in re.findall(r'\((\w+) ([^()]+) \(subpath \(param "(\w+)"', self.text):
            if operation in operations.split() and path.resolve().is_relative_to(self.paths[name]):
                verdict = action == "allow"
        return verdict

    @property
    def immovable(self):
        names = re.findall(r'\(deny file-write-unlink \(literal \(param "(\w+)"', self.text)
        return {Path(self.paths[name]) for name in names}

    @property
    def closed_ports(self):
        return re.findall(r'\(deny network-outbound \(remote ip "localhost:(\d+)"', self.text)


@pytest.fixture
def run(site, tmp_path, monkeypatch):
    record = tmp_path / "asked.json"
    text = f"#!{sys.executable} -IS{STAND_IN.format(record=str(record))}"
    monkeypatch.setattr(seatbelt, "_PROGRAM", str(site.write(tmp_path / "sandbox-exec", text, 0o755)))
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(loopback, "_netstat", lambda: NETSTAT)
    monkeypatch.setattr(backends, "_try", lambda *_: None)  # which the stand-in would rightly fail

    def run(command="true", hosts=(), **options):
        finished = site.shell("required", allow_hosts=hosts).run(
            command, site.worktree, timeout=60, **options
        )
        assert finished.ok, finished.output
        return finished.output, Asked(json.loads(record.read_text()))

    return run


def test_only_the_worktree_and_the_cache_may_be_written(site, home, run):
    _, asked = run()

    places = [
        site.worktree / "a",
        site.cache / "a",
        site.checkout / ".git",
        site.checkout,
        home,
        Path("/usr"),
    ]
    assert [place for place in places if asked.allows("file-write*", place)] == places[:2]


def test_the_home_and_the_checkout_are_closed_but_for_toolchains_and_objects(site, home, run):
    shown = [site.write(home / ".pyenv/version", "3"), site.checkout / ".git/objects", Path("/usr/bin")]
    closed = [home / ".ssh/id", site.write(home / ".npmrc", f"_auth={SECRET}\n"), site.checkout / ".env"]

    _, asked = run()

    assert [place for place in shown + closed if asked.allows("file-read*", place)] == shown


def test_a_writable_folder_cannot_be_swapped_for_a_link(site, run):
    _, asked = run()

    assert {site.cache.resolve(), site.worktree.resolve()} <= asked.immovable


def test_a_path_never_becomes_part_of_a_rule(tmp_path, run):
    odd = tmp_path / 'a=b")) (allow default) \\\n;ü'
    odd.mkdir()

    _, asked = run(writable=[odd])

    assert "allow default" not in asked.text
    assert asked.allows("file-write*", odd)
    assert asked.text.count("(") == asked.text.count(")")


def test_the_command_gets_a_home_with_toolchains_and_cleaned_settings(site, home, run):
    site.write(home / ".pyenv/version", "3\n")
    site.write(home / ".ssh/id", SECRET)
    (home / ".npmrc").symlink_to(site.write(home / "dotfiles/npmrc", f"fund=false\n_auth={SECRET}\n"))

    output, _ = run("cat ~/.pyenv/version ~/.npmrc; ls ~/.ssh; touch ~/left")

    assert output == "3\nfund=false\n"
    assert not (home / "left").exists()


def test_git_reads_the_cleaned_copy_of_an_included_file(site, home, run):
    included = site.write(home / "shared.config", f"[x]\n\ttoken = {SECRET}\n\ty = kept\n")
    site.git("config", "--global", "include.path", included)

    assert run("cd && git config --get-regexp ^x")[0] == "x.y kept\n"


def test_the_temporary_folder_is_the_commands_own_and_is_removed(run):
    output, _ = run('touch "$TMPDIR/a" && printf %s "$TMPDIR"')

    assert not Path(output).exists()


def test_the_users_servers_are_closed_unless_listed(run):
    assert run()[1].closed_ports == ["3000", "5432", "6379"]
    assert run(hosts=["127.0.0.1:5432"])[1].closed_ports == ["3000", "6379"]


@pytest.mark.parametrize("network", list(Network))
def test_only_an_open_network_has_other_hosts_and_name_lookup(run, network):
    _, asked = run(network=network)

    assert ('(remote ip "*:*")' in asked.text) == (network is Network.OPEN)
    assert ("mDNSResponder" in asked.text) == (network is Network.OPEN)


def test_the_proxy_serves_on_the_shared_loopback(run):
    fetch = "python -c 'import urllib.request as r; r.urlopen(\"http://other.invalid/\")'; true"

    assert 'add "other.invalid:80" to allow_hosts' in run(fetch, hosts=["listed.invalid"])[0]
