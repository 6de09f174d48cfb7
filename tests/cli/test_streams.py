"""Output that nobody reads breaks nothing, and a stop claims no more than is known."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.remotes import serve_through
from tests.support.scratch import until


def shell(repo, line):
    return subprocess.run(["sh", "-c", line], cwd=repo.path, capture_output=True, text=True)


@pytest.mark.parametrize("closing", [">&-", "<&- >&- 2>&-"])
def test_a_closed_stream_is_no_error(scratch, closing):
    done = shell(scratch.repo(), f"vibe list {closing}")

    assert done.stderr == ""
    assert done.returncode == 0


def test_a_run_finishes_though_its_reader_has_left(scratch):
    repo = scratch.repo()
    reader, writer = os.pipe()
    os.close(reader)

    done = subprocess.run(
        ["vibe", "run", "Greet", "--id", "t", "--complexity", "trivial"],
        cwd=repo.path,
        stdout=writer,
        stderr=writer,
    )

    os.close(writer)
    assert done.returncode == 0
    assert repo.report("status", "t")["status"] == "ready"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
def test_output_that_was_lost_to_a_full_disk_is_an_error(scratch):
    done = shell(scratch.repo(), "vibe list --json > /dev/full")

    assert done.stderr == "vibe: Could not write the output: No space left on device.\n"
    assert done.returncode == 2


def test_ctrl_c_before_the_first_call_says_that_nothing_was_spent(scratch):
    checking = scratch.folder / "checking"
    running = scratch.repo(validate=[f"touch {checking}; sleep 600"]).start("run", "Greet")
    until(checking.exists)

    running.signal(signal.SIGINT)

    assert "Nothing was spent" in running.wait().err


def test_ctrl_c_on_a_task_that_has_spent_does_not_say_so(scratch):
    repo, fetching = scratch.shared(), scratch.folder / "fetching"
    repo.run("--push", "--until", "plan", profile="trivial")
    serve_through(repo, "upload-pack", f"touch {fetching}; sleep 600")
    running = repo.start("resume", "t")
    until(fetching.exists)

    running.signal(signal.SIGINT)

    stopped = running.wait()
    assert stopped.code == 4
    assert "Nothing was spent" not in stopped.err
