"""What outlasts a confined command: set-up's home folder, and an agent's /tmp."""

import os
import shutil
import sys

import pytest

from vibegit.process.sandbox import lasting, why_unavailable

SECRET = "made-up-credential"
INSTALL = "mkdir -p ~/.m2/a ~/.m2/b; echo a >~/.m2/a/jar; echo b >~/.m2/b/jar; ln -s a ~/.m2/link"


@pytest.fixture
def run(site):
    shell = site.shell("on")
    return lambda command, **how: shell.run(command, site.worktree, timeout=60, **how).output


@pytest.mark.parametrize(
    "change",
    [
        "echo new >~/.m2/new; echo new >~/.profile",
        "cd ~/.m2/a; cp -p jar /tmp; echo x >jar; touch -r /tmp/jar jar",
        "cd ~/.m2; mv a c; mv b a; mv c b",
        "rm -r ~/.m2; ln -s /etc ~/.m2",
        "chmod 0 ~/.m2/a/jar ~/.m2/a ~/.m2",
    ],
    ids=["added", "edited with the same size and time", "swapped", "replaced by a link", "locked"],
)
def test_each_command_finds_the_home_as_setup_left_it(run, home, change):
    run(INSTALL, is_setup=True)

    assert run(f"{change} && echo changed") == "changed\n"
    assert run("cd; cat .m2/link/jar .m2/b/jar; ls .m2; cat .profile 2>/dev/null") == "a\nb\na\nb\nlink\n"
    assert not (home / ".m2").exists()


def test_the_home_holds_only_what_setup_made_or_changed(run, site, home):
    site.write(home / ".npmrc", "fund=false\n")
    site.write(home / ".gitconfig", "[user]\nname = Old\n")
    site.write(home / ".pyenv/version", "3")

    run("git config --global user.name New", is_setup=True)

    assert [path.name for path in lasting.home_folder(site.worktree).iterdir()] == [".gitconfig"]
    assert run("git config --global user.name; cat ~/.npmrc ~/.pyenv/version") == "New\nfund=false\n3"


def test_a_link_that_setup_leaves_leads_no_mount_to_the_users_files(run, site, home, tmp_path):
    target = site.write(tmp_path / "mine/pip/pip.conf", SECRET)
    run(f"ln -s {tmp_path}/mine ~/.config; ln -s /oldroot{target} ~/.npmrc; touch ~/kept", is_setup=True)
    site.write(home / ".config/pip/pip.conf", "[global]\n")
    site.write(home / ".npmrc", "fund=false\n")

    assert run("cat ~/.config/pip/pip.conf ~/.npmrc") == "[global]\nfund=false\n"
    assert target.read_text() == SECRET


def test_a_copy_of_the_home_serves_another_worktree(run, site):
    run(INSTALL, is_setup=True)
    other = site.worktree.with_name("other")
    other.mkdir()
    shutil.copytree(lasting.home_folder(site.worktree), lasting.home_folder(other), symlinks=True)

    assert site.shell("on").run("cat ~/.m2/link/jar", other, timeout=60).output == "a\n"


@pytest.mark.skipif(sys.platform != "linux", reason="macOS has no mounts")
def test_the_accounts_home_is_the_same_folder(run, home):
    assert run("python -c 'import os, pwd; print(pwd.getpwuid(os.getuid()).pw_dir)'") == f"{home}\n"


def test_tmp_is_shared_until_the_call_ends(run, site):
    with lasting.shared_tmp(site.worktree):
        run("echo built >$TMPDIR/out; mkdir -m 0 $TMPDIR/locked")
        assert run("cat $TMPDIR/out") == "built\n"

    assert not lasting.tmp_folder(site.worktree).exists()
    assert run("cat $TMPDIR/out 2>/dev/null") == ""


@pytest.mark.parametrize("entry", ["~/.aws", "~/.aws/config", "{home}/.aws/", "{relative}"])
def test_allow_read_shows_a_path_read_only(site, home, entry):
    site.write(home / ".aws/config", "region")
    site.write(home / ".netrc", SECRET)
    entry = entry.format(home=home, relative=os.path.relpath(home / ".aws", site.checkout))
    command = "exec 2>/dev/null; echo x >~/.aws/config; cat ~/.aws/config ~/.netrc"

    assert site.shell("on", allow_read=[entry]).run(command, site.worktree, timeout=60).output == "region"


@pytest.mark.parametrize("entry", ["/", "~", "~/", ".", "$HOME/data", "~root/data"])
def test_allow_read_refuses_what_is_too_wide_or_would_not_be_expanded(site, entry):
    with pytest.raises(ValueError, match="allow_read"):
        site.shell(allow_read=[entry])


@pytest.mark.slow
def test_checks_get_setups_home_and_a_new_setup_starts_without_it(scratch, agent):
    if obstacle := why_unavailable():
        pytest.skip(str(obstacle))
    commands = {
        "setup": ["test ! -e ~/.tool && cp requirements.txt ~/.tool"],
        "validate": ["cmp requirements.txt ~/.tool && echo used >~/.tool"],
    }
    repo = scratch.repo({"requirements.txt": "one\n"}, commands=commands, security={"sandbox": "required"})
    agent.script(hello={"write": {"requirements.txt": "two\n"}})

    assert repo.run()["status"] == "ready"
    assert "fixer" not in agent.roles
