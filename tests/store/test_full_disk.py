"""No fixer is paid for a check that failed for lack of space."""

import shutil
import subprocess

import pytest

from vibegit import Vibe
from vibegit.store import disk

COMPLAIN = "echo 'write error: No space left on device'; exit 1"

SMALL_DISK = """
mount -t tmpfs -o size=16m tmpfs small && cp -a project small/ && cd small/project || exit 77
export XDG_CACHE_HOME="$PWD/../cache"
vibe run Greet --id t --complexity trivial
vibe resume t
rm ../ballast
vibe resume t
"""


@pytest.fixture
def roomy(monkeypatch):
    monkeypatch.setattr(disk, "_LOW_BYTES", 0)


def test_a_check_that_fills_the_disk_and_tidies_up_waits_until_there_is_room(scratch, agent):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("no mount namespace")
    (scratch.folder / "small").mkdir()
    ballast = scratch.folder / "small/ballast"
    agent.script(
        hello={
            "write": {"hello.txt": "hello\n"},
            "sh": f"cat /dev/zero > {ballast}; truncate -s -2M {ballast}",
        }
    )
    scratch.repo(validate=["head -c 4000000 /dev/zero > out; code=$?; rm out; exit $code"])

    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", SMALL_DISK], cwd=scratch.folder, capture_output=True, text=True
    )

    assert done.stdout.count("The disk is full") == 2, done.stderr
    assert "is ready" in done.stdout
    assert agent.roles == ["planner", "coder", "reviewer"]


def test_a_check_at_the_merge_is_run_again_too(scratch, agent, roomy):
    full = scratch.folder / "full"
    repo = scratch.repo(validate=[f"if [ -e {full} ]; then {COMPLAIN}; fi"])
    vibe = Vibe(repo.path)
    vibe.run("Greet", id="t", complexity="trivial")
    repo.commit({"newer.txt": "newer\n"})
    full.touch()
    assert vibe.merge("t").status == "paused"
    full.unlink()

    assert vibe.resume("t").status == "done"
    assert "fixer" not in agent.roles


def test_a_check_that_only_prints_those_words_reaches_the_fixer_after_one_pause(scratch, agent, roomy):
    agent.script(hello={"write": {"a.txt": "bug"}}, fixer={"write": {"a.txt": "fine"}})
    vibe = Vibe(scratch.repo(validate=[f"if grep -qs bug a.txt; then {COMPLAIN}; fi"]).path)
    assert vibe.run("Greet", id="t", complexity="trivial").status == "paused"

    assert vibe.resume("t").status == "ready"
    assert agent.roles.count("fixer") == 1
