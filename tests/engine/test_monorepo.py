"""A task in a repository of several packages."""

import json
import shutil

import pytest

from tests.support.scratch import Checkout, plan

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")]

OFFLINE = {"npm_config_offline": "true"}
FILES = {
    f"services/{name}/{file}": text
    for name in ("billing", "mail", "broken")
    for file, text in {
        "package.json": json.dumps({"scripts": {"test": "node check.js"}}),
        "check.js": "",
    }.items()
} | {"services/broken/package.json": json.dumps({"scripts": {"test": "no-such-program"}})}


def test_a_package_that_only_the_change_touches_is_checked_too(scratch, agent):
    repo = scratch.repo(FILES, commands=None)
    agent.script(
        hello={"write": {"services/mail/check.js": "process.exit(1)"}},
        fixer={"write": {"services/mail/check.js": "// mended"}},
    )

    Checkout(repo.path / "services/billing", agent).run(env=OFFLINE)

    results = json.loads(repo.stored("run.json"))["validation"]["results"]
    assert [result["command"].split()[1] for result in results] == ["services/billing", "services/mail"]
    assert agent.roles.count("fixer") == 1
    assert "Asked in the folder services/billing" in agent.prompts("planner")[0]


def test_a_planned_package_that_cannot_be_checked_here_stops_the_run_before_the_build(scratch, agent):
    repo = scratch.repo(FILES, commands=None)
    agent.script(planner=plan({"title": "hello", "files": ["services/broken/check.js"]}))

    report = repo.run(env=OFFLINE, code=None)

    assert "no-such-program" in report["reason"]
    assert "coder" not in agent.roles


def test_a_new_package_that_no_check_reaches_is_flagged(scratch, agent):
    repo = scratch.repo(FILES, commands=None)
    failing = json.dumps({"scripts": {"test": "node -e 'process.exit(1)'"}})
    agent.script(hello={"write": {"services/mail/check.js": "// more", "services/new/package.json": failing}})

    report = repo.run("--merge", profile="trivial", env=OFFLINE, code=None)

    assert report["status"] == "ready"
    assert "services/new" in str(report["flags"])
