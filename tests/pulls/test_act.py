"""The generated workflow and action.yml, under the `act` runner. Needs `act` on PATH, and PyPI.

Two of GitHub's own actions cannot be downloaded here, so local ones take their places.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.github.jobs import Jobs
from tests.support.machine import MACHINE_ENV
from tests.support.scratch import plan

pytestmark = [pytest.mark.optin, pytest.mark.skipif(not shutil.which("act"), reason="act is not on PATH")]

ROOT = Path(__file__).parents[2]
ACTION = f"example/vibegit@{'1' * 40}"
CHECKOUT = """\
name: checkout
description: A new depth-1 clone that keeps no credentials.
inputs: {ref: {description: ref}, persist-credentials: {description: unused}}
runs:
  using: composite
  steps:
    - shell: bash
      env: {REF: "${{ inputs.ref }}"}
      run: |
        git -c "$CLONE_SETTING" clone --quiet --depth 1 --branch "$REF" "$CLONE_URL" .
        echo "shallow: $(git rev-parse --is-shallow-repository)"
"""
UPLOAD = "name: upload\ndescription: Must not run.\nruns: {using: composite, steps: [{shell: bash, run: exit 1}]}\n"


class Act:
    def __init__(self, jobs: Jobs, folder: Path, workflow: str):
        self._jobs, self._folder, self._count = jobs, folder, 0
        (folder / "vibe.yml").write_text(workflow)
        source = folder / "action"
        shutil.copytree(ROOT / "vibegit", source / "vibegit", ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("action.yml", "action-requirements.txt", "pyproject.toml", "README.md"):
            shutil.copy(ROOT / name, source)
        self._actions = {ACTION: source}
        for word in workflow.split():
            if text := {"actions/checkout": CHECKOUT, "actions/upload-artifact": UPLOAD}.get(
                word.partition("@")[0]
            ):
                self._actions[word] = folder / word.replace("/", "-")
                self._actions[word].mkdir()
                (self._actions[word] / "action.yml").write_text(text)

    def deliver(self, event):
        github = self._jobs.github
        self._count += 1
        (job := self._folder / f"act-{self._count}").mkdir()
        (job / "event.json").write_text(json.dumps(event.payload))
        passed = {name: value for name, value in github.env().items() if name != "GITHUB_TOKEN"}
        passed |= {"CLONE_URL": github.clone_url, "CLONE_SETTING": self._jobs.credentials(github.token)}
        command = [
            "act", event.name, "--eventpath", job / "event.json", "--workflows", self._folder / "vibe.yml",
            "--platform", "ubuntu-latest=-self-hosted", "--action-offline-mode", "--no-cache-server",
            "--container-daemon-socket", "-", "--secret", f"GITHUB_TOKEN={github.token}",
            *(f"--env={name}={value}" for name, value in passed.items()),
            *(f"--local-repository={name}={path}" for name, path in self._actions.items()),
        ]  # fmt: skip
        certificates = {name: value for name, value in MACHINE_ENV.items() if name not in ("PATH", "HOME")}
        quiet = {"DOCKER_HOST": f"unix://{job}/none", "ACT_DISABLE_VERSION_CHECK": "1"}
        done = subprocess.run(
            command, cwd=job, env=os.environ | certificates | quiet, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


def test_the_workflow_carries_an_issue_to_a_ready_pull_request(jobs, github, agent, scratch, tmp_path):
    sample = scratch.repo(name="sample")
    sample.vibe("init", "--action", ACTION)
    workflow = (sample.path / ".github/workflows/vibe.yml").read_text()
    jobs.configure({".github/workflows/vibe.yml": workflow}, security={"sandbox": "required"})
    agent.script(planner=[plan("hello"), plan("greeting")])
    act = Act(jobs, tmp_path, workflow)

    labelled = jobs.label()
    assert "shallow: true" in act.deliver(labelled)
    assert jobs.status() == "waiting for plan"
    assert jobs.pull.draft is True

    assert "shallow:" not in act.deliver(github.writer.label(1, "bug"))  # the job is skipped

    act.deliver(github.writer.comment_inline(2, ".vibe/tasks/1/plan.md", 3, "/vibe reject Call it greeting"))
    assert "Call it greeting" in agent.prompts("planner")[1]

    log = act.deliver(github.writer.review(2, "approve"))
    assert jobs.status() == "ready"
    assert jobs.pull.draft is False
    assert [path for path in jobs.changed() if not path.endswith(".md")] == ["greeting.txt"]
    assert agent.roles == ["assessor", "gatherer", "planner", "planner", "coder", "reviewer"]
    assert "status=ready" in log
