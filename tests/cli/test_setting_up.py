"""init, doctor and the demo."""

import json
import subprocess
import tomllib

import pytest

from tests.support.workshop import Checkout
from vibegit.process.sandbox import why_unavailable

NODE = {"package.json": json.dumps({"scripts": {"test": "node -e 0"}})}


def test_the_demo_needs_nothing_says_that_it_is_scripted_and_leaves_its_repository(tmp_path):
    done = subprocess.run(
        ["git", "vibe", "demo", tmp_path / "tour", "--json"], capture_output=True, text=True
    )

    report = json.loads(done.stdout)
    assert done.returncode == 0
    assert report["status"] == "done"
    assert "It is a script" in done.stderr
    assert [phase["outcome"] for phase in report["phases"] if phase["phase"] == "validate"] == [
        "red",
        "green",
    ]
    assert "width - 1" in (tmp_path / "tour/textkit/truncate.py").read_text()


def test_init_writes_down_what_run_detects_and_leaves_nothing_that_blocks_a_merge(shop, agent):
    repo = shop.repo(NODE)
    (repo.path / ".vibe/config.toml").unlink()

    repo.vibe("init", "--model", "script")

    text = (repo.path / ".vibe/config.toml").read_text()
    assert "exists" in repo.vibe("init", code=2).err
    repo.configure(commands=None)
    detected = repo.vibe("run", "Greet", "--id", "a", "--until", "assess").err
    assert [line for line in tomllib.loads(text)["commands"]["validate"] if line in detected] == [
        "CI=true npm run test"
    ]
    repo.write(
        {
            ".vibe/config.toml": f'{text}[providers.script]\nkind = "command"\ncommand = {json.dumps(agent.command)}'
        }
    )
    assert repo.run("--merge")["status"] == "done"


def test_doctor_gives_each_finding_its_fix(shop):
    repo = shop.repo(validate=["echo broken; false"], model="openai")

    findings = {one["topic"]: one for one in repo.report("doctor", code=1)}

    levels = {"git": "ok", "config": "ok", "repository": "ok", "sandbox": "warning", "commands": "warning"}
    assert {topic: one["level"] for topic, one in findings.items()} == levels | {"model": "problem"}
    assert all(one["fix"] for one in findings.values() if one["level"] != "ok")
    assert "OPENAI_API_KEY" in findings["model"]["fix"]


def test_doctor_reports_a_wrong_config_and_a_missing_repository(shop, agent):
    assert "git init" in Checkout(shop.folder, agent).vibe("doctor", code=1).out
    assert "Did you mean approvals?" in shop.repo(pipeline={"aprovals": []}).vibe("doctor", code=1).out


@pytest.mark.skipif(why_unavailable() is not None, reason="bubblewrap cannot start here")
def test_a_whole_run_validates_inside_the_sandbox(shop):
    outside = shop.folder / "project/escaped"
    repo = shop.repo(validate=[f"touch {outside}; git log -1"], security={"sandbox": "required"})

    assert repo.run("--merge", profile="standard")["status"] == "done"
    assert not outside.exists()
