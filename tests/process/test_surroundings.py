"""Sibling folders, version files and mise's trust, as a command in a worktree finds them."""

import json
import os
import shutil
import subprocess
import sys
import threading

import pytest

from tests.support.scratch import Checkout
from vibegit.config import Commands
from vibegit.git.repository import Repository
from vibegit.process.sandbox import why_unavailable
from vibegit.project.project import Project
from vibegit.workspace.workspaces import Workspaces

pytestmark = pytest.mark.slow

SECRET = "made-up-credential"
MISE = '[env]\nSTAGE = "test"\n[tasks.check]\nrun = "echo in $STAGE"\n'


@pytest.fixture
def make(scratch):
    if obstacle := why_unavailable():
        pytest.skip(str(obstacle))
    return lambda files, **security: scratch.repo(files, security={"sandbox": "required", **security})


def output(repo, *commands, commit="HEAD", tell=print):
    """What the last command prints in an agent's worktree. The base is `trunk`."""
    project = Project(Repository(repo.path), None, tell=tell)
    workspaces = Workspaces(
        project, project.shell(threading.Event()), Commands(), repo.git("rev-parse", "trunk")
    )
    log = repo.path.parent / "log"
    with workspaces.for_agent(repo.git("rev-parse", commit), log, set_up=True) as (worktree, _):
        outputs = [workspaces.shell.run(line, worktree.path, timeout=120).output for line in commands]
    return outputs[-1]


def depending_on(path):
    return {"package.json": json.dumps({"dependencies": {"lib": f"file:{path}"}})}


@pytest.fixture
def lib(scratch):
    files = {"package.json": "{}", "data.json": "tracked ", ".gitignore": ".env\ndist\nprivate\n*.yml\n"}
    return scratch.repo(files, name="lib")


def test_a_sibling_shows_its_sources_and_builds_read_only_and_no_secret(make, lib):
    secret = [".env", "db.yml", "private/notes.txt", "dist/.env", "server.pem", ".git/description"]
    lib.write({"dist/index.js": "built ", "new.js": "unfinished"} | dict.fromkeys(secret, SECRET))
    repo = make(depending_on("../lib"))
    command = f"cd ../lib; exec 2>&-; echo x >new.js; cat data.json dist/index.js new.js {' '.join(secret)}"

    assert output(repo, command) == "tracked built unfinished"


def test_a_dependency_that_only_the_change_names_stays_hidden(make, lib):
    repo = make({"package.json": "{}"})
    repo.git("branch", "task")
    repo.commit_on("task", depending_on("../lib"))

    assert output(repo, f"cat ../lib/data.json {lib.path}/data.json 2>&-", commit="task") == ""


def test_with_no_sandbox_a_sibling_is_found_until_the_base_drops_it(make, lib):
    repo = make(depending_on("../lib"), sandbox="off")
    assert output(repo, "cat ../lib/data.json") == "tracked "

    repo.commit({"package.json": "{}"})

    assert output(repo, "cat ../lib/data.json 2>&-") == ""
    assert (lib.path / "data.json").exists()


def test_a_member_brings_its_workspace_and_its_own_siblings(make, lib, scratch):
    lib.commit({"packages/a/package.json": depending_on("../../../other")["package.json"]})
    Checkout(scratch.folder, None).write({"other/package.json": "other"})

    assert (
        output(make(depending_on("../lib/packages/a")), "cat ../lib/data.json ../other/*") == "tracked other"
    )


@pytest.mark.parametrize("folder", ["~", "~/.config/tool", "~/.."])
def test_the_home_and_dot_folders_are_never_shown(make, home, scratch, folder):
    place = (home / folder[2:]).resolve()
    Checkout(place, None).write({"package.json": "{}", "notes": SECRET})
    path, told = os.path.relpath(place, scratch.folder / "project"), []

    assert output(make(depending_on(path)), f"cat {path}/notes {place}/notes 2>&-", tell=told.append) == ""
    assert "allow_read" in told[0]


@pytest.mark.parametrize(("allowed", "seen"), [([], ""), (["../data"], "rows")])
def test_a_folder_that_is_no_package_needs_allow_read(make, scratch, allowed, seen):
    Checkout(scratch.folder, None).write({"data/table": "rows"})

    assert output(make(depending_on("../data"), allow_read=allowed), "cat ../data/table 2>&-") == seen


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_npm_installs_a_sibling(make, lib):
    manifest = {"name": "lib", "version": "1.0.0", "bin": {"tool": "tool.sh"}}
    files = {"index.js": "module.exports = 7", "tool.sh": "#!/bin/sh\necho 8"}
    lib.commit(files | {"package.json": json.dumps(manifest)})
    use_both = "node -p 'require(\"lib\")' && node_modules/.bin/tool && echo >../lib/tool.sh"

    assert output(make(depending_on("../lib")), "npm install --offline", use_both) == "7\n8\n"
    assert lib.git("status", "--short", "--untracked-files=no") == ""


