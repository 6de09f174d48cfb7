"""The real pre-commit tool installs this project from its manifest, and git fires it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.machine import MACHINE_ENV
from tests.support.scratch import Checkout, changes

pytestmark = pytest.mark.optin

ROOT = Path(__file__).parents[3]


def published(scratch):
    """This project as a repository that pre-commit can clone."""
    source = Checkout(scratch.folder / "vibegit", scratch.agent)
    shutil.copytree(ROOT / "vibegit", source.path / "vibegit", ignore=shutil.ignore_patterns("__pycache__"))
    source.git("init", "--quiet")
    source.git("add", ".")
    names = ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml")
    return source.path, source.commit({name: (ROOT / name).read_bytes() for name in names})


def test_the_framework_checks_commits_and_pushes_and_lives_beside_vibes_hooks(
    scratch, agent, hooked, monkeypatch
):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(scratch.folder / "store"))
    online = MACHINE_ENV | {"PRE_COMMIT_HOME": str(scratch.folder / "store")}
    tools = scratch.folder / "tools"
    subprocess.run([sys.executable, "-m", "venv", tools], check=True)
    subprocess.run([tools / "bin" / "pip", "install", "--quiet", "pre-commit"], env=online, check=True)
    source, revision = published(scratch)
    config = f"repos:\n- repo: {source}\n  rev: {revision}\n  hooks: [{{id: vibe-check}}, {{id: vibe-check-staged}}]\n"
    # The hook's own environment has no pytest, so the second command shows whose `python` is found.
    checks = ["! grep -rq bug --include=*.txt .", "python -c 'import pytest'"]
    repo = scratch.shared({".pre-commit-config.yaml": config}, validate=checks)
    install = [
        tools / "bin" / "pre-commit",
        "install",
        "--install-hooks",
        "-t",
        "pre-commit",
        "-t",
        "pre-push",
    ]
    subprocess.run(install, cwd=repo.path, env=online, check=True)

    repo.write({"a.txt": "bug\n"})
    repo.git("add", "a.txt")
    assert "Validation is red" in hooked.git(repo, "commit", "-m", "Add a", code=1).err
    repo.write({"a.txt": "fine\n"})
    hooked.git(repo, "commit", "--all", "-m", "Add a")
    assert agent.calls == []

    agent.script(reviewer=[changes("Too plain"), {}])
    assert "Too plain" in hooked.git(repo, "push", "origin", "trunk", code=1).out
    repo.commit({"a.txt": "better\n"})
    hooked.install(repo)
    pushed = hooked.git(repo, "push", "origin", "trunk")

    assert hooked.starts == 1
    assert len(agent.calls) == 2
    assert "Passed" in pushed.out
    assert scratch.origin.show("trunk", "a.txt") == "better"
    assert repo.run(profile="trivial")["status"] == "ready"
    repo.vibe("hooks", "uninstall")
    assert sorted(path.name for path in (repo.path / ".git" / "hooks").iterdir()) == [
        "pre-commit",
        "pre-push",
    ]
