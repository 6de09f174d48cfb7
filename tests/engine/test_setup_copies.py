"""Dependencies are installed once, and the other worktrees get a copy while the spec is written."""

import shutil

import pytest

from tests.support.scratch import plan, until
from vibegit.git.pool import Pool
from vibegit.git.repository import Repository
from vibegit.process.sandbox import why_unavailable

pytestmark = [pytest.mark.slow, pytest.mark.skipif(bool(why_unavailable()), reason="needs the sandbox")]

# As real installers do, it writes its own path into a script and a link, and a file into the home folder.
INSTALL = r"""
mkdir -p deps/bin
od -An -N8 -tx1 /dev/urandom | tr -d ' ' > deps/install-id
printf '#!/bin/sh\necho %s\n' "$PWD" > deps/bin/where; chmod +x deps/bin/where
ln -s "$PWD/app.txt" deps/app
cp app.txt deps/built
cp deps/install-id ~/.installed
[ ! -f .env ] || cp .env deps/env
"""
WORKS_HERE = '[ "$(deps/bin/where)" = "$PWD" ] && [ "$(readlink deps/app)" = "$PWD/app.txt" ]'
CHECK = f"{WORKS_HERE} && cmp ~/.installed deps/install-id"
FILES = {"install.sh": INSTALL, "app.txt": "old\n", ".gitignore": "deps/\n.env\n"}
RECORD = (
    f'{WORKS_HERE} && cmp "$PWD.home/.installed" deps/install-id'
    " && cp deps/install-id $VIBE_TASK-$VIBE_SUBTASK.txt"
)


@pytest.fixture
def checkout(scratch):
    return scratch.repo(
        FILES, validate=[CHECK], commands={"setup": ["sh install.sh"]}, security={"sandbox": "required"}
    )


def pool_files(checkout, pattern):
    return list(Pool(Repository(checkout.path)).root.glob(pattern))


def installs(checkout):
    logs = (checkout.path / ".git/vibe/logs").rglob("*.log")
    return sum(log.read_text().count("$ sh install.sh") for log in logs)


def test_three_coders_find_a_copy_that_was_made_while_the_spec_was_written(checkout, agent):
    agent.script(
        gatherer={"signal": "asked", "wait": "prepared"},
        planner=plan("a", "b", "c"),
        coder={"sh": RECORD},
    )
    running = checkout.start("run", "Add a greeting", "--id", "t", "--complexity", "simple")
    agent.wait("asked")
    until(lambda: len(pool_files(checkout, "work-*/project.home/.installed")) == 3, "three worktrees")
    agent.signal("prepared")

    assert running.wait().code == 0
    assert len({checkout.show("vibe/t", f"t-{title}.txt") for title in "abc"}) == 1
    assert installs(checkout) == 1
    assert len(pool_files(checkout, "work-*/project/deps")) == 3

    checkout.vibe("clean")
    assert not pool_files(checkout, "setups/*")


def test_no_copy_holds_what_a_check_or_an_agent_wrote(checkout, agent):
    spoils = "test ! -e deps/spoilt && touch deps/spoilt"
    checkout.configure([spoils], commands={"setup": ["sh install.sh"]}, security={"sandbox": "required"})
    agent.script(hello={"sh": f"{spoils} && echo new > app.txt"})

    assert checkout.run(profile="trivial")["status"] == "ready"
    assert installs(checkout) == 1


def test_a_set_up_on_changed_code_is_not_kept_for_the_base(checkout, agent):
    checkout.run(profile="trivial", task="first")
    for folder in pool_files(checkout, "setups/*/saved.json"):
        folder.unlink()
    checkout.configure(
        ["touch deps/spoilt"], commands={"setup": ["sh install.sh"]}, security={"sandbox": "required"}
    )
    agent.script(hello={"write": {"app.txt": "new\n"}})
    checkout.run(profile="trivial", task="second")

    assert {file.read_text() for file in pool_files(checkout, "setups/*/files/deps/built")} == {"old\n"}


def test_what_set_up_made_of_an_included_file_reaches_no_agent(checkout, agent):
    checkout.commit({".worktreeinclude": ".env\n"})
    checkout.write({".env": "COLOUR=green\n"})
    agent.script(hello={"sh": "ls deps > seen.txt"})

    checkout.run(profile="trivial")

    assert checkout.show("vibe/t", "seen.txt").split() == ["app", "bin", "built", "install-id"]
    assert pool_files(checkout, "check-*/project/deps/env")


def test_a_run_that_stops_before_the_build_does_not_wait_for_the_set_up(scratch, agent):
    hangs_for_agents = f"case $PWD in */work-*) touch {agent.folder}/installing; sleep 600;; esac"
    checkout = scratch.repo(commands={"setup": [hangs_for_agents]})
    checkout.write(
        {".vibe/agents/gatherer.toml": 'tools = ["read"]'}
    )  # with a shell it needs a set-up itself
    agent.script(gatherer={"wait": "installing"})

    assert checkout.run("--until", "spec", code=None)["status"] == "paused"


def test_a_copy_that_has_lost_a_file_is_not_used(checkout, agent):
    checkout.run(profile="trivial", task="first")
    pool_files(checkout, "setups/*/files/deps/built")[0].unlink()  # as when `vibe clean` is interrupted
    for slot in pool_files(checkout, "work-*"):
        shutil.rmtree(slot)
    agent.script(hello={"sh": "ls deps > seen.txt"})

    checkout.run(profile="trivial")

    assert "built" in checkout.show("vibe/t", "seen.txt").split()
    assert pool_files(checkout, "setups/*/files/deps/built")


def test_a_virtualenv_in_the_package_cache_never_keeps_another_task_s_dependencies(scratch, agent):
    venv = '"$POETRY_CACHE_DIR/virtualenvs/$(pwd | cksum | tr -d " ")"'
    checkout = scratch.repo(
        {"requirements.txt": "old\n"},
        validate=[f"cmp requirements.txt {venv}/installed"],
        commands={"setup": [f"mkdir -p {venv} && cp requirements.txt {venv}/installed"]},
        security={"sandbox": "required"},
    )
    agent.script(hello={"write": {"requirements.txt": "new\n"}})
    checkout.run(profile="trivial", task="first")
    agent.script(hello={"write": {"app.txt": "new\n"}})

    assert checkout.run(profile="trivial", code=None)["status"] == "ready"


def test_no_copy_outlasts_a_change_of_git_s_filters(checkout, agent):
    checkout.commit({".worktreeinclude": ".env\n", ".gitattributes": "app.txt filter=loud\n"})
    checkout.write({".env": "COLOUR=green\n"})
    checkout.run(profile="trivial", task="first")
    checkout.git("config", "filter.loud.smudge", "tr a-z A-Z")
    checkout.git("config", "filter.loud.clean", "tr A-Z a-z")
    agent.script(hello={"sh": "cp deps/built seen.txt"})

    checkout.run(profile="trivial")

    assert checkout.show("vibe/t", "seen.txt").strip() == "OLD"
