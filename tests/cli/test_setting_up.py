"""init, doctor and the demo."""

import json
import subprocess
import tomllib

import pytest

from tests.support.scratch import Checkout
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
    validations = [phase["outcome"] for phase in report["phases"] if phase["phase"] == "validate"]
    assert validations == ["red", "green"]
    assert "width - 1" in (tmp_path / "tour/textkit/truncate.py").read_text()


def test_init_writes_down_what_run_detects_and_leaves_nothing_that_blocks_a_merge(scratch, agent):
    repo = scratch.repo(NODE)
    (repo.path / ".vibe/config.toml").unlink()

    repo.vibe("init", "--model", "script")

    text = (repo.path / ".vibe/config.toml").read_text()
    repo.configure(commands=None)
    detected = repo.vibe("run", "Greet", "--id", "a", "--until", "assess").err
    assert tomllib.loads(text)["commands"]["validate"] == ["CI=true npm run test"]
    assert "CI=true npm run test" in detected
    provider = f'[providers.script]\nkind = "command"\ncommand = {json.dumps(agent.command)}'
    repo.write({".vibe/config.toml": text + provider})
    assert repo.run("--merge")["status"] == "done"


def test_init_does_not_overwrite_a_config(scratch):
    repo = scratch.repo()
    before = (repo.path / ".vibe/config.toml").read_text()

    assert ".vibe/config.toml exists" in repo.vibe("init", code=2).err
    assert (repo.path / ".vibe/config.toml").read_text() == before


def test_doctor_gives_each_finding_its_fix(scratch):
    repo = scratch.repo(validate=["echo broken; false"], model="openai")

    findings = {finding["topic"]: finding for finding in repo.report("doctor", code=1)}

    levels = {"git": "ok", "config": "ok", "repository": "ok", "sandbox": "warning", "commands": "warning"}
    assert {topic: finding["level"] for topic, finding in findings.items()} == levels | {"model": "problem"}
    assert all(finding["fix"] for finding in findings.values() if finding["level"] != "ok")
    assert "OPENAI_API_KEY" in findings["model"]["fix"]


def test_doctor_reports_a_missing_repository(scratch, agent):
    assert "git init" in Checkout(scratch.folder, agent).vibe("doctor", code=1).out


def test_doctor_reports_a_wrong_config(scratch):
    assert "Did you mean approvals?" in scratch.repo(pipeline={"aprovals": []}).vibe("doctor", code=1).out


@pytest.mark.skipif(why_unavailable() is not None, reason="bubblewrap cannot start here")
def test_a_whole_run_validates_inside_the_sandbox(scratch):
    outside = scratch.folder / "project/escaped"
    repo = scratch.repo(validate=[f"touch {outside}; git log -1"], security={"sandbox": "required"})

    assert repo.run("--merge", profile="standard")["status"] == "done"
    assert not outside.exists()


def test_init_names_the_users_config_as_a_source_of_the_model(scratch):
    repo = scratch.repo()
    (repo.path / ".vibe/config.toml").unlink()

    repo.vibe("init")

    text = (repo.path / ".vibe/config.toml").read_text()
    assert "~/.config/vibegit/config.toml" in text
    assert "model" not in tomllib.loads(text)