def test_the_base_is_tried_again_after_an_edit_of_a_sibling(scratch, lib):
    commands = {"setup": ["cp ../lib/data.json installed"]}
    repo = scratch.repo(depending_on("../lib"), validate=["grep mended installed"], commands=commands)
    assert "base is red" in repo.run("--until", "spec")["warnings"][0]

    lib.write({"data.json": "mended"})

    assert repo.run("--until", "spec", task="later")["warnings"] == []


def test_a_task_that_adds_a_dependency_never_sees_it_and_is_flagged(make, lib, agent):
    agent.script(hello={"write": depending_on("../lib")})
    look = f"! cat ../lib/data.json && ! cat {lib.path}/data.json"
    repo = make({"package.json": "{}"})
    repo.configure([look], commands={"setup": [look], "lock": [look]}, security={"sandbox": "required"})

    report = repo.run("--merge", profile="trivial")

    assert report["status"] == "ready"
    assert "adds a dependency on ../lib" in report["flags"][0]
    repo.vibe("merge", "t")
    assert repo.vibe("run", "Again", code=2).err.count("| tracked") == 1  # now the base names it


@pytest.mark.skipif(sys.platform != "linux", reason="macOS has no mounts")
def test_a_python_build_may_add_folders_that_the_sibling_never_gets(make, lib):
    lib.commit({"pyproject.toml": "", "src/lib.py": "source"})
    lib.write({"src/lib.egg-info/PKG-INFO": "old"})
    command = "cd ../lib; mkdir build src/lib.egg-info && cat src/lib.py"

    assert output(make({"requirements.txt": "-e ../lib\n"}), command) == "source"
    assert not (lib.path / "build").exists()


def test_version_files_that_are_untracked_or_above_are_found_above_the_worktree(make, scratch):
    repo = make({".nvmrc": "22\n"})
    repo.write(
        {".python-version": "3.12\n", "mise.local.toml": f'[tools]\ngo = "1.22"\n[env]\nA = "{SECRET}"'}
    )
    above = {
        ".python-version": "3.9\n",
        ".ruby-version": "3.3\n",
        ".tool-versions": "go 1.1\njava 21 # lts\n",
    }
    Checkout(scratch.folder, None).write(above)

    seen = output(repo, "cd ..; cat .python-version .ruby-version .tool-versions; echo $UV_PYTHON")

    assert seen == "3.12\n3.3\ngo 1.22\njava 21\n3.12\n"


def test_rustups_override_for_the_checkout_applies(make, home):
    repo = make({"Cargo.toml": ""})
    Checkout(home, None).write(
        {".rustup/settings.toml": f'[overrides]\n"{repo.path.resolve()}" = "nightly"\n'}
    )

    assert output(repo, "echo $RUSTUP_TOOLCHAIN") == "nightly\n"


def trust(repo):
    subprocess.run(["mise", "trust", "--quiet"], cwd=repo.path, check=True)


@pytest.fixture
def mise(monkeypatch):
    if not shutil.which("mise"):
        pytest.skip("needs mise")
    monkeypatch.setenv("MISE_OFFLINE", "1")
    monkeypatch.delenv("CI", raising=False)  # there mise trusts everything


@pytest.mark.parametrize("name", ["mise.toml", ".config/mise/config.toml"])
def test_a_mise_config_is_trusted_once_the_user_trusts_it(make, mise, name):
    repo = make({name: MISE, "mise-tasks/other": "#!/bin/sh\n"})
    assert "not trusted" in output(repo, "mise run check")

    trust(repo)

    assert "in test" in output(repo, "mise run check")


def test_a_task_may_edit_a_trusted_mise_config_and_a_new_one_is_not_trusted(make, mise):
    repo = make({"mise.toml": MISE})
    trust(repo)

    assert "in test" in output(repo, "echo '# more' >>mise.toml", "mise run check")
    assert "not trusted" in output(repo, "cp mise.toml mise.local.toml", "mise run check")


def test_an_untrusted_mise_config_stops_the_run_until_it_is_trusted(scratch, mise):
    repo = scratch.repo({"mise.toml": MISE}, validate=["mise run check"])
    assert "Run `mise trust` in your checkout" in repo.vibe("run", "Greet", code=2).err

    trust(repo)

    assert repo.run("--until", "spec")["warnings"] == []


def test_a_folder_that_mise_trusts_is_not_shown_for_that(make, mise, scratch, monkeypatch):
    Checkout(scratch.folder, None).write({"notes": SECRET})
    monkeypatch.setenv("MISE_TRUSTED_CONFIG_PATHS", str(scratch.folder))

    assert (
        output(make({"mise.toml": MISE}), f"cat {scratch.folder}/notes 2>&-; mise run -q check")
        == "in test\n"
    )
