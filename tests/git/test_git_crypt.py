"""Repositories that git-crypt encrypts, with the real program."""

import shutil

import pytest

from tests.support.scratch import Checkout

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("git-crypt"), reason="needs git-crypt")]

PASSWORD = "plum-orchard-4417"
VAULT = f"DB_PASSWORD={PASSWORD}\nREGION=north\n"


def unlocked(scratch, **config):
    checkout = scratch.repo(**config)
    checkout.git("crypt", "init")
    checkout.git("crypt", "export-key", scratch.folder / "key")
    checkout.commit({".gitattributes": "*.vault filter=git-crypt diff=git-crypt\n", "a.vault": VAULT})
    return checkout


def everything_stored(checkout):
    with (checkout.path.parent / "log").open("w+b") as log:
        checkout.git("log", "--all", "--patch", "--text", "--no-textconv", f"--output={log.name}")
        return log.read().decode(errors="replace")


def test_an_edit_lands_encrypted_and_no_plain_text_stays_behind(scratch, agent, home):
    checkout = unlocked(scratch, validate=["cat a.vault; grep -q REGION a.vault"])
    agent.script(hello={"sh": "echo ZONE=west >> a.vault; echo brand-new > b.vault"})

    assert checkout.run("--merge", profile="trivial")["status"] == "done"

    assert (checkout.path / "a.vault").read_text() == f"{VAULT}ZONE=west\n"
    assert (checkout.path / "b.vault").read_text() == "brand-new\n"
    assert not [word for word in (PASSWORD, "ZONE=west", "brand-new") if word in everything_stored(checkout)]
    assert PASSWORD not in checkout.vibe("logs", "t").out
    assert list(home.glob("vibegit-worktrees/*/*/project/a.vault")) == []


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_git_works_in_the_sandbox_which_has_no_key(scratch):
    checks = [
        'touch -d "1 hour ago" a.vault && test -z "$(git status --porcelain a.vault 2>&1)"',
        "echo more >> a.vault && git diff | grep -qx ' REGION=north'",
        "git stash --quiet && grep -q REGION a.vault && ! grep -q more a.vault",
        f"! ls {scratch.folder}/project/.git/git-crypt && ! grep -rq GITCRYPTKEY ..",
    ]
    report = unlocked(scratch, validate=checks, security={"sandbox": "auto"}).run(profile="trivial")
    assert report["status"] == "ready"
    assert report["warnings"] == []


@pytest.mark.parametrize(
    "leak",
    [": > .gitattributes; echo more >> a.vault", "mv a.vault a.txt", "grep PASSWORD a.vault > a.txt"],
)
def test_a_change_that_would_store_plain_text_is_refused(scratch, agent, leak):
    checkout = unlocked(scratch, pipeline={"max_subtask_attempts": 1})
    agent.script(hello={"sh": leak})

    assert checkout.run(profile="trivial", code=None)["status"] != "ready"
    assert "a.vault" in str(checkout.events())
    assert PASSWORD not in everything_stored(checkout)


def test_worktrees_follow_the_checkout_from_locked_to_unlocked_in_a_linked_one(scratch):
    checkout = unlocked(scratch, validate=["grep -q REGION a.vault"])
    checkout.git("crypt", "lock")
    assert "base is red" in str(checkout.run(profile="trivial", code=None)["warnings"])

    checkout.git("worktree", "add", "--quiet", "-b", "other", scratch.folder / "linked")
    linked = Checkout(scratch.folder / "linked", scratch.agent)
    linked.git("crypt", "unlock", scratch.folder / "key")
    linked.configure(["grep -q REGION a.vault"])
    report = linked.run(profile="trivial", task="u")

    assert report["status"] == "ready"
    assert report["warnings"] == []
